"""This machine's containers of a repository: what became of them, and putting an end to them."""

import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.sandbox.containers import evidence, reclaiming
from runner.sandbox.containers.engine import ENGINES, Engine
from runner.sandbox.containers.records import Record, Records
from runner.shapes.sandboxes import Sandbox, SandboxEvent, SandboxEvidence

Verb = Literal["stop", "preserve", "reclaim"]
_ORDERS = {"stop": reclaiming.stop, "preserve": reclaiming.preserve, "reclaim": reclaiming.reclaim}
_ALERTS = {
    "stuck": "{id} should have ended, and its runner does not end it. `runner sandboxes stop {id}` does.",
    "leaked": "{id} has lost its runner. The next pass here ends it, as does `runner sandboxes reclaim`.",
}


def find(cache: Path, id: str) -> Record:
    if not (record := Records(cache).find(id)):
        raise UsageError(
            f"There is no sandbox {id!r} on this machine.", "`runner sandboxes list` has them all."
        )
    return record


def described(record: Record) -> Sandbox:
    facts, state = record.created, record.state
    return Sandbox(
        **{name: facts[name] for name in ("run", "engine", "image", "image_id", "command")},
        id=record.id,
        state=state,
        alert=_ALERTS[state].format(id=record.id) if state in _ALERTS else None,
        created_at=_stamp(facts["time"]),
        exit_code=record.last("ended").get("exit_code"),
        preserved=record.is_preserved,
        container=record.container if record.has_container else None,
    )


def listed(cache: Path) -> list[Sandbox]:
    return [described(record) for record in Records(cache).all()]


def evidence_of(record: Record) -> SandboxEvidence:
    found = {
        "timeline": [SandboxEvent(at=_stamp(each["time"]), **each) for each in record.timeline],
        "output": evidence.output(record),
        "files": evidence.changes(record),
        "inspection": evidence.inspection(record),
    }
    return SandboxEvidence.model_validate(described(record).model_dump() | found)


def order(record: Record, verb: Verb, by: str, reason: str | None) -> Sandbox:
    """Gives how it stands afterwards."""
    try:
        _ORDERS[verb](record, by, reason)
    except FileNotFoundError:
        if record.folder.exists():
            raise
    if not (after := Record.read(record.folder)).created:
        raise UsageError(f"The sandbox {record.id} has succeeded meanwhile, and is gone.")
    return described(after)


def sweep(
    cache: Path, notice: Callable[[str], None], by: str | None = None, reason: str | None = None
) -> None:
    """Ends those that are leaked. A preserved one is only stopped."""
    for record in (each for each in Records(cache).all() if each.state == "leaked"):
        try:
            (reclaiming.stop if record.is_preserved else reclaiming.reclaim)(
                record, by, reason or "its runner died"
            )
        except (RunnerError, OSError) as error:
            notice(f"The sandbox {record.id} is leaked, and cannot be reclaimed: {error}")
        else:
            notice(f"The sandbox {record.id} had lost its runner, and is ended.")


def remove_strays(cache: Path, notice: Callable[[str], None]) -> None:
    for engine in map(Engine, filter(shutil.which, ENGINES)):
        try:
            for id in reclaiming.remove_strays(engine, Records(cache)):
                notice(f"The sandbox {id} had lost its record, and is removed.")
        except RunnerError as error:
            notice(error.cause)


def _stamp(seconds: float) -> str:
    return clock.stamp(datetime.fromtimestamp(seconds, UTC))
