import asyncio
import mmap
import os
import random
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from runner.workspace import disk, watch
from runner.workspace import source as sources
from runner.workspace.copy import Copy
from runner.workspace.errors import FileError
from runner.workspace.ignore import keeper
from runner.workspace.repo import WORKTREES, folder_of
from tests.support.model_server import ModelServer
from tests.support.project import crew, mission
from tests.workspace.scripting import run, steps

FOLDERS = ["a", "a/b", "d", "d.x", "out", "out/b", "__pycache__", "a/.git"]
NAMES = ["f", "g", "x.log", "x.html", ".gitignore"]
FILES = [*NAMES, *(f"{folder}/{name}" for folder in FOLDERS for name in NAMES)]
CONTENTS = [b"one\n", b"two\n", b"*\n", b"*.log\n", b"out/\n", b"b/\nf\n", b"!x.log\n!b/\n", b"out/\n*.log\n"]


@pytest.fixture
def base(project, source, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("inotify is Linux's")
    monkeypatch.setattr(sources, "LARGE_FILES", 0)
    project.commit(dict.fromkeys(["f", "x.log", "a/f", "a/g", "a/b/f", "d/f", "d/g", "d.x/f"], "one\n"))
    project.commit({".gitignore": "out/\n*.log\n"})
    return asyncio.run(source.base(project.git("rev-parse", "HEAD")))


@pytest.fixture
def walked(monkeypatch):
    """The folders that were walked."""
    walked, walk = [], disk.walk
    monkeypatch.setattr(
        disk, "walk", lambda root, skip, under="": walked.append(under) or walk(root, skip, under)
    )
    return walked


def put(path, other, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def through_mmap(path, other, content):
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:1] = content[:1]


def through_a_passing_link(path, other, content):
    """No folder of the copy hears of this."""
    os.link(path, link := Path("../elsewhere"))
    try:
        link.write_bytes(content)
    finally:
        link.unlink()


def swap(path, other, content):
    if path.exists() and other.exists() and path not in other.parents and other not in (path, *path.parents):
        aside = path.rename(Path.cwd().with_suffix(".aside"))
        other.rename(path)
        aside.rename(other)


ACTS = [
    *(put, put, put, through_mmap, through_a_passing_link, swap),
    lambda path, other, _: path.rename(other),
    lambda path, other, _: os.link(path, other),
    lambda path, other, _: other.symlink_to(path.name),
    lambda path, *_: path.chmod(path.stat().st_mode ^ 0o100) if path.is_file() else os.utime(path),
    lambda path, *_: os.truncate(path, 2),
    lambda path, *_: shutil.rmtree(path) if path.is_dir() else path.unlink(),
    lambda path, other, _: shutil.copytree(path, other) if path not in other.parents else None,
]


async def outcome(copy, writes, acts):
    with suppress(FileError):
        for path, content in writes:
            await copy.write(path, content)
    async with copy.lent() as loan:
        os.chdir(loan.root)
        for act, path, other, content in acts:
            with suppress(OSError, ValueError):
                act(Path(path), Path(other), content)
    return copy.take_changes(), loan.not_kept, await copy.paths(".")


def test_a_watched_copy_sees_what_a_full_scan_sees(base, scratch, walked, monkeypatch):
    monkeypatch.chdir(scratch.path)
    dice, narrow = random.Random(int(os.environ.get("SEED", 1))), []

    def step(known):
        def place():
            return dice.choice(dice.choice([FILES, FOLDERS, known or FILES]))

        writes = [(dice.choice(FILES), dice.choice(CONTENTS)) for _ in range(dice.choice([0, 0, 1]))]
        return writes, [(dice.choice(ACTS), place(), place(), dice.choice(CONTENTS)) for _ in range(3)]

    async def story():
        watched, scanned = (Copy(base, {}, scratch, None, keeper(["*.html"])) for _ in range(2))
        known = await watched.paths(".")
        async with watched, scanned:
            for _ in range(25):
                drawn = step(known)
                with monkeypatch.context() as patch:
                    patch.setattr(watch.Watch, "start", lambda *_: None)
                    expected = await outcome(scanned, *drawn)
                walked.clear()
                assert await outcome(watched, *drawn) == expected, drawn
                narrow.append("" not in walked)
                known = expected[2]

    for _ in range(int(os.environ.get("STORIES", 10))):
        asyncio.run(story())
    assert sum(narrow) > len(narrow) / 2


def test_what_only_a_watch_in_the_right_place_hears(base, scratch, monkeypatch):
    monkeypatch.chdir(scratch.path)

    async def changed(copy, act=put, path="f", content=b"one\n", writes=()):
        return sorted((await outcome(copy, writes, [(act, path, path, content)]))[0])

    async def story():
        async with Copy(base, {}, scratch, None, keeper(["*.html"])) as copy:
            assert await changed(copy, put, "a/b/.gitignore", b"*\n") == []
            assert await changed(copy, put, "a/b/g") == []
            assert await changed(copy, through_a_passing_link, "a/b/.gitignore", b".gitignore\n") == ["a/b/g"]
            assert await changed(copy, put, "out/b/x.html") == []
            assert await changed(copy, writes=[("out/b/y.html", b"")]) == ["out/b/x.html", "out/b/y.html"]
            assert await changed(copy, put, "out/z.html") == ["out/z.html"]

    asyncio.run(story())


def test_worktrees_come_and_go_without_a_full_scan_or_a_loss_of_room(base, scratch, walked, monkeypatch):
    monkeypatch.setattr(watch, "_share", lambda _: 40)

    async def story():
        async with Copy(base, {}, scratch, None, keeper([])) as copy:
            async with copy.lent():
                walked.clear()
            for name in "pqrstu":
                prefix = folder_of(name)
                await copy.place({prefix + path: entry for path, entry in base.entries.items()}, {name})
                async with copy.lent() as loan:
                    put(loan.root / prefix / "a/b/f", None, b"changed")
                assert [*copy.take_changes()] == [f"{prefix}a/b/f"]
                await copy.place({}, set())
                assert (walked.pop(), walked, copy.changes) == (prefix[:-1], [], {})
                assert not (loan.root / WORKTREES).exists()

    asyncio.run(story())


@pytest.mark.parametrize("trouble", ["overflow", "no watch left", "no share left"])
def test_a_watch_in_trouble_gives_way_to_the_full_scan(base, scratch, walked, monkeypatch, trouble):
    async def story():
        if trouble == "no share left":
            monkeypatch.setitem(watch.LEFT_TO_OTHERS, "watches", 2**40)
        async with Copy(base, {}, scratch, None, keeper([])) as copy:
            async with copy.lent() as loan:
                if trouble == "no watch left":
                    monkeypatch.setattr(watch._libc(), "inotify_add_watch", lambda *_: -1)
                put(loan.root / "new/f", None, b"")
            async with copy.lent() as loan:
                if trouble == "overflow":
                    for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2):
                        os.utime(loan.root / "f")
                        os.utime(loan.root / "d/f")
                put(loan.root / "new/g", None, b"")
                walked.clear()
            assert (walked, sorted(copy.take_changes())) == ([""], ["new/f", "new/g"])

    asyncio.run(story())


def test_a_large_workspace_through_the_command(project):
    files = {f"src/{number % 20}/{number}": "" for number in range(sources.LARGE_FILES)}
    mapped = "import mmap; file = open('src/2/2', 'r+b'); mmap.mmap(file.fileno(), 0)[:1] = b'X'"
    commands = [
        "mkdir out && ln src/1/1 out/link && echo linked > out/link && echo left > out/left",
        "echo mapped > src/2/2 && mv src/3 moved && rm -r moved/?3 moved/??3 moved/???3",
        f'python3 -c "{mapped}"; echo more > moved/3',
    ]
    with ModelServer(steps(*map(run, commands))) as server:
        job = mission(checks=["test ! -e out && grep linked src/1/1"])
        project.commit(files | {".gitignore": "out/\n", "specs/crew.yaml": crew(server)} | job)
        project.init()
        project.runner("reconcile")
    results = [project.result("job-1", path) for path in ("src/1/1", "src/2/2", "moved/3")]
    assert results == ["linked", "Xapped", "more"]
    assert len(project.changed("job-1")) == 3 + sources.LARGE_FILES // 20
