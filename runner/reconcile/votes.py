"""Decisions that callers gave through a gateway. Each is a signed deed, beside the request that it is on."""

from runner.core.ids import slug
from runner.reconcile.decisions import Filed
from runner.reconcile.quorum import quorums, unmet
from runner.reconcile.world import World
from runner.run import layout, requests
from runner.run.deeds import Deed
from runner.run.events import Decided, Requested
from runner.run.summary import Summary
from runner.spec.kinds import Approval

ACT, SOURCE = "decide", "gateway"


def path_of(request: str, principal: str) -> str:
    """A person's later vote takes the place of the earlier."""
    return f"{_folder(request)}/{slug(principal.lower())}.json"


def counted(world: World, run: Summary, request: Requested) -> Decided | str | None:
    """The decision, or why the votes so far are none."""
    keys, state = world.catalog.settings.gateway.public_keys, world.state
    stored = map(Deed.decode, state.read(state.walk(_folder(request.id))).values() if keys else ())
    votes = [
        vote
        for vote in stored
        if vote and vote.act == ACT and vote.facts.get("digest") == request.digest and vote.is_signed_by(keys)
    ]
    lack = None
    for vote in sorted(votes, key=lambda each: each.at):
        approval = Approval.model_validate(requests.shown(run.run, request) | vote.facts["said"])
        decided = Filed(request, approval, [""], None).decided("")
        decided.source, decided.principal, decided.evidence = SOURCE, vote.principal, vote.id
        decided.approvers = [vote.principal] if vote.token else []
        lack = next(unmet(quorums(world.catalog, run, request), decided.approvers), None)
        if decided.decision == "rejected" or not lack:
            return decided
    return lack and f"It needs {lack}."


def _folder(request: str) -> str:
    return layout.request(request).removesuffix(".yaml")
