"""What the votes that people gave through a gateway or a channel come to."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from runner.reconcile.decisions import OWN_FIELDS, meaning_of
from runner.reconcile.quorum import backing
from runner.reconcile.world import World
from runner.run import ballots, deeds, layout
from runner.run.deeds import Deed
from runner.run.events import Decided, Requested
from runner.run.revocations import why_void
from runner.spec.catalog import Catalog


def standing(world: World, request: Requested, ends: str | None) -> list[Deed]:
    """The gateway's clock shows, under its signature, whether one came in time."""
    votes = world.votes.get(request.id, ())
    return [each for each in votes if not (_why_void(world, each) or (ends and ends <= each.at))]


def counted(
    world: World, request: Requested, votes: list[Deed], catalogs: Callable[[], list[Catalog]]
) -> Decided | str:
    """The decision, or why the votes are none. As everywhere, to reject takes no quorum."""
    said = [ballots.decided_by(each) for each in votes]
    if rejection := next((each for each in said if each.decision == "rejected"), None):
        return rejection
    holdups = list(_void(world, request))
    for decided in said:
        alike = saying(votes, meaning_of(decided))
        if alike[0].id != decided.evidence:
            continue
        approvers, lacks = backing(world.requests[request.id][0], request, catalogs(), lambda _: set(), alike)
        lacks = "a Policy or Settings is broken" if world.catalog.halted else lacks
        names = ", ".join(each.principal for each in alike)
        if not lacks:
            evidence = " ".join(each.id for each in alike)
            return replace(decided, principal=names, approvers=approvers, evidence=evidence)
        added = "".join(f" with `{field}`" for field in OWN_FIELDS if getattr(decided, field) is not None)
        how = "by a reply" if all(each.via for each in alike) else "through the gateway"
        holdups.append(f"{names} approved it{added} {how}, but {lacks}.")
    return " ".join(holdups)


def saying(votes: list[Deed], meaning: Decided) -> list[Deed]:
    return [each for each in votes if meaning_of(ballots.decided_by(each)) == meaning]


def lapse(world: World, decided: Decided) -> str | None:
    """Why a vote behind a journalled decision no longer stands."""
    paths = [deeds.path_in(layout.run_of_request(decided.id), each) for each in ballots.cited(decided)]
    voids = ((each, _why_void(world, each)) for each in deeds.read(world.state, paths).values())
    return next((_spelled(vote, why) for vote, why in voids if why), None)


def _void(world: World, request: Requested) -> Iterator[str]:
    for vote in world.votes.get(request.id, ()):
        if why := _why_void(world, vote):
            yield _spelled(vote, why)


def _why_void(world: World, vote: Deed) -> str | None:
    return why_void(vote, "approve", world.catalog, world.state)


def _spelled(vote: Deed, why: str) -> str:
    return f"The vote of {vote.principal} does not count, since {why}."
