"""Whether the people who stand behind a decision are those that the policies ask for."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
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
from runner.run import ballots
from runner.run.deeds import Deed
from runner.run.events import Requested
from runner.run.matching import Owner, approvers_of
from runner.spec.catalog import Catalog, load
from runner.spec.kinds import Approvers
from runner.spec.layout import FOLDERS, OWN_ROOT, is_among_tests, is_approval_file, is_spec_file, spec_root

EARLIER = ", under a Policy that was in force since the run began; a new run starts under today's"
INSTEAD = ", so use the earlier one, or approve by a review or a signature"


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

    def signed(self, since: str, tip: str) -> list[str]:
        """The commits that make their signer an approver, which merging the spec branch does not."""
        repository, request = self.source.repository, self.filed.request
        says_so = re.compile(rf"(Approve |Answer |Merge [\w -]*branch '[^']*/){re.escape(request.id)}\b")
        subjects = history.titled(repository, since, tip, request.id)
        commits = {commit for commit, subject in subjects.items() if says_so.match(subject)}
        commits.update(history.edits(repository, since, tip, *self.filed.paths))
        return [commit for commit in sorted(commits) if self.shows_the_same(commit)]

    def shows_the_same(self, commit: str) -> bool:
        # A commit that was pushed over may be gone.
        with suppress(GitError):
            self.source.fetch({"review": commit})
            seen = read_filed(Tree(self.source, commit), self.root, self.run, self.filed.request)
            return isinstance(seen, Filed) and seen.meaning == self.filed.meaning
        return False


def proof(
    witnesses: Witnesses,
    run: Owner,
    catalogs: list[Catalog],
    reviewers: set[str],
    since: str,
    tip: str,
    votes: Sequence[Deed],
) -> tuple[list[str], str]:
    """The approvers of a file, and what is lacking. The votes say the same as the file."""
    has_signers = any(policy.signers for catalog in catalogs for policy in catalog.policies.values())
    signed = witnesses.signed(since, tip) if has_signers else []

    def proven(catalog: Catalog) -> set[str]:
        return reviewers | signed_by(witnesses.source.repository, signed, catalog)

    return backing(run, witnesses.filed.request, catalogs, proven, votes)


def backing(
    run: Owner,
    request: Requested,
    catalogs: list[Catalog],
    proven_by: Callable[[Catalog], set[str]],
    votes: Sequence[Deed],
) -> tuple[list[str], str]:
    """The approvers, and what is lacking. Each catalog's rules must be met by its own keys and Tokens."""
    approvers = set[str]()
    for catalog in catalogs:
        proven, voters = proven_by(catalog), ballots.voters(votes, catalog)
        approvers |= proven | voters
        for rule in quorums(catalog, run, request):
            # Unless the rule names people, a login and a principal could be one person.
            for lack in unmet([rule], proven | voters if rule.from_ else max(proven, voters, key=_people)):
                whose = "" if catalog is catalogs[0] else EARLIER
                return [], f"it needs {lack}{whose}{_too_new(votes, voters)}"
    return sorted(approvers), ""


def _too_new(votes: Sequence[Deed], voters: set[str]) -> str:
    """Whoever can merge could otherwise add a key or a Token, and vote in any name."""
    late = [each for each in votes if each.is_named and each.principal not in voters]
    what = "identity" if all(each.via for each in late) else "gateway key or the Token"
    names = ", ".join(each.principal for each in late)
    return f". The {what} of {names} is newer than that Policy{INSTEAD}" if late else ""


def _people(names: set[str]) -> int:
    return len({name.lower() for name in names})


def policies_since(source: Link, revision: str, tip: str, *, with_tokens: bool = False) -> list[Catalog]:
    """Each set of policies as it came into force, so that no commit or run of commits can lift its own."""
    source.fetch({"base": tip, "pinned": revision})
    folders = [*FOLDERS, OWN_ROOT, *(f":(exclude){root}specs/approvals" for root in ("", OWN_ROOT))]
    commits = [each.commit for each in history.landings(source.repository, revision, tip, *folders)]
    catalogs = (policies_at(Tree(source, each), with_tokens=with_tokens) for each in [*commits, revision])
    return list({repr(catalog.policies): catalog for catalog in catalogs if catalog.policies}.values())


def policies_at(specs: Tree, *, with_tokens: bool = False) -> Catalog:
    """Of only the files that may hold one or the Query of a gate, or what a vote rests on."""
    root, kinds = spec_root(specs.entries()), b"Policy|Query" + b"|Token|Settings" * with_tokens
    paths = (path for folder in FOLDERS for path in specs.walk(root + folder) if is_spec_file(path))
    files = specs.read(
        path for path in paths if not (is_approval_file(root, path) or is_among_tests(root, path))
    )
    # The file may be in UTF-16.
    return load({path: data for path, data in files.items() if re.search(kinds, data.replace(b"\0", b""))})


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
    if rule.from_ and len(rule.from_) == 1:
        return f"the review, signature or vote of {rule.from_[0]}"
    who = f"of {', '.join(rule.from_)}" if rule.from_ else "of those who may write to the repository"
    return f"the review, signature or vote of {rule.needed} {who}"
