"""How commits, changes and conflicts appear in results. Each is bounded, and leaves out hidden files."""

from collections.abc import Iterable, Sequence
from itertools import islice

from runner.core.text import clip, one_line
from runner.git import merging, patches
from runner.git.repository import SUBMODULE, Entry, mode_of, oid_of
from runner.versioning.bench import Bench, Json, Sections
from runner.versioning.protocol import MAX_PATCH_BYTES, MAX_PATHS
from runner.workspace.changes import Changes, parents
from runner.workspace.repo import Conflict

SIDE_CHARS = 1500
CONFLICTS_IN_FULL = 4
GONE = "[The remote no longer has this commit.]"
CUT = "\n[The patch is cut at 1 MiB. Ask for fewer `paths`.]"


def commit(bench: Bench, oid: str) -> Json:
    subject = bench.objects.revision(oid).subject if bench.objects.is_commit(oid) else GONE
    return {"id": oid, "subject": one_line(subject, 200)}


def paths(bench: Bench, names: Iterable[str]) -> list[str]:
    return bounded(bench.terms.visible(sorted(names)))


def bounded(lines: Sequence[str]) -> list[str]:
    more = [f"[and {len(lines) - MAX_PATHS:,} more]"] if lines[MAX_PATHS:] else []
    return [text(line.encode(errors="surrogateescape")) for line in lines[:MAX_PATHS]] + more


def changes(bench: Bench, old: str, changed: Changes) -> list[str]:
    """As in `M src/app.py`."""

    def letter(path: str) -> str:
        return "D" if not changed[path] else "M" if bench.objects.entry(old, path) else "A"

    return bounded([f"{letter(path)} {path}" for path in bench.terms.visible(sorted(changed))])


def chosen(bench: Bench, changed: Changes, wanted: Sequence[str]) -> Changes:
    """Those at or below the wanted paths, if there are any."""
    places = set(wanted)
    names = [path for path in changed if not places or not places.isdisjoint([path, *parents(path)])]
    return {path: changed[path] for path in bench.terms.visible(names)}


def difference(bench: Bench, old: str, new: str, wanted: Sequence[str] = (), context: int = 3) -> Json:
    changed = chosen(bench, bench.objects.changes(old, new), wanted)
    return {"files": changes(bench, old, changed), "patch": _cut(_patch(bench, old, changed, context))}


def patch_of(bench: Bench, sections: Sections, wanted: Sequence[str] = ()) -> str:
    whole = b""
    for title, (old, new) in sections.items():
        if patch := _patch(bench, old, chosen(bench, bench.objects.changes(old, new), wanted)):
            whole += f"# {one_line(title, 200)}\n".encode() * bool(title) + patch
        if len(whole) > MAX_PATCH_BYTES:
            break
    return _cut(whole)


def _patch(bench: Bench, old: str, changed: Changes, context: int = 3) -> bytes:
    new = bench.objects.edited(old, changed)
    return patches.patch(bench.objects, old, new, MAX_PATCH_BYTES, "--find-renames", f"--unified={context}")


def _cut(patch: bytes) -> str:
    return text(patch[:MAX_PATCH_BYTES]) + CUT * (len(patch) > MAX_PATCH_BYTES)


def conflicts(bench: Bench) -> list[Json]:
    names = islice(bench.terms.visible(sorted(bench.here.conflicts)), MAX_PATHS)
    return [
        _conflict(bench, path, bench.here.conflicts[path], index < CONFLICTS_IN_FULL)
        for index, path in enumerate(names)
    ]


def text(content: bytes) -> str:
    return content.decode(errors="backslashreplace")


def _conflict(bench: Bench, path: str, conflict: Conflict, in_full: bool) -> Json:
    if merging.has_markers(bench.objects, bench.objects.entry(bench.files, path), conflict.sides):
        state = "has markers"
    elif bench.objects.listing(bench.files, path):
        state = "needs a resolution: the side that is null has a folder here"
    else:
        state = "needs a resolution" if bench.is_unresolved(path, conflict) else "edited"
    sides = {side: _side(bench, conflict.sides.get(side), in_full) for side in merging.SIDES}
    return {"path": bounded([path])[0], "state": state, **sides}


def _side(bench: Bench, entry: Entry | None, in_full: bool) -> Json | None:
    """A long file's markers show all three sides where they differ."""
    if not entry:
        return None
    side = {"id": oid_of(entry), "mode": mode_of(entry)}
    if not in_full or mode_of(entry) == SUBMODULE or b"\0" in (content := bench.objects.content(entry)):
        return side
    return side | {"text": clip(text(content), SIDE_CHARS)}
