"""Whether the people who stand behind an Approval file are those that the policies ask for."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from runner.forge.base import Forge, Pull
from runner.git import history
from runner.git.link import Link
from runner.git.process import GitError
from runner.git.repository import Repository
from runner.git.signing import signers
from runner.git.tree import Tree
from runner.reconcile.decisions import Filed, read_filed
from runner.run.events import Requested
from runner.run.matching import Owner, approvers_of
from runner.spec.catalog import Catalog
from runner.spec.kinds import Approvers


@dataclass(frozen=True)
class Witnesses:
    """Finds who approved exactly what a file says."""

    source: Link
    root: str
    run: str
    filed: Filed

    def reviewers(self, forge: Forge, pulls: Iterable[Pull]) -> set[str]:
        reviews = (review for pull in pulls for review in forge.reviews(pull))
        return {review.login for review in reviews if self.shows_the_same(review.commit)}

    def signed(self, tip: str) -> list[str]:
        """The commits that make their signer an approver, which merging the spec branch does not."""
        repository, request = self.source.repository, self.filed.request
        says_so = re.compile(rf"(Approve |Answer |Merge [\w -]*branch '[^']*/){re.escape(request.id)}\b")
        subjects = history.titled(repository, request.revision, tip, request.id)
        commits = {commit for commit, subject in subjects.items() if says_so.match(subject)}
        commits.update(history.edits(repository, request.revision, tip, *self.filed.paths))
        return [commit for commit in sorted(commits) if self.shows_the_same(commit)]

    def shows_the_same(self, commit: str) -> bool:
        # A commit that was pushed over may be gone.
        with suppress(GitError):
            self.source.fetch({"review": commit})
            seen = read_filed(Tree(self.source, commit), self.root, self.run, self.filed.request)
            return isinstance(seen, Filed) and seen.meaning == self.filed.meaning
        return False


def signed_by(repository: Repository, commits: Collection[str], catalog: Catalog) -> set[str]:
    keys: dict[str, list[str]] = {}
    for name, owned in (each for policy in catalog.policies.values() for each in policy.signers.items()):
        keys.setdefault(name, []).extend(owned)
    return set(filter(None, signers(repository, commits, keys).values())) if keys else set()


def quorums(catalog: Catalog, owner: Owner, request: Requested) -> list[Approvers]:
    return [rule for rule in approvers_of(catalog, owner, request) if rule.needed]


def unmet(rules: Iterable[Approvers], proven: Collection[str]) -> Iterator[str]:
    """Forges do not tell logins apart by case."""
    names = {name.lower() for name in proven}
    for rule in rules:
        counted = names & {name.lower() for name in rule.from_} if rule.from_ else names
        if len(counted) < rule.needed:
            yield f"{spelled(rule)}, and has {', '.join(sorted(counted)) or 'none'}"


def spelled(rule: Approvers) -> str:
    who = f"of {', '.join(rule.from_)}" if rule.from_ else "of those who may write to the repository"
    return f"the review or signature of {rule.needed} {who}"
