"""SQL over the history. Nothing here changes the state."""

from contextlib import AbstractContextManager

from runner.history.cache import Cache, History, Progress
from runner.reconcile.site import Site
from runner.reconcile.world import World


def history(
    site: Site, world: World, progress: Progress = lambda *_: None
) -> AbstractContextManager[History]:
    """The views over this world's state."""
    return Cache(site.cache / "sql", site.origin).open(world.state, progress)
