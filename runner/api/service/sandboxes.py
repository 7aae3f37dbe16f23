"""The containers on this server's machine. Each goes with its run, and the rest are an admin's."""

import asyncio
from pathlib import Path

from runner.api import sandboxing
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.paging import page
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Right, Snapshot
from runner.api.service.veil import Veil
from runner.core.errors import UsageError
from runner.models.messages import Json
from runner.run.deeds import Deed
from runner.sandbox.containers.records import Record, Records
from runner.shapes.base import Page
from runner.shapes.runs import Order
from runner.shapes.sandboxes import Sandbox, SandboxEvidence

_BACKWARDS = str.maketrans("0123456789", "9876543210")


async def listed(service: Service, caller: Caller, limit: int, cursor: str | None) -> Page[Sandbox]:
    caller.require("read")
    seen = await service.mirror.now()
    records = await asyncio.to_thread(Records(_cache(seen)).all)
    own = [
        Veil.of(seen).shape(sandboxing.described(each))
        for each in records
        if await _may(service, seen, caller, "read", each)
    ]
    return page(own, _newest_first, limit, cursor)


async def one(service: Service, caller: Caller, id: str) -> SandboxEvidence:
    caller.require("read")
    seen, record = await _found(service, caller, id)
    return Veil.of(seen).shape(await asyncio.to_thread(sandboxing.evidence_of, record))


async def order(
    service: Service, caller: Caller, id: str, verb: sandboxing.Verb, given: Order, key: str | None
) -> Sandbox:
    async def do(deed: Deed) -> Json:
        try:
            now = await asyncio.to_thread(sandboxing.find, _cache(seen), id)  # the deed's push took a while
            after = await asyncio.to_thread(sandboxing.order, now, verb, caller.principal, reason)
        except UsageError as error:
            raise Refusal("conflict", error.cause, error.suggestion) from error
        return Veil.of(seen).shape(after).model_dump()

    caller.require("control")
    seen, record = await _found(service, caller, id)
    if not await _may(service, seen, caller, "own", record):
        raise Refusal(
            "forbidden", f"The run of {id} is not yours, and only reading or approving is delegated."
        )
    reason = given.reason and seen.observer.site.redactor.text(given.reason)
    act = Act(service, caller, key, f"{verb} sandbox", [id, given.reason], facts={"sandbox": id})
    return Sandbox.model_validate(await act.outside(do))


async def _found(service: Service, caller: Caller, id: str) -> tuple[Snapshot, Record]:
    seen = await service.mirror.now()
    record = await asyncio.to_thread(Records(_cache(seen)).find, id)
    if not (record and await _may(service, seen, caller, "read", record)):
        raise Refusal("not_found", f"This server has no sandbox {id!r}.", "`GET /v1/sandboxes` lists yours.")
    return seen, record


async def _may(service: Service, seen: Snapshot, caller: Caller, right: Right, record: Record) -> bool:
    if caller.is_admin or not (name := record.created["run"]):
        return caller.is_admin
    run = await service.index.summary(service.mirror, seen, name)
    return bool(run and run.started_at == record.created["run_started_at"] and seen.may(caller, right, run))


def _newest_first(sandbox: Sandbox) -> str:
    return sandbox.created_at.translate(_BACKWARDS) + sandbox.id


def _cache(seen: Snapshot) -> Path:
    return seen.observer.site.cache
