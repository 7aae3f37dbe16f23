"""The parts of one run's story, each from its folded journal."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from runner.api import browsing
from runner.api.service import runs
from runner.api.service.callers import Caller
from runner.api.service.paging import counted, cut
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import Veil
from runner.core import clock
from runner.history import spans
from runner.history.report import transcript
from runner.history.span import cost_of
from runner.history.timeline import tree as trees
from runner.mission.inputs import inputs_of
from runner.run import events
from runner.run.segments import Stored
from runner.run.summary import Summary
from runner.shapes.base import Page
from runner.shapes.runs import Branch, Conversation, Inputs, Material, SentMessage, Signal, Tree, Turn
from runner.spec.inputs import missing

ItemT = TypeVar("ItemT")


async def tree(service: Service, caller: Caller, run: str) -> Tree:
    def grown(stored: Stored) -> Tree:
        return Tree(run=run, rounds=list(map(_branch, trees.rounds(stored, spans.of(stored)))))

    return await _made_once(*await service.run(caller, run), "tree", grown)


async def conversations(
    service: Service, caller: Caller, run: str, limit: int = 50, cursor: str | None = None
) -> Page[Conversation]:
    def tell(snapshot: Snapshot, summary: Summary, stored: Stored) -> Page[Conversation]:
        found = (
            Conversation(
                task=task.id,
                agent=task.agent,
                round=task.round,
                is_finished=bool(task.finished),
                failure=task.finished.failure if task.finished else None,
                answer=Veil.of(snapshot).text(task.answer),
            )
            for task in stored.state.tasks.values()
        )
        return counted(found, limit, cursor)

    return await _told(service, caller, run, tell)


async def turns(
    service: Service, caller: Caller, run: str, task: str | None, limit: int = 50, cursor: str | None = None
) -> Page[Turn]:
    snapshot, summary = await service.run(caller, run)
    # All are made first, since a call gets its output later.
    steps = await _made_once(snapshot, summary, "steps", lambda stored: list(transcript.all_steps(stored)))

    def shape(step: transcript.Step) -> Turn:
        about = {name: getattr(step.event, name) for name in ("seq", "time", "task", "agent")}
        veil = Veil.of(snapshot)
        texts = {"text": veil.text(step.text), "output": veil.text(step.output)}
        return Turn.model_validate(vars(step) | about | texts)

    def tell() -> Page[Turn]:
        found, following = cut((each for each in steps if task in (None, each.event.task)), limit, cursor)
        return Page(items=list(map(shape, found)), next=following)

    return await asyncio.to_thread(tell)


async def messages(
    service: Service, caller: Caller, run: str, limit: int = 50, cursor: str | None = None
) -> Page[SentMessage]:
    def tell(snapshot: Snapshot, summary: Summary, stored: Stored) -> Page[SentMessage]:
        mail = stored.state.mail
        waiting = [each for each in _unread(snapshot, stored) if isinstance(each, events.Messaged)]
        found = (
            SentMessage(text=each.text, principal=each.principal, cause=each.cause, is_heard=at < mail.heard)
            for at, each in enumerate([*mail.messages, *waiting])
        )
        return counted(found, limit, cursor)

    return await _told(service, caller, run, tell)


async def signals(service: Service, caller: Caller, run: str) -> Page[Signal]:
    def tell(snapshot: Snapshot, summary: Summary, stored: Stored) -> Page[Signal]:
        mail = stored.state.mail
        waiting = {each.key: each for each in _unread(snapshot, stored) if isinstance(each, events.Signalled)}
        came = waiting | mail.signals
        return Page(
            items=[
                Signal(key=key, awaited_until=None, principal=came[key].principal, value=came[key].value)
                if key in came
                else Signal(key=key, awaited_until=mail.awaited.get(key), principal=None, value=None)
                for key in browsing.pinned_mission(snapshot.observer, summary).signals
            ]
        )

    return await _told(service, caller, run, tell)


async def inputs(service: Service, caller: Caller, run: str) -> Inputs:
    def tell(snapshot: Snapshot, summary: Summary, stored: Stored) -> Inputs:
        mission = browsing.pinned_mission(snapshot.observer, summary)
        values, schema = inputs_of(stored.state, mission), mission.input_schema
        return Inputs(values=values, input_schema=schema, missing=missing(schema, values))

    return await _told(service, caller, run, tell)


async def materials(service: Service, caller: Caller, run: str) -> Page[Material]:
    def tell(snapshot: Snapshot, summary: Summary, stored: Stored) -> Page[Material]:
        found = stored.state.ground.materials.items()
        return Page(
            items=[Material(name=m.name, path=path, size=m.size, digest=m.digest) for path, m in found]
        )

    return await _told(service, caller, run, tell)


async def _told(
    service: Service, caller: Caller, run_id: str, tell: Callable[[Snapshot, Summary, Stored], ItemT]
) -> ItemT:
    snapshot, run = await service.run(caller, run_id)
    return await asyncio.to_thread(tell, snapshot, run, await runs.journal(snapshot, run))


async def _made_once(snapshot: Snapshot, run: Summary, name: str, make: Callable[[Stored], ItemT]) -> ItemT:
    stored = await runs.journal(snapshot, run)
    return await snapshot.lasting((run.journal, name), lambda: make(stored), lambda _: stored.size)


def _unread(snapshot: Snapshot, stored: Stored) -> list[events.Note]:
    return [
        each for each in snapshot.world.notes.get(stored.state.id, ()) if each.note not in stored.state.notes
    ]


def _branch(branch: trees.Branch) -> Branch:
    first, last = (branch.spans[0], branch.spans[-1]) if branch.spans else (None, None)
    return Branch(
        name=branch.name,
        outcome=branch.outcome,
        agent=last.agent if last else None,
        started_at=clock.stamp(first.start) if first else None,
        finished_at=clock.stamp(last.end) if last and not last.is_open else None,
        cost_usd=cost_of(branch.spans)["cost_usd"],
        children=list(map(_branch, branch.children)),
    )
