import asyncio
import random

from runner.core import clock
from runner.git.repository import EXECUTABLE, FILE, LINK, Commit
from runner.workspace.changes import parents
from runner.workspace.merge import merge

OLD = ["a", "b", "binary", "d/e", "d/f"]
PATHS = [*OLD, "a/x", "d", "d/new", "new", "new/x"]


def lines_of(path):
    """Unlike those of any other file, so that git sees no rename."""
    return [f"{path} {number} {path}\n" + "\0" * (path == "binary") for number in range(9)]


def some_changes(dice, base):
    changes = {}
    for path in dice.sample(PATHS, 2):
        lines, action = lines_of(path), dice.choice(["edit", "edit", "edit", "mode", "link", "remove"])
        if action == "remove":
            changes[path] = None
            continue
        if action == "edit":
            lines[dice.choice([0, 4, 8])] = f"{path} is now {dice.randrange(2)}\n"
        in_the_way = [p for p in base.entries | changes if p in parents(path) or path in parents(p)]
        # Git calls it a conflict when two add one file with different modes; here the later mode wins.
        mode = {"edit": FILE, "mode": EXECUTABLE if path in OLD else FILE, "link": LINK}[action]
        content = f"{path}-{dice.randrange(2)}" if mode == LINK else "".join(lines)
        changes |= dict.fromkeys(in_the_way) | {path: base.source.store(mode, content.encode())}
    return base.difference(changes)


def test_merging_agrees_with_git(project, source):
    project.commit({path: "".join(lines_of(path)) for path in OLD})
    base = asyncio.run(source.base(project.git("rev-parse", "HEAD")))
    repository, dice, verdicts = source.repository, random.Random(1), []

    for _ in range(250):
        ours, theirs = some_changes(dice, base), some_changes(dice, base)
        result = merge(base, ours, {}, theirs)
        merged = base.difference(ours | result.files)
        *sides, mine = repository.commit(
            [Commit(base.revision, c, "", clock.now()) for c in (ours, theirs, merged)]
        )
        by_git = repository.git.attempt("merge-tree", "--write-tree", *sides)

        assert bool(result.conflicts) == bool(by_git.returncode), (ours, theirs, by_git.stdout)
        files = repository.all_entries(mine)
        assert files == {path: entry for path, entry in (base.entries | merged).items() if entry}
        if not result.conflicts:
            assert files == repository.all_entries(by_git.stdout.decode().strip())
        verdicts.append(bool(result.conflicts))
    assert 50 < sum(verdicts) < 200
