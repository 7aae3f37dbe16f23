"""Staging, unstaging and reverting parts of files. A hunk swaps whole lines, so no byte is guessed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import groupby
from typing import cast

from runner.core.ids import content_digest, digest
from runner.core.text import plural
from runner.git import patches
from runner.git.repository import LINK, SUBMODULE, Entry, mode_of, oid_of
from runner.versioning import protocol, showing, vetting
from runner.versioning.bench import Bench, Json, Outcome
from runner.versioning.committing import require_committable
from runner.versioning.faults import Fault
from runner.versioning.protocol import MAX_HUNKS, MAX_PATCH_BYTES, MAX_PATHS, Action
from runner.workspace.changes import Changes

_KINDS = {LINK: "a symbolic link", SUBMODULE: "a submodule"}
_VERBS = {"stage": "Stages", "unstage": "Unstages", "revert": "Reverts"}


@dataclass(frozen=True)
class Hunk:
    id: str
    path: str
    span: patches.Span | None  # None for a change of mode, or an empty file that comes or goes
    patch: bytes


class Sides:
    """The two trees that an action's hunks lie between."""

    def __init__(self, bench: Bench, action: Action) -> None:
        self.bench, self.action = bench, action
        self.old, self.new = (bench.head, bench.index) if action == "unstage" else (bench.index, bench.files)
        if action == "unstage":
            self.changed = bench.objects.changes(self.old, self.new)
        else:
            unstaged, untracked = bench.local_changes()
            self.changed = unstaged | (untracked if action == "stage" else {})
        self.changed |= dict.fromkeys(bench.here.conflicts)

    def pair(self, path: str) -> tuple[Entry | None, Entry | None]:
        return self.bench.objects.entry(self.old, path), self.bench.objects.entry(self.new, path)

    def refusal(self, path: str) -> str | None:
        if path in self.bench.here.conflicts:
            return "in conflict"
        for entry in filter(None, self.pair(path)):
            if kind := _KINDS.get(mode_of(entry)):
                return kind
            if b"\0" in self.bench.objects.content(entry):
                return "binary"
        return None

    def hunks(self, paths: list[str], context: int) -> Iterator[Hunk]:
        found = patches.spans(self.bench.objects, [self.pair(path) for path in paths], context)
        if found is None:
            raise Fault("limit_exceeded", "These changes are too large for hunks. Name fewer `paths`.")
        for path, spans in zip(paths, found, strict=True):
            old, new = (entry and mode_of(entry) for entry in self.pair(path))
            about = "" if old and new else f"new file mode {new}\n" if new else f"deleted file mode {old}\n"
            parts: list[tuple[patches.Span | None, bytes]] = [(s, about.encode() + s.patch) for s in spans]
            if old != new and not (about and spans):
                parts.insert(0, (None, (about or f"old mode {old}\nnew mode {new}\n").encode()))
            yield from (Hunk(self._id(path, context, patch), path, span, patch) for span, patch in parts)

    def applied(self, path: str, hunks: list[Hunk]) -> Entry | None:
        objects, is_forward = self.bench.objects, self.action == "stage"
        start, goal = self.pair(path)[:: 1 if is_forward else -1]
        if not (start and goal):
            return goal
        lines, wanted = (BytesIO(objects.content(entry)).readlines() for entry in (start, goal))
        for span in reversed([hunk.span for hunk in hunks if hunk.span]):
            at, source = (span.old, span.new) if is_forward else (span.new, span.old)
            lines[at] = wanted[source]
        mode = mode_of(start if all(hunk.span for hunk in hunks) else goal)
        return f"{mode} {objects.repository.write_blob(b''.join(lines))}"

    def _id(self, path: str, context: int, patch: bytes) -> str:
        """It starts with what it takes to find the hunk again."""
        bench = self.bench
        contents = [bench.objects.entry(tree, path) for tree in (bench.index, bench.files)]
        covered = [self.action, ascii(path), bench.here.head, contents, context, content_digest(patch)]
        return f"{context}-{_tag(path)}-{digest(covered)[-16:]}"


def listing(bench: Bench, request: protocol.Hunks) -> Json:
    sides = Sides(bench, request.action)
    paths = sorted(showing.chosen(bench, sides.changed, request.paths))
    refused: dict[str, str] = {}

    def every() -> Iterator[Hunk]:
        for start in range(0, len(paths), MAX_PATHS):
            some = paths[start : start + MAX_PATHS]
            refused.update({path: why for path in some if (why := sides.refusal(path))})
            yield from sides.hunks([path for path in some if path not in refused], request.context)

    page: list[Json] = []
    room, more = MAX_PATCH_BYTES, {}
    for number, hunk in enumerate(every()):
        if number < request.skip:
            continue
        if len(hunk.patch) > MAX_PATCH_BYTES:
            refused[hunk.path] = "changed by more than 1 MiB in one hunk"
        elif len(page) == MAX_HUNKS or (room := room - len(hunk.patch)) < 0:
            more = {"next_skip": number}
            break
        else:
            page.append({"id": hunk.id, "path": _name(hunk.path), "patch": showing.text(hunk.patch)})
    result: Json = {"for": f"hunk_{request.action}", "hunks": page, **more}
    if refused:
        result["refused"] = showing.bounded([f"{path} is {why}" for path, why in refused.items()])
    return result


def change(bench: Bench, request: protocol.HunkChange) -> Outcome:
    sides = Sides(bench, action := cast(Action, request.operation.removeprefix("hunk_")))
    hunks = _find(sides, request.hunks)
    if sum(len(hunk.patch) for hunk in hunks) > MAX_PATCH_BYTES:
        raise Fault("limit_exceeded", "These hunks are over 1 MiB together. Take fewer at once.")
    changes: Changes = {
        path: sides.applied(path, list(its)) for path, its in groupby(hunks, lambda hunk: hunk.path)
    }
    before = bench.files if action == "revert" else bench.index
    after = bench.edited(before, changes)
    if action == "stage":
        require_committable(bench, changes)
        vetting.vet(bench, after, [before, bench.head], "staged")
    if action == "revert":
        bench.write(changes)
    else:
        bench.update(index=after)
    hashes = [
        {"path": _name(path), "before": _hash(bench.objects.entry(before, path)), "after": _hash(entry)}
        for path, entry in changes.items()
    ]
    summary = f"{_VERBS[action]} {plural(len(hunks), 'hunk')} in {plural(len(changes), 'file')}."
    return Outcome(summary, {"hashes": hashes}, {"": (before, after)})


def _find(sides: Sides, ids: list[str]) -> list[Hunk]:
    """In the order of their files and lines."""
    contexts, tags, _ = map(set, zip(*(each.split("-") for each in ids), strict=True))
    if len(contexts) > 1 or int(context := contexts.pop()) > protocol.MAX_CONTEXT:
        raise Fault("invalid_request", "Take all the hunks from lists with the same `context`.")
    paths = sides.bench.terms.visible(sorted(path for path in sides.changed if _tag(path) in tags))
    for path in paths:
        if why := sides.refusal(path):
            raise Fault("unsupported_entry", f"{_name(path)} is {why}, so it has no hunks.")
    wanted = set(ids)
    hunks = [hunk for hunk in sides.hunks(paths, int(context)) if hunk.id in wanted]
    if unknown := wanted - {hunk.id for hunk in hunks}:
        raise Fault(
            "unknown_hunk",
            f"There is no hunk {min(unknown)}. An id is for one action, and ends when its file "
            f'or the head changes. List them again with `hunks` and "action": "{sides.action}".',
        )
    return hunks


def _tag(path: str) -> str:
    return content_digest(os.fsencode(path))[-6:]


def _name(path: str) -> str:
    return showing.text(os.fsencode(path))


def _hash(entry: Entry | None) -> str | None:
    return oid_of(entry) if entry else None
