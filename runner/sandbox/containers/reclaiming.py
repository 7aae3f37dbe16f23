"""Stopping, preserving and removing containers, from any process on their machine."""

import time
from contextlib import suppress

from runner.core.errors import RunnerError, UsageError
from runner.sandbox.containers.engine import Engine
from runner.sandbox.containers.records import PREFIX, Record, Records
from runner.sandbox.launcher.timeline import INSPECTION, PRESERVE, STOP

PATIENCE_SECONDS, GLANCE_SECONDS = 10, 0.05


def stop(record: Record, by: str | None, reason: str | None) -> None:
    """Its supervisor gets the first chance, so that the run hears why."""
    if record.is_over:
        return
    record.note("stopping", by=by, reason=reason)
    (record.folder / STOP).touch()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while record.state == "running" and time.monotonic() < deadline:
        time.sleep(GLANCE_SECONDS)
        if not (record := Record.read(record.folder)).created:  # it succeeded meanwhile
            return
    if record.is_over:
        return
    if record.is_preserved:
        _engine(record).stop(record.container)
        _inspect(record)
        record.note("kept")
    else:
        _remove(record, by, reason)


def preserve(record: Record, by: str | None, reason: str | None) -> None:
    (record.folder / PRESERVE).touch()
    record.note("preserved", by=by, reason=reason)


def reclaim(record: Record, by: str | None, reason: str | None) -> None:
    """The evidence stays, until it is old."""
    if record.state in ("running", "stuck"):
        raise UsageError(f"The sandbox {record.id} belongs to a runner that lives.", "Stop it first.")
    _remove(record, by, reason)
    (record.folder / PRESERVE).unlink(missing_ok=True)


def end_leak(record: Record, by: str | None = None, reason: str | None = None) -> str:
    """Says how that went. A preserved one is only stopped."""
    try:
        (stop if record.is_preserved else reclaim)(record, by, reason or "its runner died")
    except (RunnerError, OSError) as error:
        return f"The sandbox {record.id} is leaked, and cannot be reclaimed: {error}"
    return f"The sandbox {record.id} had lost its runner, and is ended."


def remove_strays(engine: Engine, records: Records) -> list[str]:
    """Those whose record went with the cache. A record is made before its container, and outlives it."""
    ids = (name.removeprefix(PREFIX) for name in engine.containers(records.label))
    removed = []
    for stray in (id for id in ids if not records.folder(id).exists()):
        with suppress(RunnerError):  # another process is at it
            engine.remove(PREFIX + stray)
            removed.append(stray)
    return removed


def _remove(record: Record, by: str | None, reason: str | None) -> None:
    if record.has_container:
        _inspect(record)
        _engine(record).remove(record.container)
    record.note("reclaimed", by=by, reason=reason)


def _engine(record: Record) -> Engine:
    return Engine(record.created["engine"])


def _inspect(record: Record) -> None:
    with suppress(RunnerError):  # a restart may have taken it
        (record.folder / INSPECTION).write_text(_engine(record).ask("container", "inspect", record.container))
