"""Questions about how commits are related. Ids go in by the pipe, and paths are literal."""

from collections.abc import Iterable, Sequence

from runner.git.objects import Objects
from runner.git.process import GitError, complaint


def commits(
    objects: Objects, tips: Iterable[str], hidden: Iterable[str], *options: str, paths: Sequence[str] = ()
) -> list[str]:
    """Those that the tips have and the hidden ones lack, newest first."""
    asked = "".join(f"{each}\n" for each in (*tips, *(f"^{each}" for each in hidden)))
    listed = objects.git.run("rev-list", *options, "--stdin", "--", *paths, stdin=asked.encode())
    return [line.partition(" ")[0] for line in listed.decode(errors="replace").splitlines()]


def is_within(objects: Objects, commit: str, tips: Sequence[str]) -> bool:
    """Not by `rev-list`, which may stop too soon where a commit is dated before its parent."""
    return commit in tips or commit in merge_bases(objects, commit, tips)


def merge_bases(objects: Objects, one: str, others: Sequence[str]) -> list[str]:
    """The latest commits that the one shares with any of the others."""
    if not others:
        return []
    done = objects.git.attempt("merge-base", "--all", one, *dict.fromkeys(others))
    if done.returncode > 1:
        raise GitError(f"git merge-base failed: {complaint(done)}")
    return done.stdout.decode().split()


def merge_base(objects: Objects, one: str, other: str) -> str | None:
    return next(iter(merge_bases(objects, one, [other])), None)


def to_replay(objects: Objects, head: str, onto: str) -> list[str]:
    """As a rebase chooses them, oldest first: no merges, and none whose change is there already."""
    options = ("--reverse", "--topo-order", "--right-only", "--cherry-mark", "--no-merges")
    rows = commits(objects, [f"{onto}...{head}"], [], *options)
    marked = ((row[0], objects.revision(row[1:])) for row in rows)
    return [each.id for mark, each in marked if mark != "=" or each.tree == objects.tree_before(each)]


def suspects(objects: Objects, bad: str, good: Iterable[str]) -> list[str]:
    """Those that may be the first bad commit. The one that halves them best comes first."""
    return commits(objects, [bad], good, "--bisect-all")
