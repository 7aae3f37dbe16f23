"""What a pass would do, for a person at a terminal or on a pull request."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from runner.api import looking, standing
from runner.api.comparing import changed_guards, changed_texts, reach
from runner.core.errors import RunnerError
from runner.mission.blueprint import read_blueprint
from runner.mission.brief import intent_of
from runner.reconcile.files import WorkTree
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.spec.catalog import Catalog
from runner.spec.kinds import Mission, Settings
from runner.spec.problems import Problem
from runner.state.branch import PATTERNS

if TYPE_CHECKING:
    from runner.api.forecasting import Foresight

MARKER = "runner-plan"


@dataclass(frozen=True)
class Preview:
    actions: list[Action]
    problems: list[Problem]
    in_force: Settings
    guards: list[str]  # changes to them
    reach: dict[str, str]  # by mission that starts
    notice: str = ""
    coming: dict[str, list[str]] = field(default_factory=dict)  # the next slots, by Schedule
    held_back: list[str] = field(default_factory=list)
    foresight: "Foresight | None" = None


def with_state(
    site: Site,
    in_force: World,
    *,
    merged: bool,
    forecast: bool | None = False,
    note: Callable[[str], None] = lambda text: None,
) -> Preview:
    """If `forecast` is None, the Settings decide."""
    world = in_force if merged else looking.with_work_tree(site, in_force)
    actions, notice = looking.preview(site, world), ""
    if not merged and actions != looking.preview(site, in_force):
        notice = "This is for the work tree, whose specs differ from the spec branch's; see --merged."
    texts = (
        () if merged else changed_texts(site.checkout, in_force.specs, in_force.blueprint, world.blueprint)
    )
    preview = _preview(actions, world.problems, in_force.catalog, world.catalog, texts, notice)
    preview = replace(preview, coming=standing.coming(world), held_back=[*standing.stuck(world)])
    is_wanted = world.catalog.settings.forecasts if forecast is None else forecast
    return _with_foresight(site, preview, in_force, world, note) if is_wanted else preview


def without_state(site: Site) -> Preview:
    """For a job with no right to read a `stateRemote`. It cannot know runs, so it names missions."""
    observer, refs = Observer(site), site.origin.refs(*PATTERNS)
    revision = observer.revision(refs.tips[observer.spec_branch(refs)], "specs")
    blueprint = read_blueprint(WorkTree(site.checkout))
    before, after = revision.blueprint.catalog, blueprint.catalog
    # A broken file is not a deletion, and only the state remembers what it defined.
    names = [] if after.problems else sorted({*before.missions, *after.missions})
    changes = (_change(name, before.missions.get(name), after.missions.get(name)) for name in names)
    texts = changed_texts(site.checkout, revision.specs, revision.blueprint, blueprint)
    return _preview([change for change in changes if change], after.problems, before, after, texts)


def comment(site: Site, preview: Preview, number: int, markdown: str) -> str | None:
    """Gives the reason if it fails, as it must with a fork's read-only token."""
    from runner.forge import finding

    try:
        # Never the work tree's Settings, with which a pull request could send the token elsewhere.
        forge = finding.find(site.origin, preview.in_force, site.redactor)
        if forge is None:
            return "origin is on no known forge."
        forge.comment(number, MARKER, site.redactor.text(markdown))
    except RunnerError as error:
        return error.cause
    return None


def _with_foresight(
    site: Site, preview: Preview, in_force: World, world: World, note: Callable[[str], None]
) -> Preview:
    spending = [action for action in preview.actions if action.verb in ("start", "resume", "reopen")]
    if not (spending or preview.coming or world.catalog.documents != in_force.catalog.documents):
        return preview
    from runner.api.forecasting import foresee
    from runner.reconcile.past import Past

    try:
        with Past(site, world=in_force, notice=lambda text: note(f"For the forecast: {text}")) as past:
            return replace(preview, foresight=foresee(past, world, spending))
    except RunnerError as error:
        # The plan itself needs no history, and stands without it.
        note(f"There is no forecast. {error.cause} {error.suggestion}".strip())
        return preview


def _preview(
    actions: list[Action],
    problems: list[Problem],
    before: Catalog,
    after: Catalog,
    texts: Iterable[str],
    notice: str = "",
) -> Preview:
    starts = {action.mission: reach(after, action.mission) for action in actions if action.verb == "start"}
    return Preview(
        actions, problems, before.settings, [*changed_guards(before, after), *texts], starts, notice
    )


def _change(name: str, old: Mission | None, new: Mission | None) -> Action | None:
    if new is None:
        return Action("cancel", name, name, "the mission was deleted, if its run is unfinished")
    if new.start == "onDemand":
        return None
    if new.cancel:
        return (
            Action("cancel", name, name, "the mission has `cancel: true`") if old and not old.cancel else None
        )
    if new.suspend:
        is_news = old and not old.suspend
        return Action("suspend", name, name, "the mission has `suspend: true`") if is_news else None
    if old is None:
        return Action("start", name, name, "the mission is new")
    was, now = intent_of(old), intent_of(new)
    if changed := [field for field in now | was if was.get(field) != now.get(field)]:
        return Action("start", name, name, f"{' and '.join(changed)} changed")
    return Action("resume", name, name, "it is no longer held back") if old.suspend or old.cancel else None
