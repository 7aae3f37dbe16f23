"""The git operations on a real object store, beside a work tree in which git itself does the same.

Files are a dictionary by path of bytes, or of a mode and bytes. GIT_SEEDS=50 tries 50 times as many cases.
"""

import os
import random
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import orjson
import pytest

from runner.git.link import Link
from runner.git.objects import Objects
from runner.git.remote import Remote
from runner.git.repository import EXECUTABLE, FILE, LINK, SUBMODULE, Repository
from runner.spec.kinds.git import LOOKS
from runner.versioning import operations, protocol
from runner.versioning.bench import Bench, Terms
from runner.versioning.faults import Fault
from runner.versioning.upstream import Upstream
from runner.workspace.repo import MAIN, Repo, Worktree
from tests.support.project import COMMON_ENV

FORMATS = ("sha1", "sha256")
AUTHOR = b"Ana <ana@example.com> 1500000000 +0530"
MUTATIONS = (*["edit"] * 6, "add", "add", "delete", "rename", "rename", "mode", "binary", "link", "move")


def seeds(count, lab):
    for seed in range(count * int(os.environ.get("GIT_SEEDS", 1))):
        print("seed", seed)
        yield random.Random(f"{lab.repository.object_format} {seed}")


@contextmanager
def refused(code, *words):
    with pytest.raises(Fault) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message
    assert all(word in caught.value.message for word in words), caught.value.message
    orjson.dumps(caught.value.result)


def lines(name, count=12, **changed):
    """As in `lines("a", l3="new")`."""
    return "".join(f"{changed.get(f'l{n}', f'{name} line {n}')}\n" for n in range(count)).encode()


def mutated(rng, files):
    """With one change of any kind, among so few names that two changes often meet."""
    files, path = dict(files), rng.choice(sorted(files) or ["a"])
    free = rng.choice(["a", "b", "c", "n", "a/x", "d", "d/e", "d/n", "m/e"])
    mode, content = _split(files.get(path, b""))

    def put(name, file):
        for other in [*files]:
            if f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/"):
                del files[other]
        files[name] = file

    match rng.choice(MUTATIONS):
        case "edit" if mode != LINK:
            rows = content.splitlines(keepends=True) or [b""]
            rows[rng.randrange(0, len(rows), 3)] = b"edit %d\n" % rng.randrange(2)
            put(path, _joined(mode, b"".join(rows)))
        case "add":
            put(free, lines(free, l0=f"version {rng.randrange(2)}"))
        case "delete":
            files.pop(path, None)
        case "rename" if path in files:
            put(free, files.pop(path))
        case "mode" if mode != LINK:
            put(path, _joined(EXECUTABLE if mode == FILE else FILE, content))
        case "binary":
            put("bin", b"\0" + rng.randbytes(1))
        case "link":
            put(path, (LINK, b"target"))
        case "move":
            for name in [each for each in files if each.startswith("d/")]:
                put(f"m/{name[2:]}", files.pop(name))
    return files


START = {name: lines(name) for name in ("a", "b", "d/e", "d/f")} | {"bin": b"\0"}


class Lab:
    def __init__(self, folder, object_format="sha1"):
        folder.mkdir(exist_ok=True)
        self.repository = Repository(folder / "cache.git", object_format)
        self.objects, self.work, self.link, self.clock = Objects(self.repository), folder / "work", None, 0
        self.env = COMMON_ENV | {
            "HOME": str(folder),
            "GIT_OBJECT_DIRECTORY": str(folder / "cache.git/objects"),
        }
        (folder / ".gitconfig").write_text(
            "[user]\nname = Tester\nemail = tester@example.com\n[merge]\nconflictStyle = diff3\n"
            "[core]\neditor = true\nfsync = none\n[maintenance]\nauto = false\n[gc]\nauto = 0\n"
        )
        self.work.mkdir()
        self.git("init", "-q", "--template=", f"--object-format={object_format}")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.repository.close()

    def tree(self, files):
        def entry(mode, content):
            return f"{mode} {content.decode() if mode == SUBMODULE else self.repository.write_blob(content)}"

        entries = {path: entry(*_split(each)) for path, each in files.items()}
        return self.objects.edited(self.objects.empty, entries)

    def read(self, tree):
        entries = self.objects.changes(self.objects.empty, tree).items()
        return {path: _joined(entry.split()[0], self.objects.content(entry)) for path, entry in entries}

    def commit(self, files, *parents, message=b"Change\n", header=b"", step=1):
        self.clock += step
        rows = [f"tree {self.tree(files)}", *(f"parent {each}" for each in parents)]
        who = b"author %b\ncommitter Bo <bo@example.com> %d +0000\n" % (AUTHOR, 1600000000 + self.clock)
        content = "\n".join([*rows, ""]).encode() + who + header + b"\n" + message
        return self.repository.write(b"commit", content)

    def start(self, head, *, index=None, files=None, own=(), **terms):
        index = self.objects.tree(head) if index is None else self.tree(index)
        self.repo, self.own = Repo(head, None, {MAIN: Worktree(head, index)}), [*own]
        self.held, self.terms = index if files is None else self.tree(files), Terms(1700000000, **terms)

    def ask(self, operation, **fields):
        """As the tool would, with all that must go into a journal."""
        request = protocol.parse(orjson.dumps({"operation": operation, **fields}).decode())
        objects = Objects(self.repository)
        bench = Bench(objects, Upstream(self.link), self.terms, self.repo, self.held, self.own)
        if operation in LOOKS:
            return orjson.loads(orjson.dumps(operations.look(bench, request)))
        plan = operations.plan(bench, request)
        self.preview, result, _ = orjson.loads(orjson.dumps([plan.preview(), plan.result(), plan.files]))
        self.repo, self.held, self.own = bench.repo, bench.trees[MAIN], self.own + bench.made
        return result

    @property
    def head(self):
        return self.repo.main.head

    @property
    def index(self):
        return self.read(self.repo.main.index)

    @property
    def files(self):
        return self.read(self.held)

    def edit(self, changes):
        self.held = self.tree(
            {path: each for path, each in (self.files | changes).items() if each is not None}
        )

    def hide(self, *hidden):
        self.terms = replace(self.terms, visible=lambda paths: [each for each in paths if each not in hidden])

    def clone(self, folder, **refs):
        """Another machine, with an empty cache. This one is its remote, with these branches."""
        for name, commit in refs.items():
            self.git("update-ref", f"refs/heads/{name}", commit)
        self.git("symbolic-ref", "HEAD", "refs/heads/main")
        if not (self.work / ".git/objects").is_symlink():
            shutil.rmtree(self.work / ".git/objects", ignore_errors=True)
            (self.work / ".git/objects").symlink_to(self.repository.path / "objects")
        other = Lab(folder, self.repository.object_format)
        other.link = Link(other.repository, Remote.at(str(self.work), [], relative_to=folder), thin=False)
        return other

    def attempt(self, *args, stdin=b""):
        return subprocess.run(["git", *args], cwd=self.work, env=self.env, input=stdin, capture_output=True)

    def git(self, *args, stdin=b""):
        done = self.attempt(*args, stdin=stdin)
        assert not done.returncode, done.stderr.decode(errors="replace")
        return os.fsdecode(done.stdout).strip()

    def mirror(self):
        """Gives git's work tree the same head, index and files, and nothing under way."""
        for each in (self.work / ".git").iterdir():
            if each.name not in ("config", "objects", "refs"):
                shutil.rmtree(each) if each.is_dir() else each.unlink()
        shutil.rmtree(self.work / ".git/refs")
        (self.work / ".git/refs").mkdir()
        (self.work / ".git/HEAD").write_text(self.head)
        self.put(self.files)
        self.git("read-tree", self.repo.main.index)
        self.attempt("update-index", "-q", "--refresh")

    def put(self, files):
        for each in (each for each in self.work.iterdir() if each.name != ".git"):
            shutil.rmtree(each) if each.is_dir() and not each.is_symlink() else each.unlink()
        for name, file in files.items():
            (mode, content), path = _split(file), self.work / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if mode == LINK:
                path.symlink_to(content.decode())
            else:
                path.write_bytes(content)
                path.chmod(int(mode[3:], 8))

    def real_files(self):
        def read(path):
            if path.is_symlink():
                return LINK, bytes(path.readlink())
            return _joined(EXECUTABLE if path.stat().st_mode & 0o100 else FILE, path.read_bytes())

        tops = [each for each in self.work.iterdir() if each.name != ".git"]
        paths = [
            each for top in tops for each in (top, *top.rglob("*")) if each.is_symlink() or each.is_file()
        ]
        return {str(path.relative_to(self.work)): read(path) for path in paths}

    def real_index(self):
        return self.read(self.git("write-tree"))

    def real_conflicts(self):
        """By the file's own path, where git has set it aside."""
        found = {}
        for row in filter(None, self.git("ls-files", "-uz").split("\0")):
            about, _, path = row.partition("\t")
            side = ("base", "ours", "theirs")[int(about[-1]) - 1]
            found.setdefault(path.partition("~")[0], {})[side] = about[:-2]
        return found


def _split(file):
    return file if isinstance(file, tuple) else (FILE, file)


def _joined(mode, content):
    return content if mode == FILE else (mode, content)


@pytest.fixture(params=FORMATS)
def lab(request, tmp_path):
    with Lab(tmp_path / "lab", request.param) as made:
        yield made
