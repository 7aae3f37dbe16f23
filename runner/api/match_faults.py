"""Finds a Policy's `match` that misses its aim. No pass does, since a new label must not halt all work."""

from collections.abc import Iterator

from runner.mission.brief import start_of
from runner.run.matching import allows, covers_run
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Workspace
from runner.spec.kinds.git import GIT
from runner.spec.kinds.policy import CallMatch, RunMatch, SlotMatch
from runner.spec.problems import Problem, closest, did_you_mean, quoted


def check(catalog: Catalog) -> None:
    for name, policy in catalog.policies.items():
        document = catalog.documents[Ref("Policy", name)]
        for at, match in policy.matches() if document.ref not in catalog.stalled else ():
            for fault in [*_slips(catalog, match), *_unknown_recipes(catalog, match)] or _idle(
                catalog, match
            ):
                catalog.refuse(document.ref, Problem(document.file, document.line_of("spec", *at), *fault))


def _slips(catalog: Catalog, match: RunMatch) -> Iterator[tuple[str, str]]:
    """A label may wait for its first mission, so only one that is nearly another is a fault."""
    for key, patterns in match.labels.items():
        labels = [each.labels for each in catalog.documents.values()]
        values = {each[key] for each in labels if key in each}
        keys = {name for each in labels for name in each}
        for word, known in [(key, keys), *((each, values) for each in patterns if "*" not in each)]:
            if word not in known and (near := closest(word, known - {*match.labels, *patterns})):
                advice = "Correct one of the two." + (
                    "" if word == key else f" If both are meant, write {word}*."
                )
                yield f"no label has {quoted(word)}, and one has {quoted(near)}", advice


def _unknown_recipes(catalog: Catalog, match: RunMatch) -> Iterator[tuple[str, str]]:
    names = match.arguments.get("recipe") if isinstance(match, CallMatch) and match.tool == [GIT] else None
    if not names or any(ref.kind != "Policy" for ref in catalog.stalled):
        return
    from runner.versioning.judging import RECIPES

    workspaces = [each.spec for each in catalog.documents.values() if isinstance(each.spec, Workspace)]
    workspaces += (each.workspace for each in catalog.missions.values())
    known = {*RECIPES, *(name for each in workspaces for name in each.git.recipes)}
    for name in (each for each in names if "*" not in each and each not in known):
        advice = did_you_mean(name, known, f"Add it to `git.recipes`. If it is yet to come, write {name}*.")
        yield f"no workspace has a recipe {quoted(name)}", advice


def _idle(catalog: Catalog, match: RunMatch) -> Iterator[tuple[str, str]]:
    if not isinstance(match, SlotMatch) or not match.model_fields_set or catalog.stalled:
        return
    if not any(
        allows(match.schedule, name) and covers_run(match, start_of(catalog, each, "", Ref("Schedule", name)))
        for name, schedule in catalog.schedules.items()
        for each in catalog.started_by(name, schedule)
    ):
        yield "it matches no Schedule, and so gates nothing", "Correct it, or remove the gate."
