"""One module per vendor's SDK, imported when first used. Each has a `Connection` that is an `Sdk`."""

from typing import Protocol

from runner.models.messages import Json


class Sdk(Protocol):
    async def send(self, path: str, body: Json) -> Json:
        """Sends one request, without retries. An error status raises `ServerError`."""

    async def close(self) -> None: ...
