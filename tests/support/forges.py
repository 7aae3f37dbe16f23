"""One way to start any of the three forges. tests/support/hosting.py shows what to do with one."""

import os
from contextlib import nullcontext

from tests.support.gitea import gitea
from tests.support.github_server import GitHubServer
from tests.support.gitlab_server import GitLabServer

FORGES = ("gitea", "github", "gitlab")
# For a long story, each of whose calls tests/forge makes to all three.
STORY_FORGES = FORGES if os.environ.get("ALL_FORGES") else FORGES[:1]


def story_forges(also):
    return [each for each in FORGES if each in (*STORY_FORGES, also)]


def forge_site(type):
    """For a `with` statement."""
    return {"gitea": lambda: nullcontext(gitea()), "github": GitHubServer, "gitlab": GitLabServer}[type]()
