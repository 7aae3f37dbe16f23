"""The newest specs and state that can be had without the network."""

from collections.abc import Collection

from runner.core.errors import RunnerError
from runner.git.clone import TRACKING
from runner.git.link import Link
from runner.git.process import GitError
from runner.git.tree import Tree
from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import Committed
from runner.reconcile.site import Site
from runner.reconcile.world import World, assemble, with_memory
from runner.state import forgetting
from runner.state.branch import BRANCH, checked_tree

_GO_ONLINE = "Run this once without --offline, or fetch runner/state into the checkout."
_DEEPEN = f"{_GO_ONLINE} Archived runs need its history too: `git fetch --unshallow`."
_SPECS_IN_CHECKOUT = ("origin/HEAD", "origin/main", "origin/master", "HEAD")


class _ToCheckout(Link):
    """Whatever the cache lacks is asked of the checkout instead of the remote."""

    reaches_all = False

    def __init__(self, site: Site) -> None:
        super().__init__(site.origin.repository, site.checkout.remote("."), thin=True)
        self._holders = (self.repository.git, site.checkout.git)

    def lacking(self, oids: Collection[str]) -> set[str]:
        # A partial clone must not go and fetch them.
        left, asked = set(oids), ("-c", "protocol.allow=never", "cat-file", "--batch-check=%(objectname)")
        for git in (git for git in self._holders if left):
            left -= set(git.attempt(*asked, stdin="\n".join(left).encode()).stdout.decode().splitlines())
        return left

    def blobs(self, oids: Collection[str], *, alone: bool = False) -> dict[str, bytes]:
        try:
            return super().blobs(oids, alone=alone)
        except GitError as error:
            raise RunnerError("This machine has only a part of the state.", _DEEPEN) from error


def recall(site: Site) -> World:
    link, specs = _ToCheckout(site), recall_specs(site)
    blueprint = read_blueprint(Committed(specs))
    copies = state_copies(site, site.state_link(blueprint.catalog.settings))
    state = checked_tree(link, _newest(link, "state", copies))
    return assemble("", {}, specs, with_memory(blueprint, Committed(specs), state), state)


def recall_specs(site: Site) -> Tree:
    link = _ToCheckout(site)
    copies = [commit for name in _SPECS_IN_CHECKOUT if (commit := site.checkout.resolve(name))]
    return Tree(link, _newest(link, "specs", _some("specs", [site.origin.remembered("specs"), *copies[:1]])))


def specs_at(site: Site, commit: str) -> Tree:
    """Of a commit that the checkout has."""
    link = _ToCheckout(site)
    return Tree(link, _newest(link, "specs", [commit]))


def state_copies(site: Site, link: Link) -> list[str]:
    """The tips that the cache and the checkout have, but none from before a purge that is known here."""
    refs = (TRACKING, BRANCH) if link is site.origin else (BRANCH,)
    fetched, purges = list(filter(None, map(site.checkout.resolve, refs))), forgetting.noted(link.repository)
    copies = [
        link.remembered("state"),
        *(tip for tip in fetched if not purges or purges <= _purges(site, tip)),
    ]
    if fetched and not any(copies):
        raise RunnerError("The checkout's copy of the state is from before a purge.", _GO_ONLINE)
    return _some("state", copies)


def _purges(site: Site, tip: str) -> set[str]:
    listed = site.checkout.git.attempt("ls-tree", "-z", "--name-only", f"{tip}:{forgetting.PURGES}")
    return set(listed.stdout.decode(errors="replace").split("\0"))


def _some(what: str, candidates: list[str | None]) -> list[str]:
    if not any(candidates):
        raise RunnerError(f"There is no copy of the {what} on this machine.", _GO_ONLINE)
    return list(dict.fromkeys(filter(None, candidates)))


def _newest(link: Link, what: str, commits: list[str]) -> str:
    link.fetch({f"{what}-{index}": commit for index, commit in enumerate(commits)}, like=what)
    return max(commits, key=link.repository.commit_time)
