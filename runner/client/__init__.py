"""A typed client of the gateway's REST API. Its arguments and replies are the models of `runner.shapes`."""

import math
import time
from collections.abc import Callable

from runner.client import errors
from runner.client.errors import GatewayError
from runner.client.routes import Routes
from runner.client.streams import Stream
from runner.shapes.runs import RunDetail

__all__ = ["Client", "GatewayError", "Stream", "errors"]


class Client(Routes):
    def wait(
        self, run: str, *, until: Callable[[RunDetail], object] | None = None, timeout: float = math.inf
    ) -> RunDetail:
        """The run, once it has ended or `until` holds of it. After `timeout` seconds, a TimeoutError."""
        deadline, pause = time.monotonic() + timeout, 0.1
        while not ((found := self.get_run(run)).finished_at or (until and until(found))):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"{run} is still {found.phase} ({found.reason}).")
            time.sleep(min(pause, left))
            pause = min(1.5 * pause, 2)
        return found
