"""Calls in an app's name. A process keeps its token and its bot's id, in memory only."""

import asyncio
from dataclasses import dataclass

import orjson

from runner.channels.services.adapter import MaybeSent, NotSent
from runner.channels.services.chat import JSON_TYPE, Json, value_of
from runner.channels.services.feishu import errors
from runner.channels.services.http import Http
from runner.core import clock
from runner.core.errors import RunnerError
from runner.spec.kinds import chat

TOKEN_SECONDS = 10  # well within a send's patience, so that a slow token leaves no message in doubt
MARGIN_SECONDS = 600  # Feishu gives a new token in the last 30 minutes of the old one


@dataclass
class _Known:
    token: str = ""
    good_until: float = 0
    bot: str = ""


_KNOWN: dict[tuple[str, ...], _Known] = {}


class App:
    def __init__(self, spec: chat.Feishu) -> None:
        self._api = f"{spec.api}/open-apis"
        self._login = {"app_id": spec.app_id or "", "app_secret": value_of(spec.app_secret)}
        self._known = _KNOWN.setdefault((self._api, *self._login.values()), _Known())

    async def post(self, http: Http, path: str, fields: Json, *, is_reply: bool = False) -> Json:
        return await self._call(http, "POST", path, orjson.dumps(fields), is_reply)

    async def bot_id(self) -> str:
        """Nothing in an event tells a mention of this bot from that of another."""
        if not self._known.bot:
            http = Http()
            try:
                async with asyncio.timeout(TOKEN_SECONDS):
                    self._known.bot = (await self._call(http, "GET", "bot/v3/info"))["bot"]["open_id"]
            except (NotSent, MaybeSent, TimeoutError, KeyError) as error:
                raise RunnerError(
                    f"Feishu did not name the app's bot: {str(error) or 'no answer'}."
                ) from None
            finally:
                await http.close()
        return self._known.bot

    async def _call(
        self, http: Http, method: str, path: str, body: bytes | None = None, is_reply: bool = False
    ) -> Json:
        headers = JSON_TYPE | {"authorization": f"Bearer {await self._token(http)}"}
        answer = await http.request(method, f"{self._api}/{path}", headers=headers, content=body)
        try:
            return errors.checked(answer, is_reply=is_reply)
        except errors.StaleToken:
            self._known.good_until = 0
            raise

    async def _token(self, http: Http) -> str:
        if (now := clock.now().timestamp()) >= self._known.good_until:
            url = f"{self._api}/auth/v3/tenant_access_token/internal"
            try:
                async with asyncio.timeout(TOKEN_SECONDS):
                    given = errors.checked(await http.post(url, json=self._login))
                self._known.token = given["tenant_access_token"]
                self._known.good_until = now + given["expire"] - MARGIN_SECONDS
            except (NotSent, MaybeSent, TimeoutError, KeyError) as error:
                # Whatever became of this request, the message has not left, and is not at fault.
                wait = getattr(error, "retry_after", None)
                raise NotSent(f"it got no token: {str(error) or 'no answer'}", retry_after=wait) from None
        return self._known.token
