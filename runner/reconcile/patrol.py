"""Looks after this machine's containers: ends those that are leaked, and tells of those and of stuck ones.

No other machine sees them, so unlike with `alerts.py` it is their records that say what has been told.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.locks import lock
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.sandbox.layout import FOLDER
from runner.state import records
from runner.state.store import Conflict, Transaction

if TYPE_CHECKING:
    from runner.sandbox.containers.records import Record


async def patrol(observer: Observer, world: World, notice: Callable[[str], None]) -> None:
    """What fails is tried again by the next, and holds up no run."""
    cache = observer.site.cache
    if not (cache / FOLDER).exists():
        return
    try:
        with suppress(BlockingIOError), lock(cache / f"{FOLDER}.lock", wait=False):
            for record, trouble in await asyncio.to_thread(_inspect, cache, notice):
                if world.channels and (files := _messages(world, record, trouble)):
                    queuing = Transaction(f"Sandbox {record.id}: {trouble}", dict.fromkeys(files), files)
                    with suppress(Conflict):  # a process queued them, and died
                        await observer.store.commit(queuing)
                record.mark_told(trouble)
    except (RunnerError, OSError) as error:
        notice(f"An alert about a sandbox is put off: {error}")


def _inspect(cache: Path, notice: Callable[[str], None]) -> list[tuple["Record", str]]:
    """Gives the troubles that no channel has been told of."""
    from runner.sandbox.containers.reclaiming import end_leak
    from runner.sandbox.containers.records import ALERTS, Records

    known = Records(cache)
    known.prune(found := known.all())
    troubled = [each for each in found if each.state in ALERTS]
    for record in troubled:
        if not record.last(record.state):
            record.note(record.state)
        notice(end_leak(record) if record.state == "leaked" else record.alert or "")
    return [(record, each) for record in (known.all() if troubled else found) for each in record.untold]


def _messages(world: World, record: "Record", trouble: str) -> dict[str, bytes]:
    from runner.channels import outbox, payloads
    from runner.channels.messages import Outgoing
    from runner.reconcile.announcing import announced

    facts, owners = record.created, [outbox.Owner()]
    if (run := world.active.get(facts["run"])) and run.started_at == facts["run_started_at"]:
        owners.append(outbox.Owner(run.team, run.labels))
    payload = payloads.OfSandbox(
        sandbox=record.id,
        run=facts["run"],
        machine=socket.gethostname(),
        image=facts["image"],
        is_ended=record.is_over,
    )
    id, type = outbox.message_id(record.id, trouble), f"sandbox.{trouble}"
    message = Outgoing(id=id, type=type, at=clock.later(0), data=records.plain(payload))
    return announced(world.catalog, world.channels, message, owners)
