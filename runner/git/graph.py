"""Questions about how commits are related. Ids go in by the pipe, and paths are literal."""

from collections.abc import Iterable, Sequence

from runner.git.objects import Objects


def commits(
    objects: Objects, tips: Iterable[str], hidden: Iterable[str], *options: str, paths: Sequence[str] = ()
) -> list[str]:
    """Those that the tips have and the hidden ones lack, newest first."""
    asked = "".join(f"{each}\n" for each in (*tips, *(f"^{each}" for each in hidden)))
    listed = objects.git.run("rev-list", *options, "--stdin", "--", *paths, stdin=asked.encode())
    return [line.partition(" ")[0] for line in listed.decode(errors="replace").splitlines()]


def is_within(objects: Objects, commit: str, tips: Sequence[str]) -> bool:
    return commit in tips or not commits(objects, [commit], tips, "--max-count=1")


def merge_base(objects: Objects, one: str, other: str) -> str | None:
    return objects.git.attempt("merge-base", one, other).stdout.decode().strip() or None


def to_replay(objects: Objects, head: str, onto: str) -> list[str]:
    """As a rebase chooses them, oldest first: no merges, and none whose change is there already."""
    options = ("--reverse", "--topo-order", "--right-only", "--cherry-pick", "--no-merges")
    return commits(objects, [f"{onto}...{head}"], [], *options)


def suspects(objects: Objects, bad: str, good: Iterable[str]) -> list[str]:
    """Those that may be the first bad commit. The one that halves them best comes first."""
    return commits(objects, [bad], good, "--bisect-all")
