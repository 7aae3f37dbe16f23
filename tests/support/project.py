"""A repository with a bare remote, driven through the installed command as a person would."""

import atexit
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import yaml

from runner.core.ids import digest
from tests.support.needs import need_sandbox
from tests.support.warm import Servers

RUNNER = str(Path(sys.executable).with_name("runner"))
PRICES = {"m": {"input": 2, "output": 10}}
# The tests' own: nothing of the user's keys, settings or CI may reach the command.
# Not SSL_CERT_FILE, whose certificates every HTTP client would parse. Those of a folder are read on demand.
PASSED_ON = ("PATH", "LANG", "TMPDIR", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "PIP_CERT")
COMMON_ENV = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
COMMON_ENV |= {"GIT_CONFIG_NOSYSTEM": "1"}
WARM = Servers(COMMON_ENV)
PATIENCE_SECONDS = 240
GIT_TEMPLATE = Path(__file__).with_name("git_template")
ON_MAIN = "ref: refs/heads/main\n"


def spec(kind, name, labels=None, **fields):
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": "runner/v1", "kind": kind, "metadata": metadata, "spec": fields}


def until(condition, seconds=60):
    began = time.monotonic()
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        now = time.monotonic()
        assert now < began + seconds, "it never happened"
        # A condition that runs commands would otherwise keep a core from the other tests.
        time.sleep(min(0.02 + min(3 + now - began, 10) * (now - asked), 1))


class Machine:
    """A clone with a home and a cache of its own."""

    def __init__(self, folder, remote=None):
        need_sandbox()
        self.path, self.home, self.cache, self.remote = (
            folder / "clone",
            folder / "home",
            folder / "cache",
            remote,
        )
        self.home.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
        self.env = COMMON_ENV | {"HOME": str(self.home), "RUNNER_CACHE": str(self.cache)}

    def git(self, *args, cwd=None):
        env = self.env | {"GIT_TEMPLATE_DIR": str(GIT_TEMPLATE)}
        done = subprocess.run(["git", *args], cwd=cwd or self.path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().removesuffix("\n")

    def start(self, *args, env=None, cold=False, **options):
        """A fork runs it, unless it is `cold` or has variables of its own: see tests/support/warm.py."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return (subprocess.Popen if cold else WARM.start)(
            [RUNNER, *args], cwd=self.path, env=self.env | (env or {}), text=True, **pipes | options
        )

    def runner(self, *args, exits=0, env=None, cold=False):
        with self.start(*args, env=env, cold=cold) as process:
            try:
                stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
            finally:
                process.kill()
        assert "\nTraceback" not in "\n" + stderr, stderr
        assert process.returncode == exits, f"exit {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, exits, stdout, stderr)

    def init(self):
        """For set-up: starts the state, by a copy of what `runner init` once made where that is the same."""
        specs = b"".join(path.read_bytes() for path in self.path.glob("specs/*.yaml"))
        is_special = re.search(b"signing|stateRemote", specs)
        if is_special or self.cache.exists() or not self._is_as_made() or self._remote_has("runner/state"):
            self.runner("init")
            return
        model = _initialised()
        for folder in "objects", "refs":
            _copy(model.remote / folder, self.remote / folder)
        [own] = model.cache.iterdir()
        _copy(own, own := self.cache / digest([str(self.remote), "sha1"])[-16:])
        own.chmod(0o700)
        [note] = own.glob("own.git/believed-*")
        note.rename(note.with_name(f"believed-{digest(str(self.remote))[-12:]}"))

    def json(self, *args, **options):
        return json.loads(self.runner(*args, "--json", **options).stdout)

    def sql(self, query):
        return json.loads(self.runner("sql", query, "--format", "json").stdout)

    def events(self, run, type=None):
        lines = self.runner("logs", run, "--json").stdout.split("\n")[:-1]
        return [event for event in map(json.loads, lines) if type in (None, event["type"])]

    def status(self, mission):
        [row] = [row for row in self.json("status") if (row["kind"], row["name"]) == ("Mission", mission)]
        return row["phase"], row["reason"], row["run"]

    def write(self, files):
        """Text and bytes are written as they are, specs as YAML, and None removes the file."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            else:
                path.write_text(yaml.safe_dump_all(content if isinstance(content, list) else [content]))

    def commit(self, files=None):
        """Lands the files on the spec branch."""
        is_first = self._is_as_made() and not self._remote_has("main")
        tips = self.remote and not self._is_at_the_tip() and self.git("ls-remote", "origin", "main")
        if tips and tips.split()[0] != self.git("rev-parse", "--revs-only", "HEAD"):
            self.git("pull", "-q", "--ff-only", "origin", "main")
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        if is_first and _text(self.path / ".git/HEAD") == ON_MAIN:
            self._push_by_copying()
        elif self.remote:
            self.git("push", "-q", "origin", "HEAD:main")

    def _is_as_made(self):
        """Whether the clone and its remote have the settings of `new_project`, and no hook."""
        return (
            self.remote
            and _text(self.path / ".git/config") == _clone_config(_empty("sha1"), self.remote)
            and _text(self.remote / "config") == _text(_empty("sha1").remote / "config")
            and not [*self.remote.glob("hooks/[!.]*"), *self.path.glob(".git/hooks/[!.]*")]
        )

    def _remote_has(self, branch):
        return (self.remote / "refs/heads" / branch).exists() or (self.remote / "packed-refs").exists()

    def _push_by_copying(self):
        """What a first push leaves, without its six processes."""
        own = self.path / ".git"
        _copy(own / "objects", self.remote / "objects")
        (own / "refs/remotes/origin").mkdir(parents=True, exist_ok=True)
        for ref in self.remote / "refs/heads/main", own / "refs/remotes/origin/main":
            shutil.copyfile(own / "refs/heads/main", draft := ref.with_suffix(".lock"))
            draft.rename(ref)

    def _is_at_the_tip(self):
        """From the refs' files, which spares four processes. No, if they do not tell."""
        own = self.path / ".git"
        if _text(own / "HEAD") != ON_MAIN:
            return False
        tip = _text(self.remote / "refs/heads/main") or _text(self.remote / "packed-refs")
        return tip == _text(own / "refs/heads/main")

    def on_remote(self, *args):
        return self.git(*args, cwd=self.remote or self.path)

    def refs(self):
        return dict(line.split()[::-1] for line in self.on_remote("show-ref").splitlines())

    def result(self, run, path):
        return self.on_remote("show", f"runner/result/{run}:{path}")

    def changed(self, run):
        branch = f"runner/result/{run}"
        return self.on_remote("diff", "--name-only", "--no-renames", f"{branch}^", branch).splitlines()

    def state_files(self):
        return self.on_remote("ls-tree", "-r", "--name-only", "runner/state").splitlines()

    def state_file(self, ending):
        [path] = [path for path in self.state_files() if path.endswith(ending)]
        return self.on_remote("show", f"runner/state:{path}")

    def another(self, url=None):
        """A fresh shallow clone on another machine."""
        number = len(list(self.remote.parent.glob("machine-*")))
        other = Machine(self.remote.parent / f"machine-{number}", self.remote)
        other.git("clone", "-q", "--depth=1", url or f"file://{self.remote}", str(other.path), cwd=other.home)
        return other

    def lose_cache(self):
        shutil.rmtree(self.cache)


def _text(file):
    return file.read_text() if file.is_file() else None


def _copy(source, target):
    """Adds the files that are missing."""
    for folder, _, names in os.walk(source):
        place = f"{target}{folder.removeprefix(str(source))}"
        os.makedirs(place, exist_ok=True)  # noqa: PTH103 (pathlib would double the time)
        for name in {*names} - {*os.listdir(place)}:  # noqa: PTH208
            shutil.copy(f"{folder}/{name}", f"{place}/{name}")


def _lasting_folder():
    folder = Path(tempfile.mkdtemp(prefix="model-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def _empty(object_format):
    """Real git makes each kind of project once, and the tests get copies."""
    folder = _lasting_folder()
    machine = Machine(folder / "machine-0", folder / "remote.git")
    init = ["init", "-q", "-b", "main", f"--object-format={object_format}"]
    machine.git(*init, str(machine.path), cwd=folder)
    machine.git(*init, "--bare", str(machine.remote))
    return machine


@cache
def _initialised():
    machine = new_project(_lasting_folder())
    machine.write(mission())
    machine.runner("init")
    return machine


def _clone_config(model, remote):
    origin = f'[remote "origin"]\n\turl = {remote}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n'
    return _text(model.path / ".git/config") + origin


def new_project(folder, *, with_remote=True, object_format="sha1"):
    machine = Machine(folder / "machine-0", folder / "remote.git" if with_remote else None)
    model = _empty(object_format)
    _copy(model.path, machine.path)
    if with_remote:
        _copy(model.remote, machine.remote)
        (machine.path / ".git/config").write_text(_clone_config(model, machine.remote))
    return machine


def crew(server, wire="chat", *, provider=None, agent=None, **team):
    """The provider `local`, the agents `lead`, `coder` and `critic`, and the team `dev`."""
    members = [{"agent": "coder", "role": "implementer"}, {"agent": "critic", "role": "reviewer"}]
    return [
        spec("Provider", "local", **server.provider_spec(wire) | {"prices": PRICES} | (provider or {})),
        *(
            spec("Agent", name, **{"model": "local/m"} | (agent or {}))
            for name in ("lead", "coder", "critic")
        ),
        spec("Team", "dev", **{"lead": "lead", "members": members, "planMode": "auto"} | team),
    ]


def mission(name="job", **fields):
    """A file with one mission, by default for the lone agent `coder`."""
    doer = {} if "team" in fields else {"agent": "coder"}
    return {f"specs/{name}.yaml": spec("Mission", name, **{"goal": f"Do {name}."} | doer | fields)}
