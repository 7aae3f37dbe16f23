"""Tokens, for an admin."""

import asyncio

from runner.api import tokens
from runner.api.drafting import render
from runner.api.service import spec_edits
from runner.api.service.acting import Act, accepted
from runner.api.service.callers import Caller
from runner.api.service.paging import page
from runner.api.service.proposing import Files, propose
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.core.errors import NotFound
from runner.run.deeds import Deed
from runner.shapes.authority import CreatedToken, NewToken, Revoking, Token
from runner.shapes.base import Accepted, Page
from runner.shapes.specs import Change
from runner.spec.catalog import Ref
from runner.state.store import Transaction


async def listed(service: Service, caller: Caller, limit: int = 50, cursor: str | None = None) -> Page[Token]:
    caller.require("admin")
    found = await asyncio.to_thread(tokens.listed, (await service.mirror.now()).world)
    return page(found, lambda each: each.name, limit, cursor)


async def create(service: Service, caller: Caller, given: NewToken, key: str | None) -> CreatedToken:
    caller.require("admin")
    secret, ref = tokens.new_secret(), Ref("Token", given.name)

    def edit(snapshot: Snapshot) -> Files:
        if snapshot.catalog.file_of(ref):
            raise Refusal("conflict", f"{ref} exists already.", "Choose another name, or delete that spec.")
        text = render("scaffolds/token.yaml.j2", **tokens.facts_of(given, secret))
        return spec_edits.written(snapshot, spec_edits.documents(text))

    act = Act(service, caller, key, "propose", ["token", given.model_dump()], facts={"specs": [str(ref)]})
    proposed = await propose(act, f"Create {ref}", edit, Change())
    return CreatedToken(**dict(proposed), name=given.name, secret=None if act.is_repeat else secret)


async def revoke(service: Service, caller: Caller, name: str, given: Revoking, key: str | None) -> Accepted:
    def make(snapshot: Snapshot, deed: Deed) -> Transaction:
        try:
            return tokens.revoking(snapshot.world, name, caller.principal, given.reason)
        except NotFound as error:
            raise Refusal("not_found", error.cause, "`GET /v1/tokens` lists them.") from error

    caller.require("admin")
    await service.mirror.afresh()  # the name may have been given to another secret a moment ago
    act = Act(service, caller, key, "revoke token", [name, given.reason], facts={"token": name})
    deed = await act.in_transaction(make)
    await service.mirror.afresh()  # from this reply on, this server knows
    return accepted(deed)
