"""Reading a run's artifacts and its workspace."""

import asyncio
import posixpath
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import TypeVar

from runner.api import browsing, fetching
from runner.api.browsing import View
from runner.api.service.callers import Caller
from runner.api.service.paging import page
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core.errors import Damaged, Forbidden, Gone, NotFound, RunnerError, Unacceptable
from runner.core.ids import content_digest
from runner.git.repository import EXECUTABLE, LINK, SUBMODULE, Entry, mode_of, oid_of
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.run.summary import Summary
from runner.shapes.base import Code, Page
from runner.shapes.files import Artifact, ChangedFile, Checkpoint, File

ResultT = TypeVar("ResultT")
ENTRY_BYTES = 300
_KINDS = {EXECUTABLE: "executable", LINK: "link", SUBMODULE: "submodule"}
_CODES: dict[type[RunnerError], Code] = {
    NotFound: "not_found",
    Gone: "gone",
    Damaged: "gone",
    Forbidden: "forbidden",
    Unacceptable: "invalid_request",
}


@dataclass(frozen=True)
class Content:
    """An agent chose both, so neither is to be trusted."""

    name: str
    data: bytes


async def artifacts(
    service: Service, caller: Caller, run: str, limit: int = 200, cursor: str | None = None
) -> Page[Artifact]:
    """With the materials."""
    kept = await _read(service, caller, run, lambda seen, world, _: fetching.listed(seen.site, world, run))
    return page((Artifact(**vars(each)) for each in kept), lambda each: each.path, limit, cursor)


async def artifact(
    service: Service, caller: Caller, run: str, path: str, digest: str | None = None
) -> Content:
    data = await _read(
        service, caller, run, lambda seen, world, _: fetching.content_in(seen, world, run, path)
    )
    if digest not in (None, content_digest(data)):
        cause = f"{path} does not have that digest. A purge or a later round may have replaced it."
        raise Refusal("gone", cause, "The list of artifacts has the present one.")
    return Content(posixpath.basename(path), data)


async def tree(
    service: Service,
    caller: Caller,
    run: str,
    under: str = ".",
    at: str | None = None,
    limit: int = 200,
    cursor: str | None = None,
) -> Page[File]:
    async def listing(snapshot: Snapshot, summary: Summary) -> list[tuple[str, Entry]]:
        def make() -> list[tuple[str, Entry]]:
            view = browsing.view_at(snapshot.observer, snapshot.world, summary, at)
            return sorted((_text(path), entry) for path, entry in view.tree(under).items())

        if browsing.with_files(summary).lease:  # its runner may have steps that are not pushed
            return await asyncio.to_thread(make)
        return await snapshot.lasting(
            (summary.journal, at, under), make, lambda found: ENTRY_BYTES * len(found)
        )

    entries = await _of_run(service, caller, run, listing)
    start = bisect_right(entries, cursor or "", key=itemgetter(0))
    files = (
        File.model_validate({"path": path, "kind": _KINDS.get(mode_of(entry), "file"), "id": oid_of(entry)})
        for path, entry in entries[start : start + limit + 1]
    )
    return page(files, lambda each: each.path, limit, None)


async def changed(
    service: Service,
    caller: Caller,
    run: str,
    at: str | None = None,
    limit: int = 200,
    cursor: str | None = None,
) -> Page[ChangedFile]:
    def listed(view: View) -> Page[ChangedFile]:
        files = (
            ChangedFile(
                path=_text(path),
                change="deleted" if not entry else "modified" if path in view.base.entries else "added",
            )
            for path, entry in view.base.difference(view.changes).items()
        )
        return page(files, lambda each: each.path, limit, cursor)

    return await _viewed(service, caller, run, at, listed)


async def file(service: Service, caller: Caller, run: str, path: str, at: str | None = None) -> Content:
    """A link is not followed: its content is where it points."""
    data = await _viewed(service, caller, run, at, lambda view: view.read(path))
    return Content(posixpath.basename(posixpath.normpath(path)), data)


async def diff(service: Service, caller: Caller, run: str, at: str | None = None) -> Content:
    """A patch for `git apply`."""
    return Content(f"{run}.patch", await _viewed(service, caller, run, at, View.diff))


async def checkpoints(
    service: Service,
    caller: Caller,
    run: str,
    limit: int = 200,
    cursor: str | None = None,
    *,
    only_snapshots: bool = False,
) -> Page[Checkpoint]:
    """Oldest first, with the snapshots."""
    rows = await _read(service, caller, run, lambda seen, world, _: browsing.log(seen.site, world, run))
    wanted = (Checkpoint(**vars(row)) for row in rows if not (only_snapshots and row.at.isdigit()))
    return page(wanted, lambda each: f"{each.seq:010}-{each.at}", limit, cursor)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except tuple(_CODES) as error:
        raise Refusal(_CODES[type(error)], error.cause, error.suggestion) from error


async def _viewed(
    service: Service, caller: Caller, run: str, at: str | None, use: Callable[[View], ResultT]
) -> ResultT:
    def read(observer: Observer, world: World, summary: Summary) -> ResultT:
        return use(browsing.view_at(observer, world, summary, at))

    return await _read(service, caller, run, read)


async def _read(
    service: Service, caller: Caller, run_id: str, read: Callable[[Observer, World, Summary], ResultT]
) -> ResultT:
    async def in_thread(snapshot: Snapshot, run: Summary) -> ResultT:
        return await asyncio.to_thread(read, snapshot.observer, snapshot.world, run)

    return await _of_run(service, caller, run_id, in_thread)


async def _of_run(
    service: Service, caller: Caller, run: str, read: Callable[[Snapshot, Summary], Awaitable[ResultT]]
) -> ResultT:
    with explained():
        try:
            return await read(*await service.run(caller, run))
        except Damaged:
            # When a run ends its files move to another ref, which may have been a moment ago.
            await service.mirror.afresh()
            return await read(*await service.run(caller, run))


def _text(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
