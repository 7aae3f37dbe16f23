"""Which pending requests are decided: by a file or votes that count, by a closed pull request, or by time."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import takewhile

from runner.core import clock
from runner.forge.base import Forge, ForgeError, Pull
from runner.forge.finding import NoToken
from runner.git import history
from runner.git.link import Link
from runner.git.tree import Tree
from runner.reconcile import votes
from runner.reconcile.decisions import Decision, Filed, read_filed
from runner.reconcile.quorum import Witnesses, policies_at, policies_since, proof, quorums, unmet
from runner.reconcile.world import World
from runner.run import ballots
from runner.run.deeds import Deed
from runner.run.events import Decided, Requested
from runner.run.matching import approvers_of, expiry
from runner.run.state import Request, RunState
from runner.run.summary import Summary
from runner.spec.catalog import Catalog
from runner.spec.layout import approval_branch


def judged(world: World, source: Callable[[], Link], forge: Callable[[], Forge | None]) -> World:
    """With a forge that cannot be asked, only what needs no forge is decided."""
    if not world.requests:
        return world
    try:
        return _Judge(world, source, forge()).ruling()
    except (ForgeError, NoToken) as error:
        return _Judge(replace(world, forge_fault=error), source, None).ruling()


def presumed(world: World) -> World:
    """For looking offline, where nothing can be proven: the files that need no proof, and the votes."""
    decisions = {
        id: Decision(filed.request, filed.decided(world.specs.commit))
        for id, filed in world.filed.items()
        if not quorums(world.catalog, *world.requests[id])
    }
    holdups = {}
    for id in world.votes.keys() - decisions.keys():
        run, request = world.requests[id]
        standing = votes.standing(world, request, end_of(world, run, request))
        if isinstance(voted := votes.counted(world, request, standing, lambda: [world.catalog]), Decided):
            decisions[id] = Decision(request, voted)
        else:
            holdups[id] = voted
    return replace(world, decisions=decisions, holdups=holdups)


def end_of(world: World, run: Summary, request: Requested) -> str | None:
    """When it expires. A Policy that came later may have brought that forward."""
    return min(filter(None, [request.expires_at, expiry([world.catalog], run, request)]), default=None)


def objection(world: World, state: RunState, request: Request) -> str | None:
    """Why an approval that was journalled, and is about to be used, no longer stands."""
    filed = read_filed(world.specs, world.blueprint.root, state.id, request.asked)
    is_filed = isinstance(filed, Filed) and filed.approval.decision == "approved"
    if not (request.decided and (is_filed or request.decided.source in ballots.SOURCES)):
        return "Its file was taken back."
    lacks = unmet(quorums(world.catalog, state.started, request.asked), request.decided.approvers)
    return next((f"A Policy now asks for {each}." for each in lacks), votes.lapse(world, request.decided))


class _Judge:
    def __init__(self, world: World, source: Callable[[], Link], forge: Forge | None) -> None:
        self._world, self._source, self._forge = world, source, forge
        self._holdups: dict[str, str] = {}
        self._catalogs = cache(self._catalogs_since)

    def ruling(self) -> World:
        world, pulls, decisions = self._world, self._pulls(), {}
        for id, (run, request) in world.requests.items():
            if decided := self._decided(run, request, pulls.get(id)):
                if request.type == "question" and not decided.answer:
                    self._hear(decided, run, request, pulls.get(id))
                decisions[id] = Decision(request, decided)
        return replace(world, decisions=decisions, holdups=self._holdups, pulls=pulls)

    def _hear(self, decided: Decided, run: Summary, request: Requested, pull: Pull | None) -> None:
        """What a person wrote beside an empty answer is one in all but name, and needs the same right."""
        rules, who = quorums(self._world.catalog, run, request), decided.principal
        if (
            self._forge
            and pull
            and pull.state == "merged"
            and decided.source == "file"
            and not decided.reason
        ):
            closing = self._forge.closing(pull)
            who, decided.reason = closing.by, closing.comment
            if decided.decision == "approved" and not (rules or "schema" in request.subject):
                decided.answer, decided.reason = decided.reason, None
        if any(rule.from_ and (who or "").lower() not in map(str.lower, rule.from_) for rule in rules):
            decided.reason = None

    def _pulls(self) -> dict[str, Pull]:
        if not (forge := self._forge):
            return {}
        base, open = self._world.branch_name, {pull.branch: pull for pull in forge.open_pulls()}
        branches = {id: approval_branch(id) for id in self._world.requests}
        found = {id: open.get(branch) or forge.latest_pull(branch, base) for id, branch in branches.items()}
        return {id: pull for id, pull in found.items() if pull and forge.is_insiders(pull)}

    def _decided(self, run: Summary, request: Requested, pull: Pull | None) -> Decided | None:
        world, filed = self._world, self._world.filed.get(request.id)
        ends = end_of(world, run, request)
        has_ended = ends if ends and ends <= clock.later(0) else None
        standing = votes.standing(world, request, ends)
        voted = votes.counted(world, request, standing, lambda: self._catalogs(request.revision))
        if isinstance(voted, Decided) and voted.decision == "rejected":
            return voted
        counted = self._counted(run, filed, has_ended, votes.saying(standing, filed.meaning)) if filed else ""
        for decided in (each for each in (counted, voted) if isinstance(each, Decided)):
            return decided
        if counted or voted:
            self._holdups[request.id] = (
                f"{counted and f'Its file has landed, but {counted}.'} {voted}".strip()
            )
        if self._forge and pull and pull.state == "closed":
            closing = self._forge.closing(pull)
            return Decided(request.id, "rejected", closing.by, "forge", pull.url, reason=closing.comment)
        # It may have been merged in time, where this runner cannot see that.
        is_unseen = pull and pull.state == "merged" and not (filed or request.id in world.refusals)
        if has_ended and not (is_unseen or (filed and world.forge_fault)):
            return Decided(request.id, "expired", source="clock", evidence=ends)
        return None

    def _catalogs_since(self, revision: str) -> list[Catalog]:
        world, tip = self._world, self._world.specs.commit
        if revision == tip:
            return [world.catalog]
        return [world.catalog, *policies_since(self._source(), revision, tip, with_tokens=bool(world.votes))]

    def _counted(self, run: Summary, filed: Filed, ended: str | None, alike: list[Deed]) -> Decided | str:
        """The decision, or why the file is none."""
        world, request, source = self._world, filed.request, self._source()
        tip, root = world.specs.commit, world.blueprint.root
        source.fetch({"base": tip})
        landings = history.landings(source.repository, request.revision, tip, *filed.paths)
        witnesses = Witnesses(source, root, run.run, filed)
        # What stood behind an earlier file was taken back with it.
        standing = list(takewhile(lambda each: witnesses.shows_the_same(each.commit), landings))
        if not standing:
            return "it is older than the request"
        pulls = [self._forge.pull_of(each.commit) if self._forge else None for each in standing]
        landing, pull, decided = standing[0], pulls[0], filed.decided(tip)
        decided.principal, decided.evidence = (pull and pull.merged_by) or landing.author, landing.commit
        if decided.decision == "rejected":
            return decided
        if world.catalog.halted or (landing.before and policies_at(Tree(source, landing.before)).halted):
            return "a Policy or Settings was broken"
        catalogs = self._catalogs(request.revision)
        if ended and any(rule.expires for each in catalogs for rule in approvers_of(each, run, request)):
            # Only a forge's clock can show that something came in time.
            if not (pull and pull.merged_at and clock.stamp(pull.merged_at) < ended):
                return "too late"
            tip = landing.commit
        since = landings[len(standing)].commit if landings[len(standing) :] else request.revision
        reviewers = witnesses.reviewers(self._forge, set(filter(None, pulls))) if self._forge else set()
        approvers, lacks = proof(witnesses, run, catalogs, reviewers, since, tip, alike)
        decided.evidence = " ".join([landing.commit, *(vote.id for vote in alike)])
        principal = ", ".join(approvers) or decided.principal
        if lacks and world.forge_fault:
            return "its reviews could not be checked"
        return lacks or replace(decided, approvers=approvers, principal=principal)
