import asyncio
import random
import shutil

from runner.git.repository import EXECUTABLE, FILE, LINK
from runner.workspace import disk
from runner.workspace.copy import Copy
from runner.workspace.errors import FileError
from runner.workspace.ignore import keeper

PATHS = [
    *("a", "a/b", "a/b/c", "d", "d/e", "tool", "link", "link/e", "x.log", "old.log", "out/x", "out/keep"),
    *(
        ".gitignore",
        "d/.gitignore",
        ".git",
        "d/.git/x",
        "../x",
        "d/../a",
        "./a",
        ".",
        "d//e",
        "é \n",
        "n" * 300,
    ),
]
CONTENTS = [b"", b"text\r\n", b"\0\xff", b"*.log\n", b"e\n!x.log\n", b"a/\n"]


def start(project, source):
    project.write({"d/e": "e", "tool": "", "old.log": ""})
    (project.path / "tool").chmod(0o755)
    (project.path / "link").symlink_to("d")
    project.commit()
    project.commit({".gitignore": "*.log\nout/\n"})
    return source.base(project.git("rev-parse", "HEAD"))


async def outcome(copy, action, *arguments):
    try:
        return await getattr(copy, action)(*arguments), copy.take_changes()
    except FileError as error:
        return str(error)


def test_a_copy_acts_the_same_on_disk_and_off_it(project, source, scratch):
    async def compare(dice):
        base = await start(project, source)
        for _ in range(150):
            lazy, built = (Copy(base, {}, scratch, None, keeper(["out/keep"])) for _ in range(2))
            await built.folder()
            for _ in range(6):
                path, content = dice.choice(PATHS), dice.choice(CONTENTS)
                step = dice.choice([("write", path, content)] * 2 + [("read", path), ("paths", path)])
                assert await outcome(lazy, *step) == await outcome(built, *step), step

    asyncio.run(compare(random.Random(1)))


def test_what_commands_change_agrees_with_git_and_can_be_built_again(project, source, scratch, git):
    paths = [path for path in PATHS[:14] if path != "link/e"]

    def act(root, path, mode, content):
        if mode:
            disk.place(root, path, mode, b"d" if mode == LINK else content)
        else:
            disk.take_away(root, path)

    def files(root):
        found = disk.walk(root, lambda path, _: path == ".git")
        return {path: disk.content_of(root / path) for path, _ in found}

    async def compare(dice):
        base, changes = await start(project, source), {}
        copy = Copy(base, changes, scratch, None, keeper([]))
        for _ in range(120):
            step = (
                dice.choice(paths),
                dice.choice([FILE, FILE, EXECUTABLE, LINK, None]),
                dice.choice(CONTENTS),
            )
            async with copy.lent() as loan:
                act(loan.root, *step)
            act(project.path, *step)
            git("add", "-A")
            changes |= copy.take_changes()
            rows = (row.split() for row in git("ls-files", "--stage").stdout.splitlines())
            staged = {path: f"{mode} {oid}" for mode, oid, _, path in rows}
            assert {path: entry for path, entry in (base.entries | changes).items() if entry} == staged, step
            rebuilt = (await Copy(base, changes, scratch, None, keeper([])).folder()).root
            assert files(rebuilt) == {path: file for path, file in files(loan.root).items() if path in staged}
            shutil.rmtree(rebuilt)

    asyncio.run(compare(random.Random(2)))
