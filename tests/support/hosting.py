"""What the forges that tests use have in common: the same people, and the same things that they can do.

    repository = site.repository(tmp_path)  # main holds one commit
    repository.machine("ana").commit({...})
    repository.protect(approvals=2)
    repository.machine().runner("reconcile")  # a fresh clone, signed in as the bot
    [pull] = repository.pulls()
    repository.review("ana", pull.number)
    repository.merge("bo", pull.number, "squash")

    repository.create_labels("bug", "agent")
    number = repository.open_issue("reader", "It crashes", "On start.")  # `reader` may not write
    repository.label("ana", number, "agent")
    repository.review("ana", pull.number, "changes", text="Not yet.", line=("app.py", 1, "Rename this."))
    repository.set_status(pull.head, "failure", "tests", "2 failed")

Each forge's repository also has `open`, `open_from_fork`, `dismiss`, `comment`, `edit_comment`, `close` and
`close_issue`, and to look: `issues`, `comments`, `labels`, `reviews` and `reviewers`.
"""

from dataclasses import dataclass
from functools import cached_property

from tests.support.project import Machine, new_project, spec

ROLES = {"owner": "admin", "ana": "write", "bo": "write", "bot": "write", "reader": "read"}


@dataclass(frozen=True)
class Seen:
    """A pull request, as a person sees it."""

    number: int
    branch: str
    head: str
    state: str  # open, merged or closed
    author: str
    title: str
    body: str


@dataclass(frozen=True)
class SeenIssue:
    number: int
    state: str
    author: str
    title: str
    body: str


class Refused(Exception):
    """The forge does not let that person do that."""


class Hosted:
    """A repository at `url`, whose bare copy on the server's disk is `path`."""

    def __init__(self, site, name, path, folder):
        self.site, self.name, self.path, self.folder = site, name, path, folder
        self.url = f"{site.url}/{name}.git"

    def machine(self, user="bot"):
        """A fresh shallow clone. The login in its address serves git and the forge's API alike."""
        machine, url = Clone(self, user), self.url_for(user)
        from_disk = ["-c", f"url.file://{self.path}.insteadOf={url}"]  # at a fifth of the cost
        machine.git(*from_disk, "clone", "-q", "--depth=1", url, str(machine.path), cwd=machine.home)
        return machine

    def state_apart(self):
        """A folder for the state, and Settings that name it. Over HTTP, git costs five times as much."""
        remote = new_project(self.folder / "state-apart").remote
        return remote, {"specs/settings.yaml": spec("Settings", "default", stateRemote=str(remote))}

    def url_for(self, user):
        return self.url.replace("//", f"//{user}:{self.site.tokens[user]}@")

    def pull(self, branch):
        """The newest from that branch, in any state."""
        return next(pull for pull in self.pulls(None) if pull.branch == branch)

    def edit(self, user, branch, files, *, amend=False):
        """Commits to the branch, which starts from main if it is new, and gives the commit."""
        desk, url = self._desk, self.url_for(user)
        known = desk.on_remote("for-each-ref", f"refs/heads/{branch}")
        desk.git("fetch", "-q", str(self.path), branch if known else "main")
        desk.git("checkout", "-q", "--detach", "FETCH_HEAD")
        desk.write(files)
        desk.git("add", "-A")
        desk.git("commit", "-q", "--allow-empty", "-m", f"Edit as {user}", *["--amend"] * amend)
        desk.git("push", "-q", url, f"{'+' * amend}HEAD:refs/heads/{branch}")
        head = desk.git("rev-parse", "HEAD")
        self.pushed(branch, head)
        return head

    def pushed(self, branch, head):
        """Waits until the forge has noticed."""

    def delete_branch(self, branch):
        self._desk.git("push", "-q", self.url_for("owner"), f":refs/heads/{branch}")

    def git(self, *args):
        """Runs git in the server's copy."""
        return self._desk.on_remote(*args)

    @cached_property
    def _desk(self):
        desk = Clone(self, "owner")
        desk.git("init", "-q", str(desk.path), cwd=desk.home)
        return desk


class Clone(Machine):
    def __init__(self, hosted, user):
        number = len(list(hosted.folder.glob("clone-*")))
        super().__init__(hosted.folder / f"clone-{number}", hosted.path)
        self.hosted, self.user = hosted, user
        # The server's copy may be another user's.
        identity = f"[user]\nname = {user}\nemail = {user}@example.com\n"
        (self.home / ".gitconfig").write_text(f"{identity}[safe]\ndirectory = {hosted.path}\n")

    def another(self):
        return self.hosted.machine(self.user)
