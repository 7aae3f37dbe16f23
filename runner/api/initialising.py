"""Setting up a repository: the state branch, and a first team where there are no specs."""

from dataclasses import dataclass
from pathlib import Path

from runner.api.defaults import FALLBACK_MODEL, agent_on, default_model
from runner.api.drafting import Drafts, has_specs
from runner.core.errors import InvalidSpecs, RunnerError
from runner.core.text import plural
from runner.reconcile.site import Site
from runner.state import branch


@dataclass(frozen=True)
class SetUp:
    state_remote: str
    is_new: bool  # the state branch
    written: list[Path]
    notices: list[str]


def init(site: Site, model: str | None = None) -> SetUp:
    drafts, notices = Drafts(site.checkout), []
    catalog = drafts.catalog
    if catalog.halted:
        problems = "\n".join(map(str, catalog.problems))
        raise InvalidSpecs(problems, "Correct that first, since Settings says where the state belongs.")
    # `--model` may name a Provider that was written for it.
    wants_agents = model and not (catalog.agents or catalog.teams or catalog.problems)
    if wants_agents or not has_specs(catalog):
        if not (model := model or default_model()):
            notices.append(f"No key is set. The agents use {FALLBACK_MODEL}: set its key, or change `model`.")
        _draft_starter(drafts, agent_on(model or FALLBACK_MODEL, catalog.providers).model)
    elif model:
        notices.append("--model is not used, since there are specs already.")
    if catalog.problems:
        notices.append(f"The specs have {plural(len(catalog.problems), 'problem')}; see `runner validate`.")
    link = site.state_link(catalog.settings)
    if link is site.origin and site.checkout.remotes and not site.checkout.has_remote:
        other = site.checkout.remotes[0]
        raise RunnerError(
            f"There is a remote {other!r} but no 'origin'. A new state here could run its missions again.",
            f"Run `git remote rename {other} origin`.",
        )
    if link is site.origin and not link.remote.is_local and not link.refs("refs/heads/*").tips:
        raise RunnerError(
            f"{link.remote.url} has no branch yet, and a forge would make runner/state its default.",
            "Push your own branch first, with `git push -u origin HEAD`.",
        )
    is_new, written = branch.create(link), drafts.write()
    return SetUp(link.remote.url, is_new, written, notices + drafts.warnings())


def _draft_starter(drafts: Drafts, model: str) -> None:
    drafts.add("specs/agents.yaml", "starter", model=model)
    drafts.add("teams/dev.yaml", "team", name="dev", lead="planner", workers=["coder"], reviewer="critic")
