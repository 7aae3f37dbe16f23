"""What the checkout has, and the spec branch does not."""

from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.spec.layout import top_folders


def unmerged(site: Site, world: World) -> list[str]:
    """A notice about spec changes in the checkout that the pass does not see."""
    checkout, folders = site.checkout, top_folders(world.blueprint.root)
    changed = sorted({*checkout.uncommitted(*folders), *checkout.unpushed(world.specs.commit, *folders)})
    if not changed:
        return []
    others = f" and {len(changed) - 1} more" if changed[1:] else ""
    return [f"Changes to {changed[0]}{others} are not on {place_of(site, world)} yet, so they do not count."]


def place_of(site: Site, world: World) -> str:
    """The spec branch, as the user's git calls it."""
    return ("origin/" if site.checkout.has_remote else "") + world.branch_name
