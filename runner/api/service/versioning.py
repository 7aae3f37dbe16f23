"""A run's git workflows. A request is the protocol's JSON, which only the protocol reads."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import orjson

from runner.api.commanding import require_sandbox
from runner.api.service import runs
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.files import explained
from runner.api.service.paging import page
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.veil import Veil
from runner.api.versioning import operating, reading
from runner.models.messages import Json
from runner.reconcile.progress import Silence
from runner.reconcile.site import Site
from runner.run import events, operations
from runner.shapes.base import Code, Page
from runner.shapes.git import GitCommit, GitHunks, GitPreview, GitReceipt, GitRecord, GitResult, GitStatus
from runner.spec.kinds.git import LOOKS
from runner.versioning import protocol
from runner.versioning.faults import Fault

GIT_FAILED = "Git failed. The server's log says more."
_CODES: dict[str, Code] = {
    "invalid_request": "invalid_request",
    "limit_exceeded": "invalid_request",
    "unsafe_path": "invalid_request",
    "not_allowed": "forbidden",
    "key_conflict": "idempotency_conflict",
}


async def look(
    service: Service, caller: Caller, run: str, request: bytes, task: str | None = None
) -> GitResult:
    return GitResult(**(await looks(service, caller, run, [request], task))[0])


async def looks(
    service: Service, caller: Caller, run: str, requests: list[bytes], task: str | None = None
) -> list[Json]:
    await service.run(caller, run)
    with _typed(service):
        parsed = [_parsed(each, is_look=True) for each in requests]
        return await service.at_site(lambda site: reading.looks(site, run, parsed, task))


async def status(
    service: Service, caller: Caller, run: str, task: str | None = None, worktree: str | None = None
) -> GitStatus:
    request = orjson.dumps({"operation": "status", "worktree": worktree})
    return GitStatus(**dict(await look(service, caller, run, request, task)))


async def hunks(
    service: Service, caller: Caller, run: str, task: str | None = None, **fields: object
) -> GitHunks:
    request = orjson.dumps({"operation": "hunks", **fields})
    return GitHunks(**dict(await look(service, caller, run, request, task)))


async def commits(
    service: Service,
    caller: Caller,
    run: str,
    task: str | None = None,
    limit: int = 50,
    cursor: str | None = None,
) -> Page[GitCommit]:
    """Newest first."""
    if cursor is not None and not re.fullmatch(r"[0-9]{1,9}", cursor):
        raise Refusal("invalid_request", "That is no cursor of this list.", "Send the last page's `next`.")
    request = {"operation": "log", "limit": min(limit, protocol.MAX_COMMITS), "skip": int(cursor or 0)}
    found = dict(await look(service, caller, run, orjson.dumps(request), task))
    following = str(found["next_skip"]) if "next_skip" in found else None
    return Page(items=[GitCommit(**each) for each in found["commits"]], next=following)


async def preview(
    service: Service, caller: Caller, run: str, request: bytes, task: str | None = None
) -> GitPreview:
    with _typed(service):
        parsed = await _change(service, caller, run, request)
        return GitPreview(**await service.at_site(lambda site: operating.preview(site, run, parsed, task)))


async def execute(
    service: Service,
    caller: Caller,
    run: str,
    request: bytes,
    digest: str,
    task: str | None = None,
    key: str | None = None,
) -> GitReceipt:
    """`digest` is the preview's."""

    def do(site: Site) -> Json:
        with _typed(service):
            order = operating.Order(parsed, caller.principal, task, digest, act.id)
            return _logged(service, operating.run(site, run, order, Silence()))

    with _typed(service):
        parsed = await _change(service, caller, run, request)
        facts = {"operation": parsed.operation, "preview": digest}
        act = Act(service, caller, key, "git", [parsed.model_dump(), digest, task], run, facts)
        # Where a server died before it noted the receipt, the journal has it under the same key.
        receipt = (await act.as_command(do)).result or await service.at_site(do)
    if "error" in receipt:
        raise _refusal(receipt)
    return _receipt(service.mirror.latest, receipt)


async def receipts(
    service: Service, caller: Caller, run: str, limit: int = 50, cursor: str | None = None
) -> Page[GitRecord]:
    """Oldest first, the agents' and people's."""
    snapshot, summary = await service.run(caller, run)
    stored = await runs.journal(snapshot, summary)

    def records() -> Iterator[GitRecord]:
        for event in stored.events:
            if not (isinstance(settled := event.data, events.EffectSettled) and settled.is_receipt):
                continue
            effect = stored.state.effects[settled.id]
            if result := operations.result_of(intent := effect.intent, settled):
                yield GitRecord(
                    seq=event.seq,
                    time=event.time,
                    task=event.task,
                    agent=effect.agent,
                    principal=operations.person_of(intent),
                    approval=intent.approval,
                    arguments=intent.arguments,
                    receipt=_receipt(snapshot, _public(result)),
                )

    return page(records(), lambda each: f"{each.seq:010}", limit, cursor)


async def _change(service: Service, caller: Caller, run: str, request: bytes) -> protocol.Request:
    await service.run(caller, run, "control", "own")
    if isinstance(parsed := _parsed(request, is_look=False), protocol.BisectRun):
        caller.require("exec")  # a recipe runs the workspace's files, which the caller can write
        await service.at_site(lambda site: require_sandbox(site, run))
    return parsed


def _parsed(request: bytes, *, is_look: bool) -> protocol.Request:
    parsed = protocol.parse(request.decode(errors="surrogateescape"))
    if (parsed.operation in LOOKS) != is_look:
        way = "changes things, so preview it" if is_look else "only looks, so send it to `look`"
        raise Fault("invalid_request", f"{parsed.operation} {way}.")
    return parsed


@contextmanager
def _typed(service: Service) -> Iterator[None]:
    try:
        with explained():
            yield
    except Fault as fault:
        raise _refusal(_logged(service, fault.result)) from fault


def _logged(service: Service, result: Json) -> Json:
    if result.get("error") == "git_failed":
        service.log(f"git: {result['message']}")
    return _public(result)


def _public(result: Json) -> Json:
    """Git's own words may name a folder or a remote."""
    return result | {"message": GIT_FAILED} if result.get("error") == "git_failed" else result


def _receipt(snapshot: Snapshot, result: Json) -> GitReceipt:
    """A recipe's output may name the folder that it ran in."""
    return GitReceipt.model_validate_json(Veil.of(snapshot).json(orjson.dumps(result)))


def _refusal(result: Json) -> Refusal:
    error = result["error"]
    code = _CODES.get(error, "not_found" if error.startswith("unknown_") else "conflict")
    return Refusal(code, f"{error}: {result['message']}")
