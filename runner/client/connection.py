"""Sends calls, again where that may help, and reads each kind of reply."""

import base64
import hashlib
import random
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Self, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from runner.client import errors
from runner.client.calls import Call
from runner.shapes.base import Page
from runner.shapes.files import CommandEvent

ShapeT = TypeVar("ShapeT", bound=BaseModel)
PASSING = (errors.Unreachable, errors.Unavailable, errors.RateLimited, errors.InProgress)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Connection:
    def __init__(
        self,
        url: str,
        token: str,
        *,
        timeout: float = 120,
        retry_seconds: float = 90,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        """`timeout` is the longest silence. `retry_seconds` is how long a call is repeated after a fault."""
        base, token = httpx2.URL(url), token.strip()
        if base.scheme not in ("http", "https") or not base.host or base.userinfo:
            raise ValueError("The URL must be like https://HOST or http://127.0.0.1:PORT.")
        # The error of the HTTP library would quote it.
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("The token is empty, or has characters that no token has.")
        self.retry_seconds = retry_seconds
        self._http = httpx2.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"},
            timeout=timeout,
            transport=transport,
            trust_env=base.host not in _LOOPBACK,  # a proxy would see the token, and has another loopback
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _one(self, shape: type[ShapeT], call: Call) -> ShapeT:
        return parsed(shape, self._send(call).content)

    def _all(self, shape: type[Page[ShapeT]], call: Call) -> Iterator[ShapeT]:
        while True:
            page = self._one(shape, call)
            yield from page.items
            if page.next is None:
                return
            call.query["cursor"] = page.next

    def _download(self, call: Call) -> bytes:
        response = self._send(call)
        digest = hashlib.sha256(response.content).digest()
        is_whole = response.headers.get("Repr-Digest") == f"sha-256=:{base64.b64encode(digest).decode()}:"
        if not is_whole or call.query.get("digest") not in (None, f"sha256:{digest.hex()}"):
            raise errors.BadReply("The download does not have its digest.")
        return response.content

    def _command(self, call: Call) -> Generator[CommandEvent, None, None]:
        """It is not resumed, since the command dies with its connection."""
        with _failing(call):
            for frame in frames(self._send(call, stream=True)):
                yield (event := parsed(CommandEvent, frame.data))
                if event.type == "ended":
                    return
            raise errors.Unreachable("The stream closed before the command's end.")

    def _send(self, call: Call, *, stream: bool = False) -> httpx2.Response:
        """Each write has a key, so any call can be repeated."""
        patience = Patience(self.retry_seconds)
        while True:
            try:
                return self._send_once(call, stream=stream)
            except PASSING as error:
                patience.bear(error)

    def _send_once(self, call: Call, *, stream: bool) -> httpx2.Response:
        with _failing(call):
            response = self._http.send(call.request(self._http), stream=stream)
            if not response.is_success:
                response.read()
                raise errors.error_of(response)
            return response


class Patience:
    """It starts to run out with the first fault."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._pause = seconds, 0.2
        self._since: float | None = None

    def bear(self, error: errors.GatewayError) -> None:
        """Waits for the next attempt, or raises the error."""
        now = time.monotonic()
        self._since = self._since or now
        pause = (error.retry_after or 0) + self._pause * random.uniform(0.5, 1)
        if now + pause > self._since + self._seconds:
            raise error
        time.sleep(pause)
        self._pause = min(2 * self._pause, 5)


def parsed(shape: type[ShapeT], text: bytes | str) -> ShapeT:
    try:
        return shape.model_validate_json(text)
    except ValidationError as error:
        raise errors.BadReply(f"The reply is no {shape.__name__}.", "Is that the gateway's URL?") from error


def frames(response: httpx2.Response) -> Iterator[httpx2.ServerSentEvent]:
    """An event holds a model's or a tool's whole output, so the library's limit of size is too low."""
    with closing(response), _failing():
        yield from httpx2.EventSource(response, max_event_size=None)


@contextmanager
def _failing(call: Call | None = None) -> Iterator[None]:
    try:
        try:
            yield
        except httpx2.LocalProtocolError as error:
            raise errors.InvalidRequest(f"The request cannot be sent: {error}.") from error
        except httpx2.RequestError as error:
            raise errors.Unreachable(f"No whole reply came: {error!r}.") from error
    except errors.GatewayError as error:
        error.key = call.key if call else None
        raise
