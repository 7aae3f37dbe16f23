"""A run's artifacts and materials."""

from collections.abc import Iterator
from dataclasses import dataclass

from runner.api.looking import find_run, history
from runner.core import clock
from runner.core.errors import Damaged, Gone, NotFound, UsageError
from runner.core.ids import content_digest
from runner.git import lfs
from runner.git.tree import Tree
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import checkpoint, layout
from runner.run.state import RunState
from runner.spec.problems import did_you_mean


@dataclass(frozen=True)
class Kept:
    kind: str
    path: str
    digest: str | None
    expires_at: str | None
    is_expired: bool


def listed(site: Site, world: World, name: str) -> list[Kept]:
    return list(_kept(history(site, world, find_run(world, name)).state))


def content(site: Site, name: str, path: str) -> bytes:
    observer = Observer(site)
    return content_in(observer, observer.observe(), name, path)


def content_in(observer: Observer, world: World, name: str, path: str) -> bytes:
    state = history(observer.site, world, find_run(world, name)).state
    kept = {each.path: each for each in _kept(state)}
    if path not in kept:
        advice = did_you_mean(path, kept, f"`runner artifacts {state.id}` lists them.")
        raise NotFound(f"{state.id} has no artifact or material {path!r}.", advice)
    if kept[path].is_expired:
        raise Gone(f"{path} expired at {kept[path].expires_at}.", "The mission's `keepFiles` says how long.")
    found = next(
        (
            data
            for tree, at in _places(observer, world, state, path)
            if tree
            for data in tree.read([at]).values()
        ),
        None,
    )
    material = state.ground.materials.get(path)
    if material and found and found.startswith(lfs.POINTER) and len(found) != material.size:
        where = f"{material.path} at {state.started.revision[:12]}"
        raise UsageError(f"{path} is in Git LFS.", f"Get it from your checkout: it is {where}.")
    if found is None or kept[path].digest not in (None, content_digest(found)):
        raise Damaged(
            f"{path} is missing, or is not what {state.id} recorded.", "Check the state with `runner verify`."
        )
    return found


def _kept(state: RunState) -> Iterator[Kept]:
    ends = state.finished.expires_at if state.finished else None
    is_over = bool(ends and ends < clock.later(0))
    if delivered := state.delivered:
        yield from (
            Kept("artifact", path, delivered.digests.get(path), ends, is_over) for path in delivered.artifacts
        )
    for path, material in state.ground.materials.items():
        yield Kept("material", path, material.digest, *((None, False) if material.path else (ends, is_over)))


def _places(
    observer: Observer, world: World, state: RunState, path: str
) -> Iterator[tuple[Tree | None, str]]:
    material, store = state.ground.materials.get(path), observer.store
    if material and material.path:
        yield observer.revision(state.started.revision).specs, material.path
    if not material and state.delivered and path not in state.delivered.large:
        yield world.state, layout.artifact(state.id, path)
    ref, folder = checkpoint.place_of(state)
    entry = material.entry if material else state.delivered.artifacts[path] if state.delivered else ""
    yield store.attachment(ref), folder + checkpoint.path_of(entry)
    yield store.attachment(layout.LARGE), layout.artifact(state.id, path)
