"""A real Gitea on loopback. `gitea()` gives this process's one; tests/support/hosting.py shows its use."""

import atexit
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import httpx2

from tests.support.git_servers import silent_server
from tests.support.hosting import ROLES, Hosted, Refused, Seen, SeenIssue
from tests.support.needs import find, need
from tests.support.project import until

PASSWORD = "only-for-tests"
EVENTS = {"approve": "APPROVED", "changes": "REQUEST_CHANGES", "comment": "COMMENT"}
SETTINGS = """\
RUN_USER = {user}
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DOMAIN = 127.0.0.1
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
MAX_IDLE_CONNS = 20
[repository]
ROOT = {folder}/repositories
[git.config]
core.fsync = none
core.hooksPath = {folder}/hooks
receive.autogc = false
maintenance.auto = false
gc.auto = 0
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = {token}
PASSWORD_HASH_ALGO = pbkdf2$100$32
[service]
DISABLE_REGISTRATION = true
[api]
MAX_RESPONSE_ITEMS = 5
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
[migrations]
ALLOWED_DOMAINS = localhost
[openid]
ENABLE_OPENID_SIGNIN = false
[oauth2]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Warn
"""
# Each of Gitea's hooks starts the whole program. So the first runs only where it has a say: for a reader or a
# protected branch. The second only tells the server, which curl does here, unless just the state has moved.
# The update hook, which only guards refs/pull/, is left out.
HOOKS = {
    "pre-receive": """\
#!/bin/sh
[ "$GITEA_INTERNAL_PUSH" = true ] && exit
[ -e protected ] && read -r protected < protected
[ "$GITEA_PUSHER_NAME" = reader ] && matters=yes
while read -r old new ref; do
  updates="$updates$old $new $ref\\n"
  case "$ref" in refs/heads/$protected) matters=yes ;; esac
done
[ -z "$matters" ] || printf %b "$updates" | hooks/pre-receive.d/gitea
""",
    "post-receive": """\
#!/bin/sh
[ "$GITEA_INTERNAL_PUSH" = true ] && exit
while read -r old new ref; do
  case "$old $ref" in *" refs/runner/"* | *[1-9a-f]*" refs/heads/runner/state") continue ;; esac
  olds=$olds,\\"$old\\" news=$news,\\"$new\\" refs=$refs,\\"$ref\\"
done
[ -z "$refs" ] || exec curl -fsS -o /dev/null -H "X-Gitea-Internal-Auth: Bearer @TOKEN" -d @- \\
  -H "Content-Type: application/json" \\
  "@URL/api/internal/hook/post-receive/$GITEA_REPO_USER_NAME/$GITEA_REPO_NAME" <<END
{"OldCommitIDs": [${olds#,}], "NewCommitIDs": [${news#,}], "RefFullNames": [${refs#,}],
 "UserID": $GITEA_PUSHER_ID, "UserName": "$GITEA_PUSHER_NAME",
 "PullRequestID": ${GITEA_PR_ID:-0}, "PushTrigger": "$GITEA_PUSH_TRIGGER"}
END
""".replace("@TOKEN", PASSWORD),
}


@cache
def gitea():
    need("gitea", "curl")
    return Gitea()


class Gitea:
    type = "gitea"

    def __init__(self):
        # Gitea refuses to be root, and nobody else may enter pytest's folders.
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        user = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
        with silent_server() as port:
            self.url = f"http://127.0.0.1:{port}"
        settings = self.folder / "app.ini"
        settings.write_text(SETTINGS.format(user=user.pw_name, folder=self.folder, port=port, token=PASSWORD))
        (self.folder / "hooks").mkdir()
        for name, script in HOOKS.items():
            (hook := self.folder / "hooks" / name).write_text(script.replace("@URL", self.url))
            hook.chmod(0o755)
        options = {"cwd": self.folder, "env": {"HOME": str(self.folder), "PATH": os.environ["PATH"]}}
        # Each push starts the program again as a hook, whose collector would take a quarter of its time.
        options["env"] |= {"USER": user.pw_name, "GOGC": "off", "GOMEMLIMIT": "500MiB", "GOMAXPROCS": "1"}
        if os.geteuid() == 0:
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self.folder, settings):
                os.chown(path, user.pw_uid, user.pw_gid)

        command = [find("gitea"), "-c", settings, "-w", self.folder]
        create = f"admin user create --admin --username root --email root@example.com --password {PASSWORD}"
        for words in ("migrate", f"{create} --must-change-password=false"):
            done = subprocess.run([*command, *words.split()], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        with (self.folder / "web.log").open("w") as log:
            self.process = subprocess.Popen([*command, "web"], stdout=log, stderr=log, **options)
        atexit.register(lambda: (self.process.kill(), self.process.wait()))

        self._http = httpx2.Client(base_url=f"{self.url}/api/v1/", trust_env=False, timeout=60)
        self._numbers = itertools.count(1)
        until(self._is_up)
        self.tokens = {"root": self.token("root", "all")}
        for name in ROLES:
            self.add_user(name)

    def add_user(self, name):
        account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.api("root", "POST", "admin/users", **account, must_change_password=False)
        self.tokens[name] = self.token(name, "write:repository", "write:issue", "write:user")

    def token(self, user, *scopes):
        asked = {"name": f"token-{next(self._numbers)}", "scopes": scopes}
        return self._http.post(f"users/{user}/tokens", json=asked, auth=(user, PASSWORD)).json()["sha1"]

    def api(self, user, method, path, **fields):
        signed = {"Authorization": f"token {self.tokens[user]}"}
        answer = self._http.request(method, path, json=fields or None, headers=signed)
        if answer.is_error:
            raise Refused(f"{answer.status_code} {answer.text}")
        return answer.json() if answer.content else None

    def repository(self, folder, *, public=False):
        name = f"project-{next(self._numbers)}"
        options = {"private": not public, "auto_init": True, "readme": "Default", "default_branch": "main"}
        self.api("owner", "POST", "user/repos", name=name, **options)
        path = self.folder / f"repositories/owner/{name}.git"
        repository = GiteaRepository(self, f"owner/{name}", path, folder)
        for user in ROLES.keys() - {"owner"}:
            repository.grant(user, ROLES[user])
        return repository

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "web.log").read_text()
        try:
            return self._http.get("version").is_success
        except httpx2.TransportError:
            return False


class GiteaRepository(Hosted):
    def api(self, user, method, path="", **fields):
        return self.site.api(user, method, f"repos/{self.name}/{path}".rstrip("/"), **fields)

    def grant(self, user, role):
        self.api("owner", "PUT", f"collaborators/{user}", permission=role)

    def protect(self, approvals=0, pattern="main"):
        """Nobody may push to it, and a merge needs that many approvals."""
        marker = self.path / "protected"
        marker.write_text("*\n" if marker.exists() else f"{pattern}\n")
        self.api("owner", "POST", "branch_protections", rule_name=pattern, required_approvals=approvals)

    def configure(self, *, archived=False, pulls=True, styles=("merge", "squash", "rebase")):
        allowed = {"allow_merge_commits": "merge", "allow_squash_merge": "squash", "allow_rebase": "rebase"}
        allowed |= {"allow_rebase_explicit": None, "allow_fast_forward_only_merge": None}
        fields = {field: style in styles for field, style in allowed.items()}
        self.api("owner", "PATCH", has_pull_requests=pulls, archived=archived, **fields)

    def pulls(self, state="open"):
        """The newest first. None stands for any state."""
        found = map(_seen, self._all("pulls?state=all&"))
        return sorted((pull for pull in found if state in (None, pull.state)), key=lambda pull: -pull.number)

    def issues(self):
        """The newest first, in any state."""
        listed = sorted(self._all("issues?state=all&type=issues&"), key=lambda each: -each["number"])
        return [SeenIssue(i["number"], i["state"], i["user"]["login"], i["title"], i["body"]) for i in listed]

    def create_labels(self, *names):
        for name in names:
            self.api("owner", "POST", "labels", name=name, color="#336699")

    def open_issue(self, user, title="A problem", body="", labels=()):
        ids = [label["id"] for label in self._all("labels?") if label["name"] in labels] if labels else []
        return self.api(user, "POST", "issues", title=title, body=body, labels=ids)["number"]

    def close_issue(self, user, number):
        self.api(user, "PATCH", f"issues/{number}", state="closed")

    def label(self, user, number, *names):
        self.api(user, "POST", f"issues/{number}/labels", labels=names)

    def labels(self, number):
        return sorted(label["name"] for label in self.api("owner", "GET", f"issues/{number}/labels"))

    def set_status(self, commit, state="failure", name="tests", description=""):
        """`failure`, `pending` or `success`."""
        self.api("owner", "POST", f"statuses/{commit}", state=state, context=name, description=description)

    def open(self, user, branch, title="A change", body="", base="main"):
        return self.api(user, "POST", "pulls", head=branch, base=base, title=title, body=body)["number"]

    def open_from_fork(self, user, branch, files):
        name = self.api(user, "POST", "forks", name=self.name.partition("/")[2])["full_name"]
        Hosted(self.site, name, self.site.folder / f"repositories/{name}.git", self.folder).edit(
            user, branch, files
        )
        return self.open(user, f"{user}:{branch}")

    def review(self, user, number, verdict="approve", *, text="Read it.", line=None):
        """`approve`, `changes` or `comment`. `line` is a path, a line's number and what is said of it."""
        comments = [dict(zip(("path", "new_position", "body"), line, strict=True))] if line else []
        self.api(user, "POST", f"pulls/{number}/reviews", event=EVENTS[verdict], body=text, comments=comments)

    def reviews(self, number):
        """Who, which verdict, and the text."""
        verdicts = {event: verdict for verdict, event in EVENTS.items()}
        listed = (each for each in self._all(f"pulls/{number}/reviews?") if each["state"] in verdicts)
        return [(each["user"]["login"], verdicts[each["state"]], each["body"]) for each in listed]

    def reviewers(self, number):
        """Those who were asked."""
        listed = self._all(f"pulls/{number}/reviews?")
        return sorted(each["user"]["login"] for each in listed if each["state"] == "REQUEST_REVIEW")

    def dismiss(self, user, number):
        """Takes back that person's approval."""
        reviews = self.api("owner", "GET", f"pulls/{number}/reviews")
        last = [r["id"] for r in reviews if (r["user"]["login"], r["state"]) == (user, "APPROVED")][-1]
        self.api("owner", "POST", f"pulls/{number}/reviews/{last}/dismissals", message="No longer.")

    def merge(self, user, number, style="merge", *, delete_branch=False):
        """`merge`, `squash` or `rebase`."""

        def has_merged():
            try:
                options = {"Do": style, "delete_branch_after_merge": delete_branch}
                self.api(user, "POST", f"pulls/{number}/merge", **options)
            except Refused as refusal:
                if "try again later" in str(refusal):  # it is still looking for conflicts
                    self.api(user, "GET", f"pulls/{number}")  # which restarts a look that a push cut short
                    return False
                raise
            return True

        until(has_merged)

    def comment(self, user, number, text):
        return self.api(user, "POST", f"issues/{number}/comments", body=text)["id"]

    def edit_comment(self, user, id, text):
        def is_later():  # times are in whole seconds
            edited = self.api(user, "PATCH", f"issues/comments/{id}", body=f"{text} {next(attempts) * ' '}")
            return edited["updated_at"] != edited["created_at"]

        attempts = itertools.count()
        until(is_later)

    def comments(self, number):
        listed = self.api("owner", "GET", f"issues/{number}/comments")
        return [(comment["user"]["login"], comment["body"]) for comment in listed]

    def close(self, user, number, comment=None):
        if comment:
            self.comment(user, number, comment)
        self.api(user, "PATCH", f"pulls/{number}", state="closed")

    def pushed(self, branch, head):
        for pull in self.pulls():
            if pull.branch == branch:
                until(lambda ref=f"refs/pull/{pull.number}/head": self.git("rev-parse", ref) == head)

    def _all(self, path):
        pages = (self.api("owner", "GET", f"{path}page={page}") for page in itertools.count(1))
        return [item for page in itertools.takewhile(bool, pages) for item in page]


def _seen(pull):
    state, author = "merged" if pull["merged"] else pull["state"], pull["user"]["login"]
    head = pull["head"]
    return Seen(pull["number"], head["label"], head["sha"], state, author, pull["title"], pull["body"])
