"""Previews an operation, or carries it out. Results are plain data, and a refusal is a `Fault`."""

import asyncio
from dataclasses import dataclass
from functools import partial

import orjson

from runner.api import confirming
from runner.api.browsing import with_files
from runner.api.controlling import MAX_RACES, check_reopening
from runner.api.looking import find_run, history
from runner.api.versioning import holding
from runner.api.versioning.addressing import task_of
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.core.ids import digest, nonce
from runner.mission.job import Job
from runner.reconcile.observer import Observer
from runner.reconcile.offering import offer
from runner.reconcile.plan import is_held
from runner.reconcile.progress import Progress
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import events, inbox, segments
from runner.run.context import Run
from runner.run.halts import LeaseLost
from runner.run.segments import Stored
from runner.run.shell import UNCONFINED
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.kinds.git import GIT
from runner.tools.git import admitting, performing
from runner.tools.git.place import Place
from runner.versioning import protocol
from runner.versioning.bench import Json
from runner.versioning.faults import Fault
from runner.versioning.protocol import BisectRun, Request

TOLD = (
    "A person ran the git operation {} on {}. Files, the index or the history may have changed. Look again."
)
UNREAD = "A note waits in the inbox of {}. Let `runner reconcile` take it in, and try again."
ENDED = "The run has ended, so this reaches no result unless `runner message` reopens it."
NOTES = ("warning", "ended", "not_allowed", "voids")


@dataclass(frozen=True)
class Order:
    request: Request
    principal: str
    task: str | None = None
    expect: str | None = None  # the digest of an earlier preview
    key: str | None = None


def preview(
    site: Site, name: str, request: Request, task: str | None = None, expect: str | None = None
) -> Json:
    """Beside the preview's own fields it may have the `NOTES`, on what confirming would mean."""
    observer = Observer(site)
    world = observer.observe()
    return asyncio.run(_preview(observer, world, find_run(world, name), request, task, expect))


def awaited(site: Site, name: str, expect: str) -> Json:
    """The whole preview of an operation that waits for approval, by its digest or its request's id."""
    observer = Observer(site)
    summary = find_run(world := observer.observe(), name)
    for asked in summary.requests:
        if (shown := asked.subject.get("preview")) and expect in (shown["digest"], asked.id):
            request = protocol.parse(orjson.dumps(asked.subject["arguments"]).decode())
            whole = _preview(observer, world, summary, request, _asker(asked), shown["digest"])
            return bare(asyncio.run(whole))
    raise UsageError(
        f"{summary.run} waits for no such approval of a git operation.", "See `runner approvals`."
    )


def bare(shown: Json) -> Json:
    return {name: part for name, part in shown.items() if name not in NOTES}


def run(site: Site, name: str, order: Order, progress: Progress) -> Json:
    """The receipt. It has `error` unless the operation was done."""
    observer, step = Observer(site), f"person/{digest(ascii(order.key) if order.key else nonce())[-24:]}"
    for _ in range(MAX_RACES):
        summary = find_run(world := observer.observe(), name)
        stored = segments.load(world.state, summary)
        _require_same_intent(stored, step, order)
        if receipt := _receipt(stored.state, step):
            return receipt
        _require_at_rest(site, world, summary)
        task = task_of(stored, order.task)
        if receipt := asyncio.run(_run(observer, world, summary, order, task, step)):
            if summary.requests:
                _close_served(observer, progress)
            return receipt
    raise RunnerError(f"Other runners keep changing {name}.", "Try again.")


async def _preview(
    observer: Observer, world: World, summary: Summary, request: Request, task: str | None, expect: str | None
) -> Json:
    task = task_of(history(observer.site, world, with_files(summary)), task)
    async with holding.opened(observer, world, summary) as job:
        if task and task not in job.state.tasks:
            raise _held(summary)
        async with holding.placed(job, task, with_setup=False) as place:
            proposal = await _proposal(place, request, expect)
            notes = {
                "warning": proposal.is_unconfined and UNCONFINED,
                "ended": summary.finished_at and ENDED,
                "not_allowed": _objection(place, proposal),
                "voids": [each.id for each in _previewed(job.run, task)],
            }
    return proposal.preview | {name: note for name, note in notes.items() if note}


async def _run(
    observer: Observer, world: World, summary: Summary, order: Order, task: str | None, step: str
) -> Json | None:
    """None if another was first to take the run."""
    async with holding.opened(observer, world, summary) as job:
        try:
            return await _operate(job, order, task, step)
        except LeaseLost:
            if not job.run.has_pushed:
                return None
            cause = f"Another runner took {summary.run} before the operation had ended."
            raise Fault("interrupted", f"{cause} `status` shows how things stand.") from None


async def _operate(job: Job, order: Order, task: str | None, step: str) -> Json:
    run, request = job.run, order.request
    if any(each.outcome != "not_done" for each in run.state.attempts_at(step)):
        async with holding.claimed(run):  # its process died, and what became of it must now be pushed
            return _receipt(run.state, step) or {}
    async with holding.placed(job, task, with_setup=isinstance(request, BisectRun)) as place:
        proposal = await _proposal(place, request, order.expect)

        def admit() -> None:
            if objection := _objection(place, proposal):
                raise Fault("not_allowed", objection)
            if inbox.has_unread(run):
                raise Fault("locked", UNREAD.format(run.id))

        admit()
        async with holding.claimed(run):
            receipt = await performing.perform(
                job.purse,
                place,
                proposal,
                step,
                admit,
                lambda plan: admitting.vet_step(run, confirming.agents_over(run, place.task), plan),
                principal=order.principal,
                announce=lambda: _announce(run, order, task),
            )
    return performing.result_of(receipt)


async def _proposal(place: Place, request: Request, expect: str | None) -> performing.Proposal:
    if place.shell.run.redacted(said := events.Noticed(request.model_dump_json())) != said:
        raise Fault("invalid_request", "The request has a secret in it, and would be kept. Leave that out.")
    proposal = await performing.propose(place, request)
    if expect not in (None, proposal.plan.digest):
        cause = "The request or the repository is not what that preview was of, so nothing was done."
        raise Fault("stale_preview", f"{cause} Preview it again.")
    return proposal


def _objection(place: Place, proposal: performing.Proposal) -> str | None:
    run = place.shell.run
    subject = {"tool": GIT, "arguments": proposal.arguments, "preview": proposal.preview}
    verdict = partial(admitting.verdict, run, proposal=proposal, is_persons=True)
    return confirming.objection(run, place.task, subject, proposal.paths, verdict)


def _announce(run: Run, order: Order, task: str | None) -> None:
    """Each operation is counted in the repository's state, so no earlier preview holds after one."""
    where = f"the copy of the subtask {task}" if task and "/" in task else "the workspace"
    run.emit(events.Messaged(nonce(), TOLD.format(order.request.operation, where), order.principal, "runner"))
    admitting.void(run, _previewed(run, task))


def _previewed(run: Run, task: str | None) -> list[events.Requested]:
    return [each for each in run.state.open_requests if "preview" in each.subject and _asker(each) == task]


def _asker(request: events.Requested) -> str:
    """A call's step starts with its task."""
    return request.step.rsplit("/", 3)[0]


def _receipt(state: RunState, step: str) -> Json | None:
    receipts = (each.receipt for each in state.attempts_at(step) if each.receipt and each.receipt.is_receipt)
    return next(map(performing.result_of, receipts), None)


def _require_same_intent(stored: Stored, step: str, order: Order) -> None:
    for event in stored.events:
        if not isinstance(intent := event.data, events.EffectIntended) or intent.step != step:
            continue
        if not (
            intent.arguments == performing.arguments_of(order.request)
            and order.task in (None, event.task)
            and order.expect in (None, intent.definition["preview"])
        ):
            cause = f"That key was used for another request, a {intent.arguments['operation']}."
            raise Fault("key_conflict", f"{cause} Choose a new one.")


def _require_at_rest(site: Site, world: World, summary: Summary) -> None:
    if is_held(with_files(summary), clock.now(), site.live.dead()):
        raise _held(summary)
    if summary.finished_at:
        check_reopening(world, summary)


def _held(summary: Summary) -> Fault:
    advice = f"Wait until it rests, or stop it with `runner suspend {summary.run}`."
    return Fault("locked", f"A runner holds {summary.run}. {advice}")


def _close_served(observer: Observer, progress: Progress) -> None:
    """The operation is done whatever comes of this."""
    try:
        offer(observer, observer.observe())
    except RunnerError as error:
        progress.notice(f"The branches of requests are left to the next pass. {error.cause}")
