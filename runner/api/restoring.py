"""Mending the state branch. This works where a pass refuses to read it."""

from runner.core.errors import InvalidSpecs
from runner.git.link import Link
from runner.git.tree import Tree
from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import Committed
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.state import branch, restoring
from runner.state.restoring import Move


def restore(site: Site, accept: str | None = None) -> Move:
    link = state_link(site, merged_specs(site))
    return restoring.restore(link) if accept is None else restoring.accept(link, accept)


def merged_specs(site: Site) -> Tree:
    refs = site.origin.refs(*branch.PATTERNS)
    commit = refs.tips[Observer(site).spec_branch(refs)]
    site.origin.fetch({"specs": commit})
    return Tree(site.origin, commit)


def state_link(site: Site, specs: Tree) -> Link:
    catalog = read_blueprint(Committed(specs)).catalog
    if any(ref.kind == "Settings" for ref in catalog.stalled):
        problems = "\n".join(map(str, catalog.problems))
        raise InvalidSpecs(problems, "Correct that first: Settings says where the state is and who signs it.")
    return site.state_link(catalog.settings)
