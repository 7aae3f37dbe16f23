"""Conditions that are announced once for as long as they hold. To add one, yield it in `holding`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from runner.channels import outbox, payloads
from runner.channels.layout import ALERTS
from runner.channels.messages import Outgoing
from runner.channels.outbox import Files, Owner
from runner.channels.payloads import MAX_STALLED, MAX_TEXT_CHARS
from runner.core import clock
from runner.core.ids import digest
from runner.core.text import clip
from runner.reconcile.announcing import announced
from runner.reconcile.world import World
from runner.spec.catalog import Ref
from runner.state import records
from runner.state.store import Conflict, Store, Transaction


@dataclass(frozen=True)
class Alert:
    type: str
    key: str  # the same for as long as it is the same condition
    payload: object
    owners: list[Owner]  # a channel gets it if its `match` covers one of them
    is_old: bool = False  # it held before this pass, so a channel that is new does not get it

    @property
    def path(self) -> str:
        name = digest([self.type, self.key])[-24:]
        return f"{ALERTS}/{name[0]}/{name}"


def holding(world: World) -> Iterator[Alert]:
    """All of them: one that is left out has ended, and is announced again when it comes back."""
    yield from _broken_files(world)
    yield from _failing_schedules(world)


async def announce(store: Store, world: World) -> None:
    """Each has a file on the state branch while it holds. The push that adds the file queues its messages."""
    alerts, known = {each.path: each for each in holding(world) if world.channels}, world.state.walk(ALERTS)
    marks: Files = dict.fromkeys(known.keys() - alerts.keys())
    messages = {}
    for alert in (alert for path, alert in alerts.items() if path not in known):
        id, now = outbox.message_id(alert.path, world.state.commit), clock.later(0)
        message = Outgoing(id=id, type=alert.type, at=now, data=records.plain(alert.payload))
        told = [name for name in world.channels if not alert.is_old or Ref("Channel", name) in world.statuses]
        marks[alert.path] = f"{alert.type} {alert.key}\n".encode(errors="replace")
        messages |= announced(world.catalog, told, message, alert.owners)
    if marks:
        expected = {path: world.state.oid(path) for path in marks}
        with suppress(Conflict):
            await store.commit(Transaction("Update the alerts", expected, marks | messages))


def _broken_files(world: World) -> Iterator[Alert]:
    """One for each file, however many specs it stalls."""
    catalog, stalled = world.catalog, dict[str, list[Ref]]()
    for ref, problem in sorted(catalog.stalled.items()):
        stalled.setdefault(problem.file, []).append(ref)
    for file, problems in groupby(catalog.problems, lambda problem: problem.file):
        yield _stall(world, file, file, stalled.get(file, []), "InvalidSpec", "\n".join(map(str, problems)))


def _failing_schedules(world: World) -> Iterator[Alert]:
    for ref in (Ref("Schedule", name) for name in world.catalog.schedules):
        if (status := world.status(ref)).reason == "KeepsFailing":
            yield _stall(world, str(ref), status.file or "", [ref], status.reason, status.message)


def _stall(world: World, key: str, file: str, refs: list[Ref], reason: str, message: str) -> Alert:
    specs = [f"{kind}/{name}" for kind, name in refs[:MAX_STALLED]]
    payload = payloads.Stalled(file=file, specs=specs, reason=reason, message=clip(message, MAX_TEXT_CHARS))
    was_stalled = [ref in world.statuses and world.statuses[ref].phase == "Stalled" for ref in refs]
    return Alert("spec.stalled", key, payload, _owners(world, refs), bool(refs) and all(was_stalled))


def _owners(world: World, refs: Iterable[Ref]) -> list[Owner]:
    """A stall concerns the whole repository, and the missions that it holds up."""
    catalog, stalled = world.catalog, set(refs)
    owners = [Owner(), *(Owner(ref.name) for ref in sorted(stalled) if ref.kind == "Team")]
    for name, mission in catalog.missions.items():
        owner = Owner(mission.team, catalog.labels_of(name))
        if catalog.defining(Ref("Mission", name)) in stalled and owner not in owners:
            owners.append(owner)
    return owners
