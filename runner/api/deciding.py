"""Listing and deciding requests. A decision is one file that lands on the spec branch."""

from dataclasses import dataclass
from typing import Literal

from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.git.link import Update
from runner.git.repository import Commit
from runner.models.messages import Json
from runner.reconcile.decisions import BRANCHES, approval_file
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run.events import Requested
from runner.spec.layout import approval_path
from runner.spec.problems import did_you_mean

MAX_RACES = 5


@dataclass(frozen=True)
class Pending:
    id: str
    run: str
    type: str
    subject: Json
    branch: str
    # Of the run so far:
    tokens: int
    cost_usd: float | None


def pending(world: World) -> list[Pending]:
    return [
        Pending(
            request.id,
            run.run,
            request.type,
            request.subject,
            BRANCHES + request.id,
            run.input_tokens + run.output_tokens,
            run.cost_usd,
        )
        for run in world.active.values()
        for request in run.requests
        if request.id not in world.decisions
    ]


def decide(
    site: Site,
    id: str,
    decision: Literal["approved", "rejected"],
    *,
    answer: str | None = None,
    reason: str | None = None,
) -> str:
    """Gives the branch that the decision landed on."""
    observer = Observer(site)
    world = observer.observe()
    fields = {
        key: value
        for key, value in {"decision": decision, "answer": answer, "reason": reason}.items()
        if value
    }
    message = f"{'Answer' if answer else 'Approve' if decision == 'approved' else 'Reject'} {id}\n"
    for _ in range(MAX_RACES):
        run, request = _find(world, id)
        if answer is not None and request.type != "question":
            raise UsageError(
                f"{id} is not a question.", f"Use `runner approve {id}` or `runner reject {id}`."
            )
        path, content = approval_path(world.blueprint.root, id), approval_file(run, request, fields)
        refusal = _land(site, world, path, content, message)
        tried, world = world, observer.observe() if refusal else world
        if not refusal or world.specs.oid(path) == site.origin.repository.blob_id(content):
            return world.branch.removeprefix("refs/heads/")
        if world.specs.commit == tried.specs.commit:
            break
    raise RunnerError(
        f"Could not push to {world.branch}: {refusal}",
        f"If it is protected, open a pull request from {BRANCHES}{id}; its file says how to decide.",
    )


def _find(world: World, id: str) -> tuple[str, Requested]:
    if id in world.decisions:
        decided = world.decisions[id].approval.decision
        raise UsageError(f"{id} is {decided} already.", "`runner reconcile` acts on that.")
    for run in world.active.values():
        for request in run.requests:
            if request.id == id:
                return run.run, request
    waiting = [each.id for each in pending(world)]
    # An id stands for what the person saw, so a run's name is not taken for its request.
    begun = [each for each in waiting if each.startswith(id)]
    advice = did_you_mean(begun[0] if begun else id, waiting, "`runner approvals` lists those that are.")
    raise UsageError(f"No request {id!r} is pending.", advice)


def _land(site: Site, world: World, path: str, content: bytes, message: str) -> str | None:
    """Gives the reason if the remote did not take it."""
    checkout = site.checkout
    if not checkout.has_remote and checkout.branch == world.branch:
        checkout.commit_file(path, content, message)
        return None
    parent = world.specs.commit
    [commit] = site.origin.repository.commit(
        [Commit(parent, {path: content}, message, clock.now(), checkout.author)]
    )
    return site.origin.push({world.branch: Update(parent, commit)}, atomic=False).get(world.branch)
