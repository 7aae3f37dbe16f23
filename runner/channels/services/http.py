"""Requests to a service, which tell what surely was not sent from what may have been."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from runner.channels.services.adapter import MaybeSent, NotSent
from runner.core import clock
from runner.spec.kinds.hosts import is_loopback, is_private_enough

if TYPE_CHECKING:
    from httpx2 import AsyncClient, Response

CONNECT_SECONDS = 5
KEPT_BYTES = 1_000_000  # of an answer
# A server that closes an idle connection just as it is used again would leave a message in doubt.
IDLE_SECONDS = 1
_OF_THE_MESSAGE = (400, 413, 415, 422)


class Http:
    """It follows no redirect, and quotes no address, which may be a secret. Its caller keeps the time."""

    def __init__(self) -> None:
        self._clients: dict[bool, AsyncClient] = {}

    async def post(self, url: str, **request: Any) -> "Response":
        return await self.request("POST", url, **request)

    async def request(self, method: str, url: str, **request: Any) -> "Response":
        """Takes httpx's `headers`, `json` and `content`. Gives any answer, or raises NotSent or MaybeSent."""
        import httpx2

        try:
            if not is_private_enough(url):
                raise NotSent("its address must start with https://, unless it is on this machine")
            client = self._client(url)
            built = client.build_request(method, url, **request)
        except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
            why = (
                f"its address, a header, the proxy or the certificates are unusable ({type(error).__name__})"
            )
            raise NotSent(why) from None
        try:
            return await _kept(await client.send(built, stream=True))
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise NotSent(f"it could not be reached ({str(error) or 'no answer in time'})") from None
        except httpx2.LocalProtocolError:
            raise NotSent("a header is not valid; check the channel's secrets") from None
        except httpx2.RequestError as error:
            raise MaybeSent(f"the connection broke ({type(error).__name__})") from None

    async def close(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    def _client(self, url: str) -> "AsyncClient":
        import httpx2

        parts = urlsplit(url)
        is_local = is_loopback(parts.hostname or "")  # which a proxy would take for itself
        if is_local not in self._clients:
            limits = httpx2.Limits(keepalive_expiry=IDLE_SECONDS)
            self._clients[is_local] = httpx2.AsyncClient(
                headers={"User-Agent": "gitops-runner", "Accept-Encoding": "identity"},
                timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
                limits=limits,
                transport=httpx2.AsyncHTTPTransport(limits=limits) if is_local else None,
            )
        return self._clients[is_local]


def require_success(answer: "Response", final: tuple[int, ...] = _OF_THE_MESSAGE) -> None:
    """After a server's error the message may have been taken, unless it says that it is unavailable."""
    status, why = answer.status_code, f"it answered {answer.status_code}"
    if answer.is_success:
        return
    if answer.is_server_error and status != 503:
        raise MaybeSent(why, retry_after=retry_after(answer))
    why += ", and redirects are not followed" if 300 <= status < 400 else ""
    raise NotSent(why, is_final=status in final, is_gone=status == 410, retry_after=retry_after(answer))


def retry_after(answer: "Response") -> float | None:
    asked = answer.headers.get("retry-after", "")
    with suppress(ValueError, TypeError, OverflowError):
        return (
            float(asked) if asked.isdigit() else (parsedate_to_datetime(asked) - clock.now()).total_seconds()
        )
    return None


async def _kept(answer: "Response") -> "Response":
    """The status stands, whatever becomes of the body."""
    import httpx2

    content = bytearray()
    try:
        with suppress(httpx2.RequestError):
            async for chunk in answer.aiter_raw():
                content += chunk
                if len(content) > KEPT_BYTES:
                    break
    finally:
        await answer.aclose()
    headers = [(name, value) for name, value in answer.headers.raw if name.lower() != b"content-encoding"]
    return httpx2.Response(answer.status_code, headers=headers, content=bytes(content))
