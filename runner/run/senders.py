"""What merged specs allow those who write to a channel."""

from runner.run.matching import allows
from runner.spec.catalog import Catalog
from runner.spec.kinds.trigger import ANYONE, Trigger


def name_of(catalog: Catalog, channel: str, sender: str) -> str | None:
    """Under which the policies let it decide. Where they disagree, it has none."""
    names = {
        name.lower(): name
        for policy in catalog.policies.values()
        for name, channels in policy.identities.items()
        if sender.lower() in map(str.lower, channels.get(channel, ()))
    }
    return names.popitem()[1] if len(names) == 1 else None


def is_listed(trigger: Trigger, channel: str, sender: str) -> bool:
    """By name or by a pattern, and not merely as anyone."""
    patterns = [each.lower() for each in trigger.from_ if each != ANYONE]
    return trigger.channel == channel and allows(patterns, sender.lower())


def may_start(trigger: Trigger, channel: str, sender: str) -> bool:
    return is_listed(trigger, channel, sender) or (trigger.channel == channel and ANYONE in trigger.from_)


def is_known(catalog: Catalog, channel: str, sender: str) -> bool:
    is_starter = any(may_start(each, channel, sender) for each in catalog.triggers.values())
    return is_starter or bool(name_of(catalog, channel, sender))


def spelled(channel: str, sender: str) -> str:
    """As a principal. The spaces keep it apart from every name that a Token can have."""
    return f"{sender} on {channel}"


def are_in_doubt(catalog: Catalog) -> bool:
    """A spec that cannot be read may name anybody, so nobody's message is to be dropped."""
    is_broken = (ref.kind == "Trigger" and ref.name not in catalog.triggers for ref in catalog.stalled)
    return bool(catalog.halted) or any(is_broken)
