"""Setting up a repository."""

from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import WorkTree
from runner.reconcile.site import Site
from runner.state import branch


def init(site: Site) -> bool:
    settings = read_blueprint(WorkTree(site.checkout)).catalog.settings
    return branch.create(site.state_link(settings))
