"""Waits until a provider's limits have room for a call."""

import asyncio
from collections.abc import Iterator

from runner.agent.engine import Engine
from runner.models.limits import Need, Release, Report
from runner.run import events
from runner.run.budget import Purse
from runner.run.halts import Stopping


async def admit(purse: Purse, engine: Engine, choices: Iterator[events.ModelRequested]) -> Release:
    """No call is reserved while it waits. The limits and the priority are those in force now."""
    run, name, live = purse.run, engine.target.provider_name, purse.run.catalogs()[-1:]
    if not (limiter := run.holder.limiter):
        return lambda report: None
    limits = next(
        (each.providers[name] for each in live if name in each.providers), engine.target.provider
    ).limits
    if not (limits or limiter.is_paused(name)):
        return lambda report: limiter.pause(name, report.pause) if report.pause else None
    # First, so that no slot is held during the push for an allowance, or taken by a run that cannot pay.
    request = await purse.afford(choices, may_ask=not engine.is_fallback)
    mission = live[0].missions.get(run.state.started.mission) if live else None
    need = Need(name, limits, run.id, mission.priority if mission else 0, request.reserved.tokens)
    taking, stopping = asyncio.create_task(limiter.take(need)), asyncio.create_task(run.stopping.wait())
    try:
        await asyncio.wait([taking, stopping], return_when=asyncio.FIRST_COMPLETED)
        if not taking.done():
            raise Stopping
    except BaseException:
        if not taking.cancel():
            taking.result()(Report())
        raise
    finally:
        stopping.cancel()
    return taking.result()
