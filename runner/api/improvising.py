"""Makes a mission out of what was typed after `runner try`."""

from collections.abc import Sequence

from pydantic import ValidationError

from runner.api.defaults import DEFAULT_MODELS, default_model
from runner.core.errors import InvalidSpecs, UsageError
from runner.mission.blueprint import read_blueprint
from runner.mission.brief import Brief
from runner.reconcile.files import WorkTree
from runner.reconcile.site import Site
from runner.spec.catalog import Catalog
from runner.spec.kinds import Agent, Mission
from runner.spec.problems import closest, did_you_mean

NAME = "try"


def improvise(site: Site, goal: str, *, model: str | None, who: str | None, checks: Sequence[str]) -> Brief:
    """`goal` may name a mission instead, and `who` a team or an agent."""
    blueprint = read_blueprint(WorkTree(site.checkout))
    catalog = blueprint.catalog
    if catalog.problems:
        raise InvalidSpecs("\n".join(map(str, catalog.problems)))
    name = goal if goal in catalog.missions else NAME
    if name != goal and " " not in goal and (meant := closest(goal, catalog.missions)):
        raise UsageError(f"There is no mission {goal!r}.", f"Did you mean {meant!r}?")
    try:
        mission = catalog.missions.get(goal) or Mission.model_validate({"goal": goal, "agent": NAME})
        if who or name != goal:
            mission = mission.model_copy(update=_doer(catalog, who, model))
        catalog.missions[name] = mission.model_copy(update={"checks": [*mission.checks, *checks]})
        if model:
            _use(catalog, model)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(
            f"The {fault['loc'][0]} will not do: {fault['msg'].removeprefix('Value error, ')}."
        ) from error
    brief = Brief(name, blueprint, blueprint)
    if mission.budget.usd is not None and not all(map(brief.pricing, brief.agents)):
        raise UsageError(
            f"The mission's budget is in dollars, but {model} has no known price.",
            "Give its Provider `prices`.",
        )
    return brief


def _doer(catalog: Catalog, who: str | None, model: str | None) -> dict[str, str | None]:
    if who in catalog.teams:
        return {"team": who, "agent": None}
    if who and who not in catalog.agents:
        advice = did_you_mean(who, [*catalog.teams, *catalog.agents], "Name one from the specs.")
        raise UsageError(f"There is no team or agent {who!r}.", advice)
    leads = {team.lead for team in catalog.teams.values()}
    builders = [name for name, agent in catalog.agents.items() if agent.mode == "build" and name not in leads]
    if not who and (model or not builders):
        model = model or default_model()
        if model is None:
            raise UsageError(
                "No model is named, and no key is set.",
                f"Set one of {', '.join(DEFAULT_MODELS)}, or use --model.",
            )
        catalog.agents[NAME], who = Agent.model_validate({"model": model}), NAME
    return {"team": None, "agent": who or builders[0]}


def _use(catalog: Catalog, model: str) -> None:
    provider = Agent.model_validate({"model": model}).provider
    if provider not in catalog.providers:
        advice = did_you_mean(provider, catalog.providers, f"Use one of: {', '.join(catalog.providers)}.")
        raise UsageError(f"There is no provider {provider!r}.", advice)
    for name, agent in catalog.agents.items():
        # Options are written for one vendor's model.
        catalog.agents[name] = agent.model_copy(update={"model": model, "options": {}})
