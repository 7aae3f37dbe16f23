"""Each view's rows for one run. A column that a row leaves out is NULL."""

from collections.abc import Callable, Iterator
from dataclasses import asdict

import orjson

from runner.history import subtasks, trace, views
from runner.history.journals import Journal
from runner.models.messages import Json
from runner.run import events, operations
from runner.run.events import Event


def _runs(journal: Journal) -> Iterator[Json]:
    state, row = journal.stored.state, vars(journal.summary) if journal.summary else {}
    if journal.has_started:
        started = state.started
        row = row | {"team": started.team, "labels": started.labels, "goal": started.goal}
        row |= {"agent": started.agent, "repository": started.source.get("repository")}
    yield row | {
        "run": state.id,
        "message": row.get("message") or None,
        "key": row.get("key") or None,
        "output": state.output,
        "rounds": len(state.rounds),
        "answer": state.finished.answer or None if state.finished else None,
        "problem": journal.problem,
    }


def _events(journal: Journal) -> Iterator[Json]:
    for event in journal.stored.events:
        yield _about(journal, event) | {"type": event.type, "data": event.data}


def _model_calls(journal: Journal) -> Iterator[Json]:
    for charge in journal.stored.state.ledger.charges.values():
        request, usage = charge.request, charge.usage
        yield _about(journal, charge.event) | {
            "provider": request and request.provider,
            "model": request and request.model,
            "input_tokens": usage.input_tokens,
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
            "cost_usd": charge.usd,
            "saved_usd": charge.saved_usd,
            "cost_source": charge.source,
            "duration_ms": charge.duration_ms,
        }


def _tool_calls(journal: Journal) -> Iterator[Json]:
    for call in trace.calls(journal.stored.events):
        yield vars(call) | {"run": journal.stored.state.id, "arguments": _arguments(call.arguments)}


def _subtasks(journal: Journal) -> Iterator[Json]:
    return map(vars, subtasks.of(journal.stored))


def _checks(journal: Journal) -> Iterator[Json]:
    for number, event in _in_rounds(journal):
        if isinstance(data := event.data, events.Checked):
            yield _about(journal, event) | asdict(data) | {"round": number, "passed": data.passed}


def _reviews(journal: Journal) -> Iterator[Json]:
    for number, event in _in_rounds(journal):
        if isinstance(data := event.data, events.Reviewed):
            yield _about(journal, event) | asdict(data) | {"round": number}


def _in_rounds(journal: Journal) -> Iterator[tuple[int, Event]]:
    number = 0
    for event in journal.stored.events:
        number += isinstance(event.data, events.RoundStarted)
        yield number, event


def _approvals(journal: Journal) -> Iterator[Json]:
    state = journal.stored.state
    for request in state.requests.values():
        asked, decided = request.asked, request.decided
        yield {
            "id": asked.id,
            "run": state.id,
            "type": asked.type,
            "subject": asked.subject,
            "decision": decided and decided.decision,
            "decided_by": decided and decided.principal,
            "approvers": decided and decided.approvers,
            "source": decided and decided.source,
            "evidence": decided and decided.evidence,
            "answer": decided and decided.answer,
            "reason": decided and decided.reason,
            "requested_at": request.asked_at,
            "decided_at": request.decided_at,
        }


def _receipts(journal: Journal) -> Iterator[Json]:
    effects = journal.stored.state.effects
    for event in journal.stored.events:
        match data := event.data:
            case events.EffectSettled() if data is effects[data.id].receipt and data.is_receipt:
                intent = effects[data.id].intent
                yield _about(journal, event) | {
                    "tool": intent.tool,
                    "outcome": data.outcome,
                    "approval": intent.approval,
                    "arguments": intent.arguments,
                    "result": operations.result_of(intent, data),
                    "principal": operations.person_of(intent),
                    "key": intent.key,
                    "exit_code": data.exit_code,
                    "output": data.output,
                    "duration_ms": data.duration_ms,
                    "decision": data.decision,
                    "evidence": data.receipt,
                }
            case events.Checked():
                yield _about(journal, event) | {
                    "tool": "check",
                    "outcome": "passed" if data.passed else "failed",
                    "command": data.command,
                    "exit_code": data.exit_code,
                    "output": data.output,
                    "duration_ms": data.duration_ms,
                }
            case events.Delivered() if data.branch:
                yield _about(journal, event) | {
                    "tool": "delivery",
                    "outcome": "delivered",
                    "branch": data.branch,
                    "commit": data.commit,
                    "files": data.files,
                    "pull_request": data.pull_request,
                }


def _about(journal: Journal, event: Event) -> Json:
    run = journal.stored.state.id
    return {"run": run, "seq": event.seq, "time": event.time, "agent": event.agent, "task": event.task}


def _arguments(text: str) -> orjson.Fragment | str:
    text = text if text.strip() else "{}"
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
    # The text itself keeps every digit. Valid JSON breaks lines only where a space means the same.
    return orjson.Fragment(text.replace("\n", " "))


ROWS: dict[str, Callable[[Journal], Iterator[Json]]] = {
    views.RUNS.name: _runs,
    views.EVENTS.name: _events,
    views.MODEL_CALLS.name: _model_calls,
    views.TOOL_CALLS.name: _tool_calls,
    views.SUBTASKS.name: _subtasks,
    views.CHECKS.name: _checks,
    views.REVIEWS.name: _reviews,
    views.APPROVALS.name: _approvals,
    views.RECEIPTS.name: _receipts,
}
