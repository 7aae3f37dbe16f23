"""The requests that wait for a person, and a caller's vote on one."""

import asyncio
from dataclasses import replace

from pydantic import ValidationError

from runner.api import deciding
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.paging import page
from runner.api.service.refusals import Refusal, refusing
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core import clock
from runner.core.ids import content_digest
from runner.models.messages import Json
from runner.reconcile.decisions import Filed
from runner.reconcile.judging import end_of
from runner.run import ballots, checkpoint, layout
from runner.run.deeds import Deed
from runner.run.events import Decided, Requested
from runner.run.state import Request
from runner.run.summary import Summary, read_summaries
from runner.shapes.approvals import Approval, ApprovalFilter, Decision, Outcome, Vote
from runner.shapes.base import Accepted, Page
from runner.state import records
from runner.state.store import Transaction
from runner.workspace.changes import MAX_FILE_BYTES

LISTED = "`GET /v1/approvals` lists those that wait."


async def pending(service: Service, caller: Caller, run: str | None = None) -> list[Approval]:
    return sorted(await _pending(service, caller, ApprovalFilter(run=run)), key=_place)


async def listed(
    service: Service, caller: Caller, wanted: ApprovalFilter, limit: int = 50, cursor: str | None = None
) -> Page[Approval]:
    return page(await _pending(service, caller, wanted), _place, limit, cursor)


async def get(service: Service, caller: Caller, id: str) -> Approval:
    caller.require("read")
    snapshot, run, request = await _find(service, caller, id)
    return _shape(snapshot, caller, run, request)


async def decide(
    service: Service, caller: Caller, id: str, given: Decision, key: str | None, file: bytes | None = None
) -> Accepted:
    """`file` answers a request for one."""
    caller.require("approve")
    snapshot, run, found = await _find(service, caller, id)
    request = found.asked
    if obstacle := snapshot.obstacle_to_deciding(caller, run, request):
        raise Refusal("forbidden", obstacle)
    if given.digest not in (None, request.digest):
        raise Refusal("conflict", f"{id} is not what you saw: its digest differs.", "Get it again.")
    said = given.model_dump(exclude_none=True, exclude={"digest"})
    decided, sent = await asyncio.to_thread(_checked, snapshot, run, request, said, file)

    def facts(snapshot: Snapshot) -> Json:
        return ballots.facts_of(request, decided, caller.principal, snapshot.world.votes.get(id, ()))

    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        if id not in snapshot.world.requests or _outcome(snapshot, run, request):
            raise Refusal("conflict", f"{id} waits no longer.", f"`GET /v1/approvals/{id}` says why.")
        upload = checkpoint.upload(run.run, decided.file, file or b"") if decided.file else {}
        casting = ballots.casting(snapshot.world.state, snapshot.world.votes.get(id, ()), deed)
        return replace(casting, attachments=upload)

    act = Act(service, caller, key, ballots.ACT, [id, said, sent], run.run)
    return accepted(await act.in_transaction(make, facts))


def _checked(
    snapshot: Snapshot, run: Summary, request: Requested, said: Json, file: bytes | None
) -> tuple[Decided, str | None]:
    """By the rules for an Approval file. With it comes the digest of the upload."""
    if file is None and (request.type, said["decision"]) == ("file", "approved"):
        advice = f"Send it to `POST /v1/approvals/{request.id}/file`, or reject the request."
        raise Refusal("invalid_request", f"{request.id} asks for a file.", advice)
    if file and len(file) > MAX_FILE_BYTES:
        raise Refusal("too_large", f"The file is over {MAX_FILE_BYTES >> 20} MB.", "Supply a smaller one.")
    sent = None if file is None else content_digest(file)
    try:
        with refusing("invalid_request"):
            approval = deciding.check(said | {"file": sent}, run.run, request)
    except ValidationError as error:
        raise Refusal.invalid(error.errors(), "Nothing was decided.") from error
    decided = Filed(request, approval, [], None).decided("")
    if file is not None and decided.decision == "approved":
        decided.file = snapshot.observer.store.link.repository.blob_id(file)
    return decided, sent


async def _find(service: Service, caller: Caller, id: str) -> tuple[Snapshot, Summary, Request]:
    """Whom a Policy names for a request may look it up also once it is decided."""

    def read(snapshot: Snapshot) -> tuple[Summary, Request] | None:
        state, path, run = snapshot.world.state, layout.request(id), layout.run_of_request(id)
        content, summary = state.read([path]).get(path), read_summaries(state, [run]).get(run)
        return (summary, records.decode(Request, path, content)) if content and summary else None

    snapshot = await service.mirror.now()
    if waiting := snapshot.world.requests.get(id):
        found: tuple[Summary, Request] | None = waiting[0], Request(waiting[1], waiting[1].at)
    elif not (found := await asyncio.to_thread(read, snapshot)):
        # Another server may have shown it a moment ago.
        found = await asyncio.to_thread(read, snapshot := await service.mirror.afresh())
    if found and (snapshot.may(caller, "read", found[0]) or snapshot.names(caller, found[0], found[1].asked)):
        return snapshot, *found
    raise Refusal("not_found", f"There is no approval {id!r}.", LISTED)


async def _pending(service: Service, caller: Caller, wanted: ApprovalFilter) -> list[Approval]:
    caller.require("read")
    snapshot, fields = await service.mirror.now(), wanted.model_dump(exclude_none=True).items()
    visible = (
        _shape(snapshot, caller, run, Request(request, request.at))
        for run, request in snapshot.world.requests.values()
        if wanted.run in (None, run.run) and snapshot.may(caller, "read", run)
    )
    fitting = (each for each in visible if not each.outcome and all(getattr(each, f) == v for f, v in fields))
    return await asyncio.to_thread(list, fitting)


def _place(approval: Approval) -> str:
    return f"{approval.requested_at} {approval.id}"


def _outcome(snapshot: Snapshot, run: Summary, request: Requested) -> Decided | None:
    """That the next pass will journal. Time passes while a snapshot stays the same."""
    if decision := snapshot.world.decisions.get(request.id):
        return decision.decided
    ends = end_of(snapshot.world, run, request)
    return Decided(request.id, "expired", None, "clock", ends) if ends and ends <= clock.later(0) else None


def _shape(snapshot: Snapshot, caller: Caller, run: Summary, request: Request) -> Approval:
    world, asked = snapshot.world, request.asked
    decided = request.decided or _outcome(snapshot, run, asked)
    waiting = snapshot.keep("pending", lambda: {each.id: each for each in deciding.pending(world)})
    known = None if decided else waiting.get(asked.id)
    return Approval(
        **{field: getattr(asked, field) for field in ("id", "type", "subject", "digest", "agent", "why")},
        run=run.run,
        mission=run.mission,
        team=run.team,
        requested_at=asked.at,
        expires_at=end_of(world, run, asked) if known else asked.expires_at,
        url=known.url if known else None,
        quorums=known.quorums if known else [],
        holdup=known.holdup if known else None,
        votes=[
            Vote(principal=each.principal, at=each.at, said=each.facts["said"])
            for each in world.votes.get(asked.id, ())
        ],
        may_decide=caller.has("approve")
        and not (decided or snapshot.obstacle_to_deciding(caller, run, asked)),
        outcome=Outcome.model_validate(records.plain(decided) | {"journalled_at": request.decided_at})
        if decided
        else None,
    )
