"""Somebody who may push to runner/state, and changes it by hand."""

BRANCH, GUARD = "refs/heads/runner/state", "refs/runner/guard"


class Editor:
    def __init__(self, project):
        self.clone = project.another()
        self.clone.git("fetch", "-q", "origin", "runner/state")
        self.clone.git("checkout", "-q", "FETCH_HEAD")

    def path(self, ending):
        [path] = [path for path in self.clone.git("ls-files").splitlines() if path.endswith(ending)]
        return path

    def read(self, ending):
        return (self.clone.path / self.path(ending)).read_text()

    def push(self, files, *config, refs=(BRANCH, GUARD), message="Edit"):
        self.clone.write(files)
        self.clone.git("add", "-A")
        self.clone.git(*config, "commit", "-q", "--allow-empty", "-m", message)
        self.clone.git("push", "-q", "origin", *(f"HEAD:{ref}" for ref in refs))
        return self.clone.git("rev-parse", "HEAD")
