"""Events as they come, across lost connections and restarts of the server."""

from collections.abc import Generator
from typing import Self

from runner.client import errors
from runner.client.calls import Call
from runner.client.connection import PASSING, Connection, Patience, frames, parsed
from runner.shapes.runs import Event, Run


class Stream:
    """It connects when the first event is asked for. `ended` is the run, once its own stream has ended."""

    def __init__(self, connection: Connection, call: Call) -> None:
        self._connection, self._call = connection, call
        self.ended: Run | None = None
        self._events = self._follow()

    @property
    def position(self) -> str | None:
        """The `cursor` for all that comes after the last event that was given."""
        return self._call.query.get("cursor")

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        return next(self._events)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._events.close()

    def _follow(self) -> Generator[Event, None, None]:
        seconds = self._connection.retry_seconds
        patience = Patience(seconds)
        while True:
            try:
                for frame in frames(self._connection._send_once(self._call, stream=True)):
                    if frame.event == "refused":
                        raise errors.error_in(frame.json())
                    if frame.event == "end":
                        self.ended = parsed(Run, frame.data)
                        return
                    # A heartbeat has a position too, without which "from now" would leave a gap.
                    patience, self._call.query["cursor"] = Patience(seconds), frame.id
                    if frame.event == "message":
                        yield parsed(Event, frame.data)
                raise errors.Unreachable("The server closed the stream.")
            except PASSING as error:
                patience.bear(error)
