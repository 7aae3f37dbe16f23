"""This machine's containers of a repository: what became of them, and putting an end to them."""

import shutil
from collections.abc import Iterator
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


def find(cache: Path, id: str) -> Record:
    if not (record := Records(cache).find(id)):
        raise UsageError(
            f"There is no sandbox {id!r} on this machine.", "`runner sandboxes list` has them all."
        )
    return record


def described(record: Record) -> Sandbox:
    facts = record.created
    return Sandbox(
        **{name: facts[name] for name in ("run", "engine", "image", "image_id", "command")},
        id=record.id,
        state=record.state,
        alert=record.alert,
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


def reclaim_all(cache: Path, by: str, reason: str | None) -> Iterator[str]:
    """Ends those that are leaked or have lost their record, and says so."""
    yield from (
        reclaiming.end_leak(each, by, reason) for each in Records(cache).all() if each.state == "leaked"
    )
    for engine in map(Engine, filter(shutil.which, ENGINES)):
        try:
            for id in reclaiming.remove_strays(engine, Records(cache)):
                yield f"The sandbox {id} had lost its record, and is removed."
        except RunnerError as error:
            yield error.cause


def _stamp(seconds: float) -> str:
    return clock.stamp(datetime.fromtimestamp(seconds, UTC))
