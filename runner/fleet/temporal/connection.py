"""Reaches Temporal, by its own variables and its own temporal.toml."""

import asyncio
import logging
import os
import socket
from functools import cache

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.runtime import Runtime, TelemetryConfig

from runner.core.errors import RunnerError
from runner.core.secrets import without
from runner.core.text import one_line

CALL_SECONDS = 10


class Connection:
    def __init__(self) -> None:
        self._config = _configured()
        self.address, self.namespace = self._config["target_host"], self._config["namespace"]
        self.identity = f"{os.getpid()}@{socket.gethostname()}"

    async def open(self) -> Client:
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await Client.connect(**self._config, identity=self.identity, runtime=_runtime())
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise self.fault(error) from None

    def fault(self, error: BaseException) -> RunnerError:
        said = one_line(without([self._config.get("api_key") or ""], str(error)), 300)
        return RunnerError(
            f"Temporal at {self.address} cannot be used: {said.rstrip('.') or 'it does not answer'}.",
            f"Check that it runs and has the namespace {self.namespace}, and check TLS and the API key.",
        )


@cache
def _runtime() -> Runtime:
    """The SDK would log each failed poll, and some of that to stdout."""
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


def _configured() -> ClientConnectConfig:
    try:
        config = ClientConfig.load_client_connect_config()
    except (RuntimeError, OSError, ValueError) as error:
        # Only the first line, since the others quote the file.
        cause = f"Temporal's configuration cannot be read: {str(error).partition(chr(10))[0]}"
        raise RunnerError(cause, "Check temporal.toml and the TEMPORAL_ variables.") from None
    if "target_host" not in config:
        raise RunnerError("Nothing says where Temporal is.", "Set TEMPORAL_ADDRESS, such as 127.0.0.1:7233.")
    config["namespace"] = config.get("namespace") or "default"
    return config
