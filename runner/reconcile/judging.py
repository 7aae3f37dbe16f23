"""Which pending requests are decided: by a file that counts, by a closed pull request, or by time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from runner.core import clock
from runner.forge.base import Forge, ForgeError, Pull
from runner.forge.finding import NoToken
from runner.git import history
from runner.git.link import Link
from runner.git.tree import Tree
from runner.mission.blueprint import read_blueprint
from runner.reconcile.decisions import Decision, Filed
from runner.reconcile.files import Committed
from runner.reconcile.quorum import Witnesses, quorums, signed_by, unmet
from runner.reconcile.world import World
from runner.run.events import Decided, Requested
from runner.run.matching import approvers_of, expiry
from runner.run.summary import Summary
from runner.spec.catalog import Catalog
from runner.spec.layout import approval_branch


@dataclass(frozen=True)
class Proof:
    approvers: list[str]
    lacks: list[str]


def judged(world: World, source: Callable[[], Link], forge: Callable[[], Forge | None]) -> World:
    """With a forge that cannot be asked, only what needs no forge is decided."""
    if not world.requests:
        return world
    try:
        return _Judge(world, source, forge()).ruling()
    except (ForgeError, NoToken) as error:
        return _Judge(replace(world, forge_fault=error), source, None).ruling()


def presumed(world: World) -> World:
    """For looking offline, where nothing can be proven: the files that need no proof."""
    decisions = {
        id: Decision(filed.request, filed.decided(world.specs.commit))
        for id, filed in world.filed.items()
        if not quorums(world.catalog, *world.requests[id])
    }
    return replace(world, decisions=decisions)


def proof(
    witnesses: Witnesses, run: Summary, catalogs: list[Catalog], reviewers: set[str], signed: list[str]
) -> Proof:
    """Each catalog's rules must be met, by the keys that it lists itself."""
    approvers = set(reviewers)
    lacks: list[str] = []
    for catalog in catalogs:
        proven = reviewers | signed_by(witnesses.source.repository, signed, catalog)
        approvers |= proven
        lacks += unmet(quorums(catalog, run, witnesses.filed.request), proven)
    return Proof(sorted(approvers), list(dict.fromkeys(lacks)))


def catalog_at(source: Link, commit: str) -> Catalog:
    source.fetch({"base": commit})
    return read_blueprint(Committed(Tree(source, commit))).catalog


class _Judge:
    def __init__(self, world: World, source: Callable[[], Link], forge: Forge | None) -> None:
        self._world, self._source, self._forge = world, source, forge
        self._holdups: dict[str, str] = {}
        self._catalogs = {world.specs.commit: world.catalog}

    def ruling(self) -> World:
        world, pulls, decisions = self._world, self._pulls(), {}
        for id, (run, request) in world.requests.items():
            if decided := self._decided(run, request, pulls.get(id)):
                decisions[id] = Decision(request, decided)
        return replace(world, decisions=decisions, holdups=self._holdups, pulls=pulls)

    def _pulls(self) -> dict[str, Pull]:
        if not (forge := self._forge):
            return {}
        base, open = self._world.branch_name, {pull.branch: pull for pull in forge.open_pulls()}
        branches = {id: approval_branch(id) for id in self._world.requests}
        found = {id: open.get(branch) or forge.latest_pull(branch, base) for id, branch in branches.items()}
        return {id: pull for id, pull in found.items() if pull and forge.is_insiders(pull)}

    def _decided(self, run: Summary, request: Requested, pull: Pull | None) -> Decided | None:
        world, filed = self._world, self._world.filed.get(request.id)
        ends = min(filter(None, [request.expires_at, expiry([world.catalog], run, request)]), default=None)
        if filed and (decided := self._counted(run, filed, ends)):
            return decided
        if self._forge and pull and pull.state == "closed":
            closing = self._forge.closing(pull)
            return Decided(request.id, "rejected", closing.by, "forge", pull.url, reason=closing.comment)
        # It may have been merged in time, where this runner cannot see that.
        is_unseen = pull and pull.state == "merged" and not (filed or request.id in world.refusals)
        if ends and ends <= clock.later(0) and not (is_unseen or (filed and world.forge_fault)):
            return Decided(request.id, "expired", source="clock", evidence=ends)
        return None

    def _counted(self, run: Summary, filed: Filed, ends: str | None) -> Decided | None:
        world, request, source = self._world, filed.request, self._source()
        tip = world.specs.commit
        source.fetch({"base": tip})
        landings = history.landings(source.repository, request.revision, tip, *filed.paths)
        pulls = [self._forge.pull_of(each.commit) if self._forge else None for each in landings]
        if not landings:
            self._holdups[request.id] = "Its file is older than the request."
            return None
        landing, pull, decided = landings[0], pulls[0], filed.decided(tip)
        decided.principal, decided.evidence = (pull and pull.merged_by) or landing.author, landing.commit
        if decided.decision == "rejected":
            return decided
        # The specs that the run began with, those before the file landed, and those in force.
        catalogs = [self._catalog(each) for each in (request.revision, landing.before, tip) if each]
        # Only a forge's clock can show that a file came in time.
        seen_at = clock.stamp(pull.merged_at if pull and pull.merged_at else clock.now())
        rules = (rule for catalog in catalogs for rule in approvers_of(catalog, run, request))
        if ends and ends <= seen_at and any(rule.expires for rule in rules):
            return None
        if any(catalog.halted for catalog in catalogs):
            self._holdups[request.id] = "Its file landed while a Policy or Settings was broken."
            return None
        witnesses = Witnesses(source, world.blueprint.root, run.run, filed)
        reviewers = witnesses.reviewers(self._forge, set(filter(None, pulls))) if self._forge else set()
        has_signers = any(policy.signers for catalog in catalogs for policy in catalog.policies.values())
        found = proof(witnesses, run, catalogs, reviewers, witnesses.signed(tip) if has_signers else [])
        if found.lacks:
            self._holdups[request.id] = f"Its file has landed, but it needs {'; and '.join(found.lacks)}."
            return None
        return replace(
            decided, approvers=found.approvers, principal=", ".join(found.approvers) or decided.principal
        )

    def _catalog(self, commit: str) -> Catalog:
        if commit not in self._catalogs:
            self._catalogs[commit] = catalog_at(self._source(), commit)
        return self._catalogs[commit]
