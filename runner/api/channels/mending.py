"""Each of these only changes the state. What is to be sent is left to a pass."""

import asyncio
from collections.abc import Sequence

from runner.api.channels import looking
from runner.api.controlling import MAX_RACES, require_text
from runner.api.starting import committed
from runner.channels import inbox, log, mending, outbox
from runner.channels.log import MAX_REASON_CHARS
from runner.core.errors import RunnerError, UsageError
from runner.core.text import plural
from runner.mission.secrets import unlock_in
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.shapes.channels import Mended
from runner.state.store import Store


def retry(site: Site, name: str, ids: Sequence[str]) -> Mended:
    world, store = _opened(site, name, ids)
    count = sum(each.status != "pending" for each in asyncio.run(mending.retry(store, name, ids)))
    return Mended(
        count=count, message=f"Queued {plural(count, 'message')} again. {_outlook(world, store, name)}"
    )


def resume(site: Site, name: str) -> Mended:
    world, store = _opened(site, name)
    said = "is resumed" if asyncio.run(mending.resume(store, name)) else "was neither paused nor backing off"
    return Mended(count=0, message=f"{name} {said}. {_outlook(world, store, name)}")


def resolve(site: Site, name: str, ids: Sequence[str], status: log.End, reason: str) -> Mended:
    require_text("The reason", reason)
    if not reason.strip() or len(reason) > MAX_REASON_CHARS:
        raise UsageError(f"A reason needs some text, and at most {MAX_REASON_CHARS} characters.")
    world, store = _opened(site, name, ids)
    unlock_in(world.catalog.channels.get(name), site.redactor)  # a reason may quote the hook's address
    asyncio.run(mending.resolve(store, name, ids, status, site.redactor.text(reason), site.user))
    count = len(set(ids))
    return Mended(count=count, message=f"Marked {plural(count, 'message')} as {status}.")


def reset_cursor(site: Site, name: str) -> Mended:
    observer = Observer(site)
    for _ in range(MAX_RACES):
        looking.require(world := observer.observe(), name)
        if not inbox.cursor_of(world.state, name):
            raise UsageError(
                f"The channel {name} has no cursor.", "A channel gets one when it is first polled."
            )
        if committed(observer, inbox.moving_cursor(world.state, name, None)):
            said = f"The cursor of {name} is reset. Mail that came before its next poll starts nothing."
            return Mended(count=0, message=said)
    raise RunnerError(f"Other runners keep moving the cursor of {name}.", "Try again.")


def _opened(site: Site, name: str, ids: Sequence[str] = ()) -> tuple[World, Store]:
    require_text("An id", "".join(ids))
    looking.require(world := (observer := Observer(site)).observe(), name)
    return world, observer.store


def _outlook(world: World, store: Store, name: str) -> str:
    channel = world.catalog.channels.get(name)
    if not channel or channel.suspend:
        return "Nothing is sent while its spec is invalid, deleted or has `suspend`."
    if outbox.standing_of(store.view, name).is_paused:
        return f"It stays paused until `runner channels resume {name}`."
    waiting = len(outbox.paths(store.view, name, "pending"))
    return f"The next pass sends {plural(waiting, 'message')}." if waiting else "It has nothing to send."
