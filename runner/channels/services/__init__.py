"""The adapters. Each is imported when a channel of its type is first used."""

from importlib import import_module

from runner.channels.services.adapter import Adapter
from runner.channels.wording import Wording
from runner.spec.kinds import Channel


def adapter_of(name: str, channel: Channel, wording: Wording | None = None) -> Adapter:
    kind: type[Adapter] = getattr(import_module(f"{__name__}.{channel.type}"), channel.type.title())
    return kind(name, channel, wording)
