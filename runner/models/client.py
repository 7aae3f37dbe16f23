"""The way in: opens conversations, and shares one connection per provider among them."""

from runner.models.endpoint import Endpoint, load_sdk
from runner.models.messages import Prefix
from runner.models.remote import RemoteChat
from runner.models.scripted import ScriptedChat
from runner.models.target import Chat, Target
from runner.spec.kinds import Provider

__all__ = ["Chat", "Models", "Target"]


class Models:
    def __init__(self, wires: dict[str, str]) -> None:
        self.wires = wires  # by provider name, what `api: auto` found to work
        self._endpoints: dict[tuple[str, ...], Endpoint] = {}

    def chat(self, target: Target, prefix: Prefix) -> Chat:
        if target.provider.type == "scripted":
            return ScriptedChat(target, prefix)
        return RemoteChat(target, prefix, self.endpoint(target), self.wires)

    def endpoint(self, target: Target) -> Endpoint:
        # Runs pinned to different revisions may mean different servers by one name, and a key may be rotated.
        key = (
            target.provider_name,
            repr(target.provider),
            *(each.value for each in target.provider.secrets()),
        )
        if key not in self._endpoints:
            self._endpoints[key] = Endpoint(target.provider)
        return self._endpoints[key]

    def warm_up(self, provider: Provider) -> None:
        """An SDK takes long to import. Call this while something else is being waited for anyway."""
        if provider.type != "scripted":
            load_sdk(provider.type)

    async def close(self) -> None:
        while self._endpoints:
            await self._endpoints.popitem()[1].close()
