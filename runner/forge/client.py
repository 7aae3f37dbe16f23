"""Calls a forge's API: signs in, waits out short limits, retries where that is safe, and reads pages."""

import time
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from runner.core import clock
from runner.core.secrets import Redactor
from runner.forge.address import Site
from runner.forge.base import ForgeError
from runner.forge.limits import Pace, wait_asked
from runner.forge.tokens import NEEDS, Token
from runner.forge.transport import Transport, Unreachable, message_of
from runner.git.link import Link

if TYPE_CHECKING:
    from httpx2 import Response

Json = Any
BACKOFF = (0.5, 2)
LONGEST_WAIT = 60
MAX_PAGES = 200
ACTIONS_SETTING = (
    'Turn on "Allow GitHub Actions to create and approve pull requests" under Settings > Actions > General, '
    "for the repository and its organization, or set RUNNER_FORGE_TOKEN to another token."
)
_GITHUB_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


class Refusal(ForgeError):
    def __init__(self, cause: str, suggestion: str, status: int, said: str) -> None:
        super().__init__(cause, suggestion)
        self.status, self.said = status, said


class _Fields(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise ForgeError(f"The forge's answer has no `{key}`.", "Check `forge` in Settings, and its version.")


class Client:
    def __init__(self, site: Site, token: Token, link: Link, redactor: Redactor) -> None:
        self.site, self._token, self._redactor, self._link = site, token, redactor, link
        self._transport = Transport(link, site.api)
        self._headers = {"Accept": "application/json", "Authorization": token.header(site)}
        self._headers |= _GITHUB_HEADERS if site.type == "github" else {}
        redactor.add([token.value, token.header(site).split()[-1]])
        self._pace = Pace()
        self._limited_until = 0.0

    def get(self, path: str, *, unless: Collection[int] = (), **query: str | int) -> Json:
        """Gives None for the statuses in `unless`."""
        try:
            return self._json(self._request("GET", f"{path}?{urlencode(query)}".rstrip("?")))
        except Refusal as refusal:
            if refusal.status in unless:
                return None
            raise

    def write(self, method: str, path: str, **fields: Json) -> Json:
        return self._json(self._request(method, path, fields))

    def pages(self, path: str, *, linked: bool = True, **query: str | int) -> Iterator[Json]:
        """Every item, fetched as needed. A list that has no links to its pages ends with an empty one."""
        query |= {"limit": 50} if self.site.type == "gitea" else {"per_page": 100}
        asked = urlencode(query)
        for page in range(2, MAX_PAGES + 2):
            answer = self._request("GET", f"{path}?{asked}")
            yield from (items := self._json(answer) or [])
            if not ("next" in answer.links if linked else items):
                return
            # Only the link's query is used, so that no link can lead the token elsewhere.
            asked = (
                urlsplit(answer.links["next"]["url"]).query if linked else urlencode(query | {"page": page})
            )
        raise ForgeError(f"{self.site.api}/{path} has more than {MAX_PAGES} pages.")

    def pause(self, seconds: float) -> None:
        if seconds > 0 and self._link.abandoned.wait(seconds):
            raise ForgeError(f"Stopped while waiting for {self.site.web}.")

    def _request(self, method: str, path: str, fields: Json = None) -> "Response":
        # A rate limit refuses before anything is done. After other faults, a write may have been done.
        can_repeat = method in ("GET", "PATCH")
        for backoff in (*BACKOFF, None):
            self._respect_limit(LONGEST_WAIT)
            if method != "GET" and self.site.type != "gitea":
                self.pause(self._pace.delay())
            try:
                answer = self._transport.send(method, f"{self.site.api}/{path}", self._headers, fields)
            except Unreachable as error:
                if backoff is None or (error.maybe_sent and not can_repeat):
                    raise
                self.pause(backoff)
                continue
            if answer.is_success:
                return answer
            if wait := wait_asked(answer):
                self._limited_until = time.monotonic() + wait
                self._respect_limit(LONGEST_WAIT if backoff else 0)
            elif answer.is_server_error and can_repeat and backoff:
                self.pause(backoff)
            else:
                break
        raise self._refusal(f"{method} {path.partition('?')[0]}", answer)

    def _respect_limit(self, patience: float) -> None:
        """Holds back every thread, since asking on during a limit can get the token banned."""
        wait = self._limited_until - time.monotonic()
        if wait > patience:
            until = clock.now() + timedelta(seconds=wait)
            cause = f"{self.site.web} limits this token's requests until {until:%Y-%m-%d %H:%M:%S} UTC."
            raise ForgeError(cause, "Run again after that.")
        self.pause(wait)

    def _json(self, answer: "Response") -> Json:
        try:
            return answer.json(object_hook=_Fields) if answer.content else None
        except ValueError:
            cause = f"{self.site.api} did not answer with JSON."
            raise ForgeError(cause, "Set `forge.url` in Settings to the address of the API.") from None

    def _refusal(self, request: str, answer: "Response") -> Refusal:
        status, token = answer.status_code, f"the token from {self._token.source}"
        said = self._redactor.text(message_of(answer))[:500] or answer.reason_phrase
        if "GitHub Actions is not permitted" in said:
            suggestion = ACTIONS_SETTING
        elif status == 401:
            suggestion = f"Renew {token}: it is wrong or has expired."
        elif status in (403, 404):
            suggestion = f"Check that {token} is for {self.site.repository}, with {NEEDS[self.site.type]}."
        elif answer.is_redirect:
            suggestion = "It has moved. Correct the remote's address, or `forge.url` in Settings."
        else:
            suggestion = "Try again later." if answer.is_server_error else "Run `runner doctor`."
        return Refusal(f"{self.site.web} answered {status} to {request}: {said}", suggestion, status, said)
