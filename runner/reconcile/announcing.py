"""Which events of a journal go to which channels. They are queued by the push that holds the event."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import orjson

from runner.channels import outbox, payloads
from runner.channels.messages import Outgoing
from runner.channels.outbox import Owner
from runner.channels.payloads import MAX_ANSWER_CHARS, MAX_SUBJECT_BYTES, MAX_TEXT_CHARS, REQUESTED
from runner.core.text import clip
from runner.reconcile.world import World
from runner.run import events
from runner.run.asking import in_words
from runner.run.matching import covers_run
from runner.run.state import RunState
from runner.spec.catalog import Catalog, Ref
from runner.state import records

IN_THREAD = (REQUESTED, "run.succeeded", "run.failed", "run.cancelled")


def files_of(world: World, state: RunState, new: Sequence[events.Event]) -> dict[str, bytes]:
    """`new` are the last events of the journal."""
    catalog, origin, files = world.catalog, state.started.event or {}, dict[str, bytes]()
    owners = [Owner(state.started.team, state.started.labels)]
    for event, type, payload in _news(world, state, new):
        place = 2 * event.seq + (type == "agent.started")  # which follows the start of its subtask
        id = outbox.message_id(state.id, state.started_at, event.seq, type)
        message = Outgoing(id=id, type=type, at=event.time, data=records.plain(payload), run=state.id)
        files |= announced(catalog, world.channels, message, owners, place)
        if type in IN_THREAD and (name := origin.get("channel")) in world.channels:
            to, channel = origin.get("replyTo") or None, catalog.channels.get(name)
            if to or not channel or channel.announces:
                # Without a thread it has the announcement's id, and takes its place.
                own = outbox.message_id(name, id, *[to] * bool(to))
                files |= outbox.put(name, replace(message, id=own, reply_to=to), place)
    return files


def announced(
    catalog: Catalog, channels: Sequence[str], message: Outgoing, owners: Sequence[Owner], seq: int = 0
) -> dict[str, bytes]:
    """The files that queue it for those that want it, each under an id of its own."""
    files: dict[str, bytes] = {}
    for name in channels:
        is_broken = Ref("Channel", name) in catalog.stalled
        if is_broken or (not catalog.channels[name].suspend and wants(catalog, name, message, owners)):
            own = replace(message, id=outbox.message_id(name, message.id))
            files |= outbox.put(name, own, seq, owners if is_broken else ())
    return files


def wants(catalog: Catalog, name: str, message: Outgoing, owners: Sequence[Owner]) -> bool:
    channel, request = catalog.channels[name], message.data.get("request")

    def covers(owner: Owner) -> bool:
        team = catalog.teams.get(owner.team or "")
        if not team or team.channels is None:
            return covers_run(channel.match, owner)
        return name in team.channels and covers_run(channel.match.model_copy(update={"team": None}), owner)

    is_of_type = not (request and channel.match.type) or request["type"] in channel.match.type
    return channel.lists(message.type) and is_of_type and any(map(covers, owners))


def _news(
    world: World, state: RunState, new: Sequence[events.Event]
) -> Iterator[tuple[events.Event, str, payloads.OfRun]]:
    started = state.started
    run = payloads.OfRun(
        run=state.id,
        mission=started.mission,
        team=started.team,
        labels=started.labels,
        goal=clip(started.goal, MAX_TEXT_CHARS),
    )
    round = len(state.rounds) - sum(isinstance(event.data, events.RoundStarted) for event in new)
    for event in new:
        round += isinstance(event.data, events.RoundStarted)
        for type, payload in _of_event(world, state, event, run, round):
            yield event, type, payload


def _of_event(
    world: World, state: RunState, event: events.Event, run: payloads.OfRun, round: int
) -> Iterator[tuple[str, payloads.OfRun]]:
    def agent(reason: str = "", message: str = "") -> payloads.OfAgent:
        who, task, message = event.agent or "", event.task or "", clip(message, MAX_TEXT_CHARS)
        return payloads.OfAgent(**vars(run), agent=who, task=task, reason=reason, message=message)

    def subtask(type: str, id: str, message: str = "") -> Iterator[tuple[str, payloads.OfSubtask]]:
        for each in (each for each in state.rounds[round - 1].plan or () if each.id == id):
            goal, said = clip(each.goal, MAX_TEXT_CHARS), clip(message, MAX_TEXT_CHARS)
            own = payloads.OfSubtask(
                **vars(run), subtask=id, round=round, role=each.role, subtask_goal=goal, message=said
            )
            yield type, own

    match data := event.data:
        case events.RunClaimed() if event.seq == state.first_claim:
            yield "run.started", run
        case events.RunFinished():
            yield f"run.{data.phase.lower()}", _ended(state, data, run)
        case events.TaskStarted():
            # A later attempt has a number after the subtask's id.
            if (task := event.task or "").startswith(prefix := f"{round}/"):
                yield from subtask("subtask.started", task.removeprefix(prefix))
            yield "agent.started", agent()
        case events.TaskContinued():
            yield "agent.started", agent()
        case events.TaskFinished():
            yield (
                "agent.failed" if data.failure else "agent.completed",
                agent(data.failure or "", data.message),
            )
        case events.Merged():
            answer = state.rounds[round - 1].answers.get(data.subtask, "")
            yield from subtask("subtask.completed", data.subtask, answer)
        case events.SubtaskFailed():
            yield from subtask("subtask.failed", data.subtask, data.message)
        case events.Requested():
            yield REQUESTED, payloads.OfRequest(**vars(run), request=_request(world, data))
        case events.Decided():
            decided = replace(
                _request(world, state.requests[data.id].asked),
                decision=data.decision,
                decided_by=data.principal,
                answer=data.answer and clip(data.answer, MAX_TEXT_CHARS),
                reason=data.reason and clip(data.reason, MAX_TEXT_CHARS),
            )
            yield "approval.decided", payloads.OfRequest(**vars(run), request=decided)


def _ended(state: RunState, finished: events.RunFinished, run: payloads.OfRun) -> payloads.Ended:
    return payloads.Ended(
        **vars(run),
        reason=finished.reason,
        message=clip(finished.message, MAX_TEXT_CHARS),
        answer=clip(finished.answer, MAX_ANSWER_CHARS),
        branch=state.delivered.branch if state.delivered else None,
        pull_request=state.delivered.pull_request if state.delivered else None,
        cost_usd=state.ledger.usd,
    )


def _request(world: World, asked: events.Requested) -> payloads.Request:
    text, pull = in_words(asked.type, asked.subject), world.pulls.get(asked.id)
    return payloads.Request(
        id=asked.id,
        type=asked.type,
        text=clip(text, MAX_ANSWER_CHARS),
        is_cut=len(text) > MAX_ANSWER_CHARS,
        subject=asked.subject if len(orjson.dumps(asked.subject)) <= MAX_SUBJECT_BYTES else None,
        why=clip(asked.why, MAX_TEXT_CHARS),
        agent=asked.agent,
        expires_at=asked.expires_at,
        url=pull.url if pull else None,
    )
