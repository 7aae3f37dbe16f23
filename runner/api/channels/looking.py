"""How the channels stand. No secret is opened, and no finished delivery is read."""

from collections import defaultdict
from urllib.parse import urlsplit

from runner.channels import ignoring, inbox, layout, outbox
from runner.channels.troubles import Trouble, troubles
from runner.core.errors import UsageError
from runner.reconcile.world import World
from runner.shapes.channels import Channel, ChannelDetail, Delivery, IgnoredMessage
from runner.spec import kinds
from runner.spec.catalog import Ref
from runner.spec.kinds.secret import Secret, secrets_in
from runner.spec.problems import did_you_mean
from runner.state.store import View

_URGENCY = {"uncertain": 0, "failed": 1, "pending": 2}


def names(world: World) -> list[str]:
    """Also of one that is deleted, and still has messages."""
    return sorted({*world.channels, *layout.channels(View(world.state))})


def require(world: World, name: str) -> None:
    if name not in (known := names(world)):
        advice = did_you_mean(name, known, "Only merged ones count. `runner channels list` has them.")
        raise UsageError(f"There is no Channel {name!r}.", advice)


def listed(world: World) -> list[Channel]:
    found = defaultdict[str, list[Trouble]](list)
    for trouble in troubles(View(world.state)):
        found[trouble.channel].append(trouble)
    return [_described(world, name, found[name]) for name in names(world)]


def one(world: World, name: str) -> ChannelDetail:
    require(world, name)
    own = [each for each in troubles(View(world.state)) if each.channel == name]
    ignored = [IgnoredMessage(**vars(each)) for each in ignoring.read(world.state, name)]
    return ChannelDetail(**dict(_described(world, name, own)), ignored=ignored)


def unfinished(world: World, name: str) -> list[outbox.Delivery]:
    return sorted(outbox.deliveries(View(world.state), name), key=place_of)


def place_of(delivery: outbox.Delivery) -> str:
    """What needs a person comes first, and then the oldest."""
    return f"{_URGENCY[delivery.status]}{delivery.queued_at}{delivery.seq:09}{delivery.id}"


def shown(world: World, delivery: outbox.Delivery) -> Delivery:
    message = delivery.message
    return Delivery(
        id=delivery.id,
        status=delivery.status,
        event=message.type,
        run=message.run,
        subject=world.blueprint.wording.of(message, takes_replies=False).subject,
        attempts=delivery.attempts,
        queued_at=delivery.queued_at,
        reason=delivery.reason,
    )


def recipients(channel: kinds.Channel) -> list[str]:
    chat = channel.slack or channel.feishu
    if isinstance(address := channel.url or (chat and chat.webhook), Secret):
        return [f"the address in {address}"]
    if isinstance(address, str):
        # Many services take whoever knows the path or the query for its owner.
        parts = urlsplit(address)
        return [f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/…"]
    return [*channel.mail.to] if channel.mail else [chat.to] if chat and chat.to else []


def _described(world: World, name: str, own: list[Trouble]) -> Channel:
    view, problem = View(world.state), world.catalog.stalled.get(Ref("Channel", name))
    channel = None if problem else world.catalog.channels.get(name)
    state = "Stalled" if problem else "Deleted" if not channel else "Suspended" if channel.suspend else None
    problems = [f"{problem.file}:{problem.line}: {problem.cause}"] if problem else []
    return Channel(
        name=name,
        type=channel.type if channel else None,
        state=state or (own[0].reason if own else "Ready"),
        problems=problems + [each.message for each in own if each.is_stuck],
        to=recipients(channel) if channel else [],
        events=channel.events if channel and channel.announces else [],
        secrets=sorted(set(map(str, secrets_in(channel)))),
        pending=len(outbox.paths(view, name, "pending")),
        failed=len(outbox.paths(view, name, "failed")),
        uncertain=len(outbox.paths(view, name, "uncertain")),
        unread=inbox.count(world.state, name),
        is_waiting=bool(outbox.standing_of(view, name).failures),
        cursor=inbox.cursor_of(world.state, name),
    )
