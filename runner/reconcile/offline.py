"""The newest specs and state that can be had without the network."""

from collections.abc import Collection

from runner.core.errors import RunnerError
from runner.git.link import Link
from runner.git.process import GitError
from runner.git.tree import Tree
from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import Committed
from runner.reconcile.site import Site
from runner.reconcile.world import World, assemble, with_memory
from runner.state.branch import BRANCH, checked_tree

_GO_ONLINE = "Run this once without --offline, or fetch runner/state into the checkout."
_SPECS_IN_CHECKOUT = ("origin/HEAD", "origin/main", "origin/master", "HEAD")
_STATE_IN_CHECKOUT = ("refs/remotes/origin/runner/state", BRANCH)


class _ToCheckout(Link):
    """Whatever the cache lacks is asked of the checkout instead of the remote."""

    def blobs(self, oids: Collection[str]) -> dict[str, bytes]:
        try:
            return super().blobs(oids)
        except GitError as error:
            raise RunnerError("This machine has only a part of the state.", _GO_ONLINE) from error


def recall(site: Site) -> World:
    checkout = site.checkout
    link = _ToCheckout(site.origin.repository, checkout.remote("."), thin=True)
    copies = [commit for name in _SPECS_IN_CHECKOUT if (commit := checkout.resolve(name))]
    specs = Tree(link, _newest(link, "specs", [site.origin.remembered("specs"), *copies[:1]]))
    blueprint = read_blueprint(Committed(specs))
    cached = site.state_link(blueprint.catalog.settings).remembered("state")
    state = checked_tree(link, _newest(link, "state", [cached, *map(checkout.resolve, _STATE_IN_CHECKOUT)]))
    return assemble("", {}, specs, with_memory(blueprint, Committed(specs), state), state)


def _newest(link: Link, what: str, candidates: list[str | None]) -> str:
    commits = list(dict.fromkeys(filter(None, candidates)))
    if not commits:
        raise RunnerError(f"There is no copy of the {what} on this machine.", _GO_ONLINE)
    link.fetch({f"{what}-{index}": commit for index, commit in enumerate(commits)})
    return max(commits, key=link.repository.commit_time)
