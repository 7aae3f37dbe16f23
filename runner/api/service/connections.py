"""Whether a merged Provider or Agent answers. A caller gives only names, so it cannot aim a request."""

import asyncio
import re
from collections.abc import Callable

from runner.api.checkups.remotes import reach_agent
from runner.api.findings import attempt
from runner.api.probing import Probe
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.models.messages import Json
from runner.run.deeds import Deed
from runner.shapes.specs import ConnectionTest

_PLACE = re.compile(r"\w+://\S+|(?<![\w.])~?/[\w.-]+/\S*")


async def of_provider(
    service: Service, caller: Caller, name: str, model: str | None, key: str | None
) -> ConnectionTest:
    caller.require("operations")
    snapshot = await service.mirror.now()
    if not (provider := snapshot.catalog.providers.get(name)):
        raise Refusal("not_found", f"There is no Provider {name}.")
    named = [each.partition("/")[2] for each in snapshot.catalog.models if each.startswith(f"{name}/")]
    named += provider.prices
    if not named or model not in (None, *named):
        cause = f"No merged spec names {'that' if model else 'a'} model of {name}."
        raise Refusal("conflict", cause, "Name it in an Agent, or in the Provider's `prices`.")
    subject = f"{name}/{model or named[0]}"
    return await _tested(service, caller, key, subject, lambda: _probed(snapshot, subject))


async def of_agent(service: Service, caller: Caller, name: str, key: str | None) -> ConnectionTest:
    caller.require("operations")
    snapshot = await service.mirror.now()
    agent = snapshot.catalog.agents.get(name)
    if not agent or not (agent.a2a or agent.provider in snapshot.catalog.providers):
        raise Refusal("not_found", f"There is no Agent {name} with a model or an address.")

    def test() -> str:
        return reach_agent(snapshot.observer.site, agent.a2a) if agent.a2a else _probed(snapshot, agent.model)

    return await _tested(service, caller, key, f"Agent {name}", test)


def _probed(snapshot: Snapshot, model: str) -> str:
    probe = Probe(model, snapshot.catalog.providers)
    probe.require_secrets("Set it where the server runs.")
    return f"{model} answered in {probe.seconds_to_answer():.1f} s"


async def _tested(
    service: Service, caller: Caller, key: str | None, subject: str, test: Callable[[], str]
) -> ConnectionTest:
    """It spends a few tokens, so it is on record."""

    async def do(deed: Deed) -> Json:
        found = await asyncio.to_thread(attempt, subject, test)
        if found.status != "ok":
            service.log(f"The test of {subject}: {found.detail}")
        detail, advice = (_PLACE.sub("…", each) for each in (found.detail, found.advice))
        return {"ok": found.status == "ok", "subject": subject, "detail": detail, "advice": advice}

    act = Act(service, caller, key, "test connection", subject, facts={"subject": subject})
    return ConnectionTest(**await act.outside(do))
