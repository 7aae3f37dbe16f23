"""What the stand-ins for GitHub and GitLab share: real bare repositories over HTTP, and their pull requests.

People act on these records directly. github_server.py and gitlab_server.py show them as each API does.
"""

import base64
import itertools
import json
import os
import re
import secrets
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace as Record
from urllib.parse import parse_qsl, unquote, urlencode

from tests.support.git_servers import _Handler as GitHandler
from tests.support.hosting import ROLES, Hosted, Refused, Seen, SeenIssue
from tests.support.listening import listen
from tests.support.project import GIT_TEMPLATE

PAGE_SIZE = 5  # small, so that tests meet paging
_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


class Answer(Exception):
    """Raised by a route for anything but a plain success."""

    def __init__(self, status, body=None, headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


def route(method, template):
    """`template` is the path as the API's description has it."""

    def mark(handle):
        handle.route = method, template, re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", template))
        return handle

    return mark


class Loopback:
    """A server whose `answer(request)` gives an Answer. `faults` are asked first, and may give one too."""

    def __init__(self):
        self.requests, self.faults, self.lock = [], [], threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self._stop = listen(self._server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop()

    def answer(self, request):
        return Answer(404)

    def serve_git(self, handler, body):
        return False

    def fail(self, method, ending, *answers, after_doing=False):
        """The next such requests get these answers. A status of None drops the connection."""
        left = list(answers)

        def fault(request):
            if left and request.method == method and request.path.endswith(ending):
                if after_doing:
                    self.answer(request)
                return left.pop(0)
            return None

        self.faults.append(fault)


class _Handler(GitHandler):
    def answer(self):
        site, body = self.server.site, self._body()
        if site.serve_git(self, body):
            return
        path, _, query = self.path.partition("?")
        request = Record(method=self.command, path=path, query=dict(parse_qsl(query)), headers=self.headers)
        request.body, request.fields = body, json.loads(body or "{}")
        with site.lock:
            site.requests.append(request)
            answer = next(filter(None, (fault(request) for fault in site.faults)), None) or site.answer(
                request
            )
        request.answer = answer
        if answer.status is None:
            self.close_connection = True
        else:
            content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
            self._send(answer.status, {"Content-Type": "application/json"} | answer.headers, content)

    do_GET = do_POST = do_PUT = do_PATCH = answer


class ForgeServer(Loopback):
    """A subclass has `type`, `API`, `OWNER`, `HEAD_REF`, its routes, and `refusal(status)`."""

    def __init__(self):
        super().__init__()
        self._temporary = tempfile.TemporaryDirectory()
        self.folder = self._server.folder = Path(self._temporary.name)
        self.tokens, self.bots, self.repositories, self.ids = {}, {"bot"}, {}, itertools.count(1)
        self._time = datetime.now(UTC)
        for name in ROLES:
            self.add_user(name)

    def __exit__(self, *_):
        super().__exit__()
        self._temporary.cleanup()

    def add_user(self, name):
        self.tokens[name] = secrets.token_hex(20)

    def user_id(self, name):
        return list(self.tokens).index(name) + 1

    def tick(self, seconds=1):
        """No two things happen in the same second."""
        self._time = max(datetime.now(UTC), self._time + timedelta(seconds=seconds))
        return self._time

    def repository(self, folder, *, public=False):
        id = next(self.ids)
        name = f"{self.OWNER}/project-{id}"
        self.repositories[name] = Repository(self, name, folder, id, public)
        return self.repositories[name]

    def answer(self, request):
        request.user = self._signed_in(request.headers)
        if not request.path.startswith(self.API):
            return self.refusal(404)
        if not request.user:
            return self.refusal(401)
        members = (member for each in type(self).__mro__ for member in vars(each).items())
        for handle in (getattr(self, name) for name, each in members if hasattr(each, "route")):
            method, template, pattern = handle.route
            if method == request.method and (found := pattern.fullmatch(request.path.removeprefix(self.API))):
                request.template = template
                try:
                    told = handle(
                        request, **{key: unquote(value) for key, value in found.groupdict().items()}
                    )
                except Answer as answer:
                    return answer
                return told if isinstance(told, Answer) else Answer(201 if method == "POST" else 200, told)
        return self.refusal(404)

    def page(self, request, items, within=None):
        number, items = int(request.query.get("page", 1)), list(items)
        link = f'<{self.url}{request.path}?{urlencode(request.query | {"page": number + 1})}>; rel="next"'
        headers = {"Link": link} if len(items) > number * PAGE_SIZE else {}
        shown = items[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
        return Answer(200, {within: shown} if within else shown, headers)

    def find(self, request, name, number=None, *, writing=False, is_pull=True):
        """The repository, or with a number its pull request or issue (None for either), if that user may."""
        repository = self.repositories.get(name)
        if not repository or not (repository.public or request.user in repository.roles):
            raise self.refusal(404)
        if writing and not repository.may_write(request.user):
            raise self.refusal(403)
        if not number:
            return repository
        for record in repository.subjects:
            if record.number == int(number) and is_pull in (None, record.is_pull):
                return record
        raise self.refusal(404)

    def serve_git(self, handler, body):
        name, is_git, rest = handler.path[1:].partition(".git/")
        if not is_git:
            return False
        repository, user = self.repositories.get(name), self._signed_in(handler.headers)
        is_push = "git-receive-pack" in rest
        if repository and (
            repository.may_write(user) if is_push else repository.public or user in repository.roles
        ):
            with self.lock:
                handler._backend(body)
                if is_push:
                    repository.notice_pushes(user)
        else:
            handler._send(403 if user else 401, {"WWW-Authenticate": 'Basic realm="git"'})
        return True

    def _signed_in(self, headers):
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        return next((name for name, known in self.tokens.items() if known == token), None)


@dataclass
class PullRecord:
    """Or an issue, which has no branch."""

    repository: "Repository"
    number: int
    author: str
    branch: str
    base: str
    title: str
    body: str
    is_fork: bool
    opened_at: datetime
    is_draft: bool = False
    state: str = "open"
    ended_by: str | None = None
    ended_at: datetime | None = None
    pushes: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    landed: list = field(default_factory=list)
    labelings: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)

    @property
    def is_pull(self):
        return bool(self.branch)

    @property
    def updated_at(self):
        acts = (*self.pushes, *self.reviews, *self.comments, *self.labelings)
        return max(self.ended_at or self.opened_at, *(act.time for act in acts), self.opened_at)

    def diff(self):
        return self.repository.git("diff", f"{self.base}...{self.head}") + "\n"

    @property
    def head(self):
        return self.pushes[-1].commit

    def approvers(self):
        last = {review.user: review for review in self.reviews if review.verdict != "comment"}
        return [review for review in last.values() if review.verdict == "approve"]


class Repository(Hosted):
    def __init__(self, site, name, folder, id, public):
        super().__init__(site, name, site.folder / f"{name}.git", folder)
        self.id, self.public, self.roles = id, public, dict(ROLES)
        self.subjects, self.pushes, self.tips, self.protected = [], [], {}, {}
        self.known_labels, self.statuses = [], []
        self.extras = {}  # what only one forge has
        self.configure()
        self.path.mkdir(parents=True)
        self.git("init", "-q", "--bare", f"--template={GIT_TEMPLATE}", "-b", "main")
        with (self.path / "config").open("a") as config:
            config.write("[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n")
        start = "commit refs/heads/main\ncommitter o <o@example.com> now\ndata 5\nStart\n"
        start += "M 644 inline README.md\ndata 0\n"
        self.git("fast-import", "--quiet", "--date-format=now", input=start)
        self.notice_pushes()

    def git(self, *args, cwd=None, input=None):
        identity = ["-c", "user.name=Forge", "-c", "user.email=forge@example.com"]
        options = {"cwd": cwd or self.path, "env": _ENV, "input": input, "text": True}
        return subprocess.run(
            ["git", *identity, *args], check=True, capture_output=True, **options
        ).stdout.strip()

    @property
    def records(self):
        return [each for each in self.subjects if each.is_pull]

    def may_write(self, user):
        return self.roles.get(user) in ("write", "admin")

    def grant(self, user, role):
        self.roles[user] = role

    def protect(self, approvals=0, pattern="main"):
        self.protected[pattern] = approvals
        cases = "|".join(f"refs/heads/{each}" for each in self.protected)
        hook = self.path / "hooks/update"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f'#!/bin/sh\ncase "$1" in {cases}) echo "protected branch" >&2; exit 1; esac\n')
        hook.chmod(0o755)

    def configure(self, *, archived=False, pulls=True, styles=("merge", "squash", "rebase")):
        self.archived, self.has_pulls, self.styles = archived, pulls, styles

    def pulls(self, state="open"):
        with self.site.lock:
            chosen = [pull for pull in reversed(self.records) if state in (None, pull.state)]
        return [Seen(p.number, p.branch, p.head, p.state, p.author, p.title, p.body) for p in chosen]

    def open(self, user, branch, title="A change", body="", base="main", *, fork_head=None):
        with self.site.lock:
            number, now = len(self.subjects) + 1, self.site.tick()
            pull = PullRecord(self, number, user, branch, base, title, body, bool(fork_head), now)
            if branch:
                self._move(pull, Record(commit=fork_head or self.tips[branch], time=now, forced=False))
            self.subjects.append(pull)
        return number

    def open_issue(self, user, title="A problem", body="", labels=()):
        number = self.open(user, None, title, body, None)
        self.label(user, number, *labels)
        return number

    def issues(self):
        chosen = (each for each in reversed(self.subjects) if not each.is_pull)
        return [SeenIssue(i.number, i.state, i.author, i.title, i.body) for i in chosen]

    def close_issue(self, user, number):
        self.close(user, number)

    def create_labels(self, *names):
        self.known_labels += [name for name in names if name not in self.known_labels]

    def label(self, user, number, *names):
        """As on GitHub and GitLab, an unknown label is made."""
        self.create_labels(*names)
        for name in set(names).difference(self.labels(number)):
            added = Record(id=next(self.site.ids), user=user, name=name, time=self.site.tick())
            self.subjects[number - 1].labelings.append(added)

    def labels(self, number):
        return sorted(each.name for each in self.subjects[number - 1].labelings)

    def set_status(self, commit, state="failure", name="tests", description="", **more):
        facts = {"commit": commit, "state": state, "name": name, "description": description}
        self.statuses.append(Record(id=next(self.site.ids), time=self.site.tick(), **facts, **more))

    def open_from_fork(self, user, branch, files):
        head = self.edit("owner", "in-a-fork", files)
        self.delete_branch("in-a-fork")
        return self.open(user, branch, fork_head=head)

    def review(self, user, number, verdict="approve", commit=None, *, text="Read it.", line=None):
        with self.site.lock:
            pull = self.subjects[number - 1]
            review = Record(id=next(self.site.ids), user=user, verdict=verdict, time=self.site.tick())
            review.commit, review.body, review.line = commit or pull.head, text, None
            if line:
                place = dict(zip(("path", "number", "body"), line, strict=True))
                review.line = Record(id=next(self.site.ids), user=user, time=review.time, **place)
            pull.reviews.append(review)
        return review

    def reviews(self, number):
        return [(review.user, review.verdict, review.body) for review in self.subjects[number - 1].reviews]

    def reviewers(self, number):
        return sorted(self.subjects[number - 1].reviewers)

    def dismiss(self, user, number):
        [review] = [review for review in self.subjects[number - 1].approvers() if review.user == user]
        review.verdict, review.dismissed_at = "dismissed", self.site.tick()
        review.dismissal_id = next(self.site.ids)

    def comment(self, user, number, text):
        comment = Record(id=next(self.site.ids), user=user, body=text, time=self.site.tick())
        self.subjects[number - 1].comments.append(comment)
        return comment.id

    def edit_comment(self, user, id, text):
        [comment] = [each for record in self.subjects for each in record.comments if each.id == id]
        comment.body, comment.edited_at = text, self.site.tick()

    def comments(self, number):
        return [(comment.user, comment.body) for comment in self.subjects[number - 1].comments]

    def close(self, user, number, comment=None):
        if comment:
            self.comment(user, number, comment)
        pull = self.subjects[number - 1]
        pull.state, pull.ended_by, pull.ended_at = "closed", user, self.site.tick()

    def lacks_approvals(self, pull):
        return sum(self.may_write(each.user) for each in pull.approvers()) < self.protected.get(pull.base, 0)

    def merge(self, user, number, style="merge", *, delete_branch=False):
        with self.site.lock:
            self._merge(user, self.subjects[number - 1], style, delete_branch)

    def _merge(self, user, pull, style, delete_branch):
        if pull.state != "open" or style not in self.styles or not self.may_write(user):
            raise Refused("It cannot be merged in that way.")
        if self.lacks_approvals(pull):
            raise Refused("It needs more approving reviews.")
        message, before = f"{pull.title} (#{pull.number})", self.tips[pull.base]
        steps = {
            "merge": [["merge", "--no-ff", "-m", message, pull.head]],
            "squash": [["merge", "--squash", pull.head], ["commit", "--allow-empty", "-m", message]],
            "rebase": [["rebase", "--force-rebase", before, pull.head]],
        }
        with tempfile.TemporaryDirectory() as work:
            self.git("worktree", "add", "--detach", work, before)
            try:
                for step in steps[style]:
                    self.git(*step, cwd=work)
                self.git("update-ref", f"refs/heads/{pull.base}", "HEAD", before, cwd=work)
            except subprocess.CalledProcessError as error:
                raise Refused("It has conflicts.") from error
            pull.landed = self.git("rev-list", f"{before}..{pull.base}").split()
            pull.state, pull.ended_by, pull.ended_at = "merged", user, self.site.tick()
            if delete_branch:
                self.git("update-ref", "-d", f"refs/heads/{pull.branch}")
            self.notice_pushes()
        self.git("worktree", "prune")

    def parents(self, commit):
        """None if there is no such commit."""
        listed = self.git("rev-list", "--ignore-missing", "--parents", "-1", commit).split()
        return listed[1:] if listed else None

    def pushed(self, branch, head):
        with self.site.lock:
            assert self.tips[branch] == head

    def notice_pushes(self, user="owner"):
        listed = self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        earlier, self.tips = self.tips, dict(line.split() for line in listed.splitlines())
        for branch in earlier.keys() | self.tips.keys():
            old, new = earlier.get(branch), self.tips.get(branch)
            if old == new or branch == "runner/state":
                continue
            forced = bool(old and new and self.git("rev-list", "-1", f"{new}..{old}"))
            self.pushes.append(
                push := Record(
                    user=user, branch=branch, old=old, commit=new, time=self.site.tick(), forced=forced
                )
            )
            for pull in self.records:
                if (pull.branch, pull.state, pull.is_fork) == (branch, "open", False):
                    self._move(pull, push) if new else self.close("bot", pull.number)

    def _move(self, pull, push):
        pull.pushes.append(push)
        self.git("update-ref", self.site.HEAD_REF.format(pull.number), push.commit)
