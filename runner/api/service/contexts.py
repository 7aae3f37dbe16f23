"""Runs that a caller has started as one conversation."""

import asyncio

from runner.api.service.callers import Caller
from runner.api.service.service import Service
from runner.run.summary import Summary
from runner.spec.kinds.token import CONTEXT


def context_of(run: str, labels: dict[str, str]) -> str:
    return labels.get(CONTEXT, run)


async def runs_in(service: Service, caller: Caller, context: str | None) -> list[Summary]:
    """Those that the caller may read, oldest first. Without a context, of all."""
    caller.require("read")
    listing = await service.index.now(service.mirror)
    return await asyncio.to_thread(
        lambda: [
            run
            for run in listing.oldest_first
            if context in (None, context_of(run.run, run.labels))
            and listing.snapshot.may(caller, "read", run)
        ]
    )
