"""What the conversations with one provider share."""

import asyncio
import gc
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import ModuleType

from runner.models.messages import Json
from runner.models.sdks import Answer, OnEvent, Sdk
from runner.spec.kinds import Provider

# A server says "no such route" at once, so a probe still unanswered by now is a model at work.
_PROBE_SECONDS = 0.5


@cache
def load_sdk(type: str) -> ModuleType:
    """Its thousands of classes stay to the end, so the garbage collector is spared a look at them."""
    gc.disable()
    try:
        return import_module(f"runner.models.sdks.{type}")
    finally:
        if not gc.get_freeze_count():  # what a server has frozen must stay so
            gc.freeze()
            gc.unfreeze()  # into the oldest generation
        gc.enable()


class Endpoint:
    def __init__(self, provider: Provider) -> None:
        self.next_wire: dict[str, str] = {}  # by model, after the other wire turned out not to serve it
        self._provider = provider
        self._sdk: Sdk | None = None
        self._probing = False
        self._probed = asyncio.Event()

    async def send(self, path: str, body: Json, on_event: OnEvent | None = None) -> Answer:
        try:
            if self._sdk is None:
                self._sdk = load_sdk(self._provider.type).Connection(self._provider)
            async with asyncio.timeout(self._provider.timeout):
                return await self._sdk.send(path, body, on_event)
        finally:
            self._probed.set()

    async def let_one_probe(self) -> None:
        """Holds back all but the first caller, whose request may show which wire is not served."""
        if self._probing and not self._probed.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._probed.wait(), _PROBE_SECONDS)
        self._probing = True

    async def close(self) -> None:
        if self._sdk:
            await self._sdk.close()
