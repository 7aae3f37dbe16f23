"""Pull requests on GitHub, GitLab and Gitea. Calls block, so a pass makes them in a thread."""
