"""Gets a person's decision onto the spec branch: by a push, or by pull request where that is the way."""

from dataclasses import dataclass, replace

from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.forge.base import Forge
from runner.git import history
from runner.git.link import Update
from runner.git.repository import Commit
from runner.git.signing import sign
from runner.git.tree import Tree
from runner.models.messages import Json
from runner.reconcile import proposals, votes
from runner.reconcile.decisions import Filed, read_filed
from runner.reconcile.judging import end_of
from runner.reconcile.observer import Observer
from runner.reconcile.offering import is_spent
from runner.reconcile.quorum import Witnesses, proof, quorums, signed_by, spelled
from runner.reconcile.world import World
from runner.spec.catalog import Catalog
from runner.spec.layout import approval_branch

MAX_RACES = 5


@dataclass(frozen=True)
class Ballot:
    id: str
    said: Json
    files: dict[str, bytes]
    message: str


@dataclass(frozen=True)
class Landed:
    place: str  # a branch, or a pull request's address
    lacks: str | None = None  # what it takes before the decision counts
    is_commit: bool = True


def land(observer: Observer, world: World, ballot: Ballot) -> Landed:
    site, (run, request) = observer.site, world.requests[ballot.id]
    catalogs = [observer.revision(request.revision).blueprint.catalog, world.catalog]
    rules = [rule for catalog in catalogs for rule in quorums(catalog, run, request)]
    needs_proof = bool(rules) and ballot.said["decision"] == "approved"
    commit = _commit(observer, ballot, world.specs.commit, needs_proof)
    if needs_proof and not signed_by(site.origin.repository, [commit], world.catalog):
        if forge := observer.forge(world):
            return _by_pull_request(observer, forge, world, ballot, catalogs)
        raise UsageError(
            f"{ballot.id} needs {spelled(rules[0])}, and you sign with no key that a Policy lists.",
            "Set gpg.format=ssh and user.signingkey in git, and have that key under the Policy's `signers`.",
        )
    refusal = _push(observer, world, ballot, commit, needs_proof)
    if refusal is None:
        return Landed(world.branch_name, observer.observe().holdup(ballot.id) if needs_proof else None)
    if forge := observer.forge(world):
        return _by_pull_request(observer, forge, world, ballot, catalogs)
    raise RunnerError(
        f"Could not push to {world.branch}: {refusal}",
        f"If it is protected, open a pull request from {approval_branch(ballot.id)}; its file says more.",
    )


def _commit(observer: Observer, ballot: Ballot, parent: str, needs_proof: bool) -> str:
    checkout, repository = observer.site.checkout, observer.site.origin.repository
    [commit] = repository.commit([Commit(parent, ballot.files, ballot.message, clock.now(), checkout.author)])
    signing = checkout.ssh_signing(even_unasked=needs_proof)
    return sign(repository, commit, *signing) if signing else commit


def _push(observer: Observer, world: World, ballot: Ballot, commit: str, needs_proof: bool) -> str | None:
    """Gives the reason if the remote did not take it."""
    checkout, origin = observer.site.checkout, observer.site.origin
    if not checkout.has_remote and checkout.branch == world.branch:
        checkout.commit_files(ballot.files, ballot.message, signed=needs_proof)
        return None
    for _ in range(MAX_RACES):
        parent = world.specs.commit
        refusal = origin.push({world.branch: Update(parent, commit)}, atomic=False).get(world.branch)
        if refusal is None:
            return None
        world = observer.observe()
        if world.specs.commit in (commit, parent):
            return None if world.specs.commit == commit else refusal
        if ballot.id in world.decisions or ballot.id not in world.requests:
            raise UsageError(f"{ballot.id} was decided meanwhile.", "`runner logs` shows how.")
        commit = _commit(observer, ballot, world.specs.commit, needs_proof)
    return refusal


def _by_pull_request(
    observer: Observer, forge: Forge, world: World, ballot: Ballot, catalogs: list[Catalog]
) -> Landed:
    site, (run, request) = observer.site, world.requests[ballot.id]
    needs_review = ballot.said["decision"] == "approved" and any(
        quorums(each, run, request) for each in catalogs
    )
    if needs_review and not (ballot.id in world.pulls and world.pulls[ballot.id].state == "open"):
        raise UsageError(
            f"{ballot.id} has no open pull request yet, and you could not review one of your own.",
            "Try again after the runner's next pass.",
        )
    head = _offered(observer, world, ballot)
    pull = forge.open(
        approval_branch(ballot.id),
        world.branch_name,
        *proposals.of_request(forge, world, ballot.id, catalogs[0]),
    )
    if ballot.said["decision"] == "rejected":
        forge.close(pull, ballot.said.get("reason", ""))
        return Landed(pull.url, is_commit=False)
    filed = read_filed(Tree(site.origin, head), world.blueprint.root, run.run, request)
    assert isinstance(filed, Filed)
    site.source.fetch({"base": world.specs.commit, "review": head})
    if others := set(history.brought(site.source.repository, world.specs.commit, head)) - set(filed.paths):
        raise UsageError(f"{pull.url} also changes {min(others)}.", "Review it there.")
    # A forge takes a moment to notice a push.
    pull = replace(pull, head=head)
    if needs_review and forge.is_mine(pull):
        raise UsageError(
            f"A pass with your token opened {pull.url}, so your review of it cannot count.",
            "Sign with a key under the Policy's `signers`, and give passes the token of a bot.",
        )
    forge.approve(pull)
    if needs_review:
        # Those who backed a file that landed too early count too.
        witnesses, revision = Witnesses(site.source, world.blueprint.root, run.run, filed), request.revision
        earlier = history.landings(site.source.repository, revision, world.specs.commit, *filed.paths)
        pulls = [pull, *filter(None, (forge.pull_of(each.commit) for each in earlier))]
        reviewers = witnesses.reviewers(forge, pulls)
        alike = votes.saying(votes.standing(world, request, end_of(world, run, request)), filed.meaning)
        _, lacks = proof(witnesses, run, catalogs[::-1], reviewers, revision, head, alike)
        if lacks:
            return Landed(pull.url, f"Before it is merged, {lacks}.")
    refusal = forge.merge(pull)
    return Landed(pull.url, refusal and f"Merge it there, once the forge allows. It says: {refusal}")


def _offered(observer: Observer, world: World, ballot: Ballot) -> str:
    """The tip of the request's branch, with the ballot. A needless commit would void the reviews so far."""
    origin, (run, request) = observer.site.origin, world.requests[ballot.id]
    ref = f"refs/heads/{approval_branch(ballot.id)}"
    offered = world.tips.get(ref)
    tip = None if is_spent(observer.site, world, ballot.id, offered) else offered
    origin.fetch({"offer": tip or world.specs.commit})
    commit = _commit(observer, ballot, tip or world.specs.commit, needs_proof=False)
    before, after = (
        read_filed(Tree(origin, each), world.blueprint.root, run.run, request)
        for each in (tip or commit, commit)
    )
    is_same = isinstance(before, Filed) and isinstance(after, Filed) and before.meaning == after.meaning
    if tip and (is_same or ballot.said["decision"] == "rejected"):
        return tip
    if tip and isinstance(before, Filed) and ballot.said.keys() <= {"decision", "reason"}:
        raise UsageError(
            f"Somebody has edited the decision on {approval_branch(ballot.id)}.",
            "Review its pull request, or give the same options here.",
        )
    if refusal := origin.push({ref: Update(offered, commit)}, atomic=False).get(ref):
        raise RunnerError(f"Could not push {ref}: {refusal}", "Check that you may push there, and try again.")
    return commit
