import asyncio
import os
import random
import socket
from contextlib import suppress

import pytest

from runner.core.errors import RunnerError
from runner.git.objects import Objects
from runner.git.repository import EXECUTABLE, FILE, LINK, SUBMODULE
from runner.workspace import disk
from runner.workspace import source as sources
from runner.workspace.copy import Copy
from runner.workspace.ignore import keeper
from runner.workspace.repo import folder_of, worktree_of

PATHS = ["a", "a/b", "a/b/c", "d", "d/e", "x.log", "out", "out/x", "d/out/y", ".gitignore", "d/.gitignore"]
CONTENTS = [b"", b"one\n", b"two\n", b"*\n", b".*\n", b"*.log\nout/\n", b"e\n!x.log\n"]


def on_disk(root):
    found = disk.walk(root, lambda path, _: path.endswith(".git"))
    return {path: disk.content_of(root / path) for path, _ in found}


class Story:
    """A copy, beside the journal that it must agree with."""

    def __init__(self, dice, base, scratch):
        self.dice, self.base, self.scratch = dice, base, scratch
        self.objects = Objects(base.source.repository)
        self.copy, self.trees = (
            Copy(base, {}, scratch, None, keeper([])),
            {"": self.objects.tree(base.revision)},
        )
        self.names, self.root, self.refused = iter("pqrstuvwxyz" * 3), None, 0

    def drawn(self, modes):
        mode = self.dice.choice(modes)
        return self.dice.choice(PATHS), mode, b"d" if mode == LINK else self.dice.choice(CONTENTS)

    def entries(self, trees):
        listed = self.base.source.repository.all_entries
        return {folder_of(name) + path: e for name, tree in trees.items() for path, e in listed(tree).items()}

    def journal(self):
        entries = self.entries(self.trees).items()
        return {path: (e[:6], self.base.source.read(e)) for path, e in entries if e[:6] != SUBMODULE}

    def strays(self):
        journal = self.journal()
        return (
            {path: file for path, file in on_disk(self.root).items() if path not in journal}
            if self.root
            else {}
        )

    def act(self):
        for _ in range(3):
            path, mode, content = self.drawn([FILE, FILE, FILE, EXECUTABLE, LINK, None])
            path = folder_of(self.dice.choice(list(self.trees))) + path
            disk.place(self.root, path, mode, content) if mode else disk.take_away(self.root, path)

    async def command(self):
        async with self.copy.lent() as loan:
            self.root = loan.root
            self.act()
        changes = self.copy.take_changes()
        for name in {worktree_of(path)[0] for path in changes}:
            own = {worktree_of(path)[1]: new for path, new in changes.items() if worktree_of(path)[0] == name}
            self.trees[name] = self.objects.edited(self.trees[name], own)

    async def recipe(self):
        with suppress(ZeroDivisionError):
            async with self.copy.tried() as self.root:
                self.act()
                spared = {path: file for path, file in self.strays().items() if path in self.ignored}
                assert self.dice.choice([0, 1]) ** -1
        self.ignored = {path: file for path, file in self.ignored.items() if spared.get(path) == file}

    async def operation(self):
        trees, name = dict(self.trees), self.dice.choice(list(self.trees))
        if (chance := self.dice.random()) < 0.15:
            trees[next(each for each in self.names if each not in trees)] = trees[name]
        elif chance < 0.25 and name:
            del trees[name]
        else:
            for path, mode, content in (
                self.drawn([FILE, FILE, EXECUTABLE, LINK, SUBMODULE, None]) for _ in "12"
            ):
                entry = mode and self.base.source.store(mode, content)
                trees[name] = self.objects.edited(trees[name], {path: entry})
        old, new = self.entries(self.trees), self.entries(trees)
        changes = {path: new.get(path) for path in old | new if old.get(path) != new.get(path)}
        if await self.copy.endangered(changes, trees.keys() ^ self.trees.keys()):
            self.refused += 1
            return
        await self.copy.place(changes, trees.keys() - {""})
        self.trees = trees

    async def step(self):
        self.ignored = self.strays()
        await (step := self.dice.choice([self.command, self.recipe, self.operation, self.operation]))()
        if self.root:
            async with self.copy.lent():
                pass
            assert self.copy.take_changes() == {}, step
            assert on_disk(self.root).items() >= self.journal().items(), step
            if step == self.operation:
                assert self.strays() == self.ignored
        assert await self.copy.paths(".") == sorted(
            path for path in self.journal() if not worktree_of(path)[0]
        )

    async def rebuilt(self):
        named = {folder_of(name).rstrip("/"): None for name in self.trees if name}
        changes = dict.fromkeys(self.base.entries) | named | self.entries(self.trees)
        return on_disk((await Copy(self.base, changes, self.scratch, None, keeper([])).folder()).root)


@pytest.mark.parametrize("large_files", [0, 1000], ids=["watched", "walked"])
def test_the_folder_equals_the_journal_and_keeps_what_is_ignored(
    project, source, scratch, monkeypatch, tmp_path, large_files
):
    monkeypatch.setattr(sources, "LARGE_FILES", large_files)
    project.commit({"a/b": "one\n", "d/e": "two\n", ".gitignore": "*.log\nout/\n"})

    async def stories(dice):
        base, refused = await source.base(project.git("rev-parse", "HEAD")), 0
        for _ in range(int(os.environ.get("STORIES", 6))):
            story = Story(dice, base, scratch)
            async with story.copy:
                for _ in range(15):
                    await story.step()
                assert await story.rebuilt() == story.journal()
            refused += story.refused
        assert refused

    asyncio.run(stories(random.Random(int(os.environ.get("SEED", 1)) + large_files)))

    # A listed file is left out of a copy only if it is gone.
    names = ["-C", "a\nb", "d/e"]
    for folder in (here := tmp_path / "from"), (there := tmp_path / "to"):
        folder.mkdir()
    for name in names:
        disk.place(here, name, FILE, b"x")
    disk.copy_listed(here, [*names, "gone"], there)
    assert on_disk(there) == on_disk(here)
    monkeypatch.chdir(here)
    with socket.socket(socket.AF_UNIX) as unreadable, pytest.raises(RunnerError, match="from/odd"):
        unreadable.bind("odd")  # even for root
        disk.copy_listed(here, ["odd"], there)


def test_a_trial_that_is_cancelled_is_undone_by_the_old_ignore_rules(project, source, scratch):
    project.commit({"kept": "1", ".gitignore": ".env\nlib/\n"})

    async def story():
        copy = Copy(await source.base(project.git("rev-parse", "HEAD")), {}, scratch, None, keeper([]))
        for path in (".env", "lib/.gitignore", "lib/x"):
            await copy.write(path, b"mine")
        before = on_disk((await copy.folder()).root)
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit, copy.tried() as root:
                for path, content in {
                    ".gitignore": b"new\n",
                    "kept": b"2",
                    "new/.gitignore": b"x",
                    "new/x": b"",
                }.items():
                    disk.place(root, path, FILE, content)
                limit.reschedule(0)
                await asyncio.sleep(60)
        assert on_disk(root) == before

    asyncio.run(story())
