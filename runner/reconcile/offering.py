"""Gives each pending request a branch and a pull request, and takes away those that have served."""

from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import datetime

from runner.core.errors import RunnerError
from runner.forge.base import Forge
from runner.forge.finding import NoToken
from runner.git import history
from runner.git.link import Link, Update
from runner.git.repository import Commit
from runner.reconcile import proposals
from runner.reconcile.decisions import approval_file
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import layout
from runner.run.state import Request
from runner.run.waits import WAITS
from runner.spec.layout import approval_branch, approval_path
from runner.state import records

PREFIX = f"refs/heads/{approval_branch('')}"


def offer(observer: Observer, world: World) -> None:
    """The pull requests that it opens are added to `world.pulls`."""
    origin = observer.site.origin
    offered = {ref.removeprefix(PREFIX): tip for ref, tip in world.tips.items() if ref.startswith(PREFIX)}
    pending = {request.id for run in world.active.values() for request in run.requests}
    # A request that this state does not know of may be newer than it.
    served = [id for id in offered.keys() - pending if world.state.entry(layout.request(id))]
    undecided = [id for id in world.requests if id not in world.decisions and _can_judge(origin, world, id)]
    drafts = {
        id: _draft(world, id) for id in undecided if is_spent(observer.site, world, id, offered.get(id))
    }
    unopened = [id for id in undecided if id not in world.pulls or world.pulls[id].state == "merged"]
    forge = None
    if drafts:
        observer.store.refresh()  # they show what is asked, and no swap of the state guards their push
    observer.store.require_unpurged()
    with suppress(NoToken):
        forge = observer.forge(world) if (served or world.requests) and not world.forge_fault else None
    if forge and served:
        _close(forge, world, served)
    if drafts or served:
        commits = dict(zip(drafts, origin.repository.commit(list(drafts.values())), strict=True))
        updates = {PREFIX + id: Update(offered.get(id), commits.get(id)) for id in [*drafts, *served]}
        try:
            _push(origin, updates)
        finally:
            if drafts:
                _take_back_if_purged(observer, commits)
    if forge:
        _explain_merges(forge, world, drafts)
        for id in unopened:
            pinned = observer.revision(world.requests[id][1].revision).blueprint.catalog
            title, body = proposals.of_request(forge, world, id, pinned)
            world.pulls[id] = forge.open(approval_branch(id), world.branch_name, title, body)


def _take_back_if_purged(observer: Observer, pushed: dict[str, str]) -> None:
    """A purge rewrites the branches that it finds, and may have looked just before these came."""
    observer.store.refresh()
    try:
        observer.store.require_unpurged()
    except RunnerError:
        _push(observer.site.origin, {PREFIX + id: Update(commit, None) for id, commit in pushed.items()})
        raise


def _explain_merges(forge: Forge, world: World, asked_again: Container[str]) -> None:
    """Whoever merged would otherwise believe that it counted."""
    for id, pull in world.pulls.items():
        is_late = id in world.decisions and world.decisions[id].decided.decision == "expired"
        if pull.state == "merged" and (is_late or id in asked_again):
            forge.comment(pull.number, "uncounted", proposals.uncounted(world.holdup(id), is_late=is_late))


def _can_judge(origin: Link, world: World, id: str) -> bool:
    """A file may count for a runner that can ask the forge, or have landed since the specs were read."""
    if id in world.filed and (world.forge_fault or world.catalog.halted):
        return False
    is_merged = id in world.pulls and world.pulls[id].state == "merged"
    return not is_merged or origin.refs(world.branch).tips.get(world.branch) == world.specs.commit


def is_spent(site: Site, world: World, id: str, tip: str | None) -> bool:
    """Whether merging the branch as it is could no longer decide the request."""
    path, pull = approval_path(world.blueprint.root, id), world.pulls.get(id)
    if tip is None or (pull and pull.state == "merged" and pull.head == tip):
        return True
    if not world.specs.entry(path):
        return False
    site.source.fetch({"base": world.specs.commit, "review": tip})
    repository, revision = site.source.repository, world.requests[id][1].revision
    landings = history.landings(repository, revision, world.specs.commit, path)
    is_behind = landings and not history.contains(repository, tip, landings[0].commit)
    return bool(is_behind) or history.contains(repository, world.specs.commit, tip)


def _draft(world: World, id: str) -> Commit:
    (run, request), path = world.requests[id], approval_path(world.blueprint.root, id)
    filed = world.filed.get(id)
    said = filed.said if filed else {"decision": "approved"}
    comments = "".join(f"# {line}\n" for line in _comments(request.type, world.specs.oid(path)))
    # Bare, since people type after quotes and not between them.
    blanks = "".join(f"  {field}: \n" for field in WAITS[request.type].blanks if field not in said)
    files = {path: comments.encode() + approval_file(run.run, request, said) + blanks.encode()}
    return Commit(
        world.specs.commit, files, f"Approve {id}\n", datetime.fromisoformat(request.at or run.started_at)
    )


def _comments(type: str, landed: str | None) -> Iterator[str]:
    yield WAITS[type].advice
    yield "Change nothing above `decision`."
    yield "To refuse, close the pull request, or write `decision: rejected` and a `reason`."
    if landed:
        yield f"This is asked again, since the file {landed[:12]} did not count."


def _close(forge: Forge, world: World, served: list[str]) -> None:
    pulls = {pull.branch: pull for pull in forge.open_pulls()}
    stale = {layout.request(id): pulls[approval_branch(id)] for id in served if approval_branch(id) in pulls}
    for path, content in world.state.read(stale).items():
        forge.close(stale[path], proposals.farewell(records.decode(Request, path, content)))


def _push(origin: Link, updates: dict[str, Update]) -> None:
    if failed := origin.push(updates, atomic=False):
        tips = origin.refs(f"{PREFIX}*").tips
        # Where a branch has moved, another runner was faster.
        for ref in (ref for ref in failed if updates[ref].new and tips.get(ref) == updates[ref].old):
            advice = f"Check that you may push {approval_branch('*')}. `runner approve` works without them."
            raise RunnerError(f"Could not push {ref}: {failed[ref]}", advice)
