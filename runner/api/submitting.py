"""Starts runs without a merge. What they may do was merged already."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner.api.controlling import MAX_RACES, require_text
from runner.api.starting import Started, committed, is_held_back, require_valid
from runner.core.errors import RunnerError, UsageError
from runner.core.ids import digest, nonce, slug
from runner.mission.brief import start_of
from runner.mission.opening import MAX_MATERIAL_BYTES, material
from runner.models.messages import Json
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import checkpoint, events, layout, queueing, segments
from runner.run.journal import redacted
from runner.run.state import RunState
from runner.run.summary import read_summaries
from runner.spec import inputs
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Mission
from runner.spec.kinds.mission import MAX_MATERIALS, MAX_MESSAGE_CHARS
from runner.spec.problems import did_you_mean
from runner.state.store import Transaction
from runner.workspace.ignore import is_unstorable

MAX_KEY_CHARS = 200
TOO_MANY = UsageError(f"A run has at most {MAX_MATERIALS} materials.", "Put several into one file.")

Materials = list[tuple[events.MaterialAdded, bytes]]


def submit(
    site: Site, name: str, given: Mapping[str, str], key: str | None, files: Sequence[Path]
) -> list[Started]:
    """One run, or with `forEach`, one for each item."""
    key = nonce()[:12] if key is None else key
    if not key.strip() or not key.isprintable() or len(key) > MAX_KEY_CHARS:
        raise UsageError(f"A key is one line of 1 to {MAX_KEY_CHARS} characters.", "Give another --key.")
    observer, materials = Observer(site), _read(site, files)
    for _ in range(MAX_RACES):
        world = observer.observe()
        starts = {
            f"{each}-{slug(key, each)}": _start(site, world, each, given, key)
            for each in members(world.catalog, name)
        }
        earlier = read_summaries(world.state, starts)
        for run, summary in earlier.items():
            _check_same(
                world.catalog.missions[starts[run].mission],
                segments.load(world.state, summary).state,
                starts[run],
                materials,
            )
        new = {run: start for run, start in starts.items() if run not in earlier}
        for start in new.values():
            check_startable(
                start.mission, world.catalog.missions[start.mission], [each.name for each in files]
            )
        if not new or committed(observer, transaction_of(site, new, materials)):
            return [Started(run, run in new) for run in starts]
    raise RunnerError("Other runners keep changing the state.", "Try again.")


def typed_inputs(mission: Mission, given: Mapping[str, str]) -> Json:
    """From what was typed on a command line."""
    schema = mission.input_schema or {}
    require_text("--input", "".join([*given, *given.values()]))
    if sum(map(len, given.values())) > MAX_MESSAGE_CHARS:
        raise UsageError(
            f"The inputs are over {MAX_MESSAGE_CHARS:,} characters.", "Give a file with --material."
        )
    values = {name: inputs.typed(text, inputs.schema_of(schema, name)) for name, text in given.items()}
    for _, cause, suggestion in inputs.faults(schema, mission.inputs | values):
        raise UsageError(f"--input: {cause}.", suggestion)
    return values


def members(catalog: Catalog, name: str) -> list[str]:
    require_valid(catalog, catalog.problem_of(name) or catalog.stalled.get(Ref("Mission", name)))
    if found := catalog.members(name):
        return found
    advice = did_you_mean(name, catalog.missions, "Only a merged mission can be submitted.")
    raise UsageError(f"There is no mission {name!r}.", advice)


def materials_of(site: Site, files: Sequence[tuple[str, bytes]]) -> Materials:
    """Of names with their contents."""
    names = [name for name, _ in files]
    if len(names) > MAX_MATERIALS:
        raise TOO_MANY
    is_plain = (
        each.isprintable() and "/" not in each and each.strip(".") and not is_unstorable(each)
        for each in names
    )
    if len(set(names)) < len(names) or not all(is_plain):
        raise UsageError("Each material needs a plain name of its own.", "Rename the files.")
    for name in (name for name, content in files if len(content) > MAX_MATERIAL_BYTES):
        raise UsageError(f"{name} is over {MAX_MATERIAL_BYTES >> 20} MB.", "Split it.")
    return [(material(site.origin.repository, name, content), content) for name, content in files]


def _read(site: Site, files: Sequence[Path]) -> Materials:
    if len(files) > MAX_MATERIALS:
        raise TOO_MANY
    named = []
    for file in files:
        # A pipe has no size to ask for.
        with file.open("rb") as stream:
            named.append((file.name, stream.read(MAX_MATERIAL_BYTES + 1)))
    return materials_of(site, named)


def _start(site: Site, world: World, name: str, given: Mapping[str, str], key: str) -> events.RunStarted:
    """As it would be stored, so that it can be compared with one that was."""
    if not world.catalog.missions[name].goal:
        raise UsageError(f"{name} takes its goal from a caller of the gateway.", "Submit a written mission.")
    start, values = (
        start_of(world.catalog, name, world.specs.commit),
        typed_inputs(world.catalog.missions[name], given),
    )
    return redacted(replace(start, key=key, principal=site.user, inputs=values), site.redactor)[0]


def check_startable(name: str, mission: Mission, materials: Sequence[str]) -> None:
    if is_held_back(mission):
        raise UsageError(f"The mission {name} has `suspend` or `cancel`.", "Remove that, and merge it.")
    if mission.forge and mission.forge.needs_event:
        cause = (
            f"The mission {name} acts on the issue or pull request of an event, and a submission has none."
        )
        raise UsageError(cause, "Let its Trigger start it.")
    if len({*materials, *(Path(each).name for each in mission.materials)}) > MAX_MATERIALS:
        raise TOO_MANY


def _check_same(mission: Mission, earlier: RunState, start: events.RunStarted, materials: Materials) -> None:
    sent = {each.name: each.digest for each in earlier.ground.materials.values() if not each.path}
    then, now = (
        inputs.completed(mission.input_schema, mission.inputs | each.inputs)
        for each in (earlier.started, start)
    )
    changed = [name for name in then | now if digest(then.get(name)) != digest(now.get(name))]
    parts = {
        "another key": (earlier.started.key, start.key),
        f"other inputs ({', '.join(changed)})": (then, now),
        "other materials": (sent, {each.name: each.digest for each, _ in materials}),
    }
    if other := [name for name, (then, now) in parts.items() if digest(then) != digest(now)]:
        raise UsageError(
            f"Conflict: the key {start.key!r} stands for {earlier.id}, which has {' and '.join(other)}.",
            "Give the same ones to get that run, or another --key to start a new one.",
        )


def transaction_of(site: Site, starts: dict[str, events.RunStarted], materials: Materials) -> Transaction:
    files = {layout.submitted(start.mission): f"{run}\n".encode() for run, start in starts.items()}
    for run, start in starts.items():
        files |= queueing.files_of(run, [start, *(each for each, _ in materials)], site.redactor)
    contents = {checkpoint.path_of(each.entry): content for each, content in materials}
    attachments: checkpoint.Attachments = {layout.checkpoint(run): contents for run in starts if contents}
    return Transaction(
        f"Submit {', '.join(starts)}", dict.fromkeys(map(layout.summary, starts)), files, attachments
    )
