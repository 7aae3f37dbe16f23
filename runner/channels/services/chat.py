"""What Slack and Feishu share."""

import hmac
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson

from runner.channels.messages import Outgoing
from runner.channels.services.adapter import Adapter
from runner.channels.services.http import Http
from runner.channels.wording import Worded
from runner.core import clock
from runner.spec.kinds.secret import Secret

if TYPE_CHECKING:
    from httpx2 import Response

Json = dict[str, Any]
JSON_TYPE = {"content-type": "application/json; charset=utf-8"}


class Chat(Adapter):
    accepted = 200

    @property
    def max_bytes(self) -> int:
        raise NotImplementedError

    def layout(self, worded: Worded, link: str) -> Json:
        """The fields of a request that hold the message, in a form where the service reads no markup."""
        raise NotImplementedError

    def cuts(self, message: Outgoing) -> bool:
        return self._worded(message).is_cut

    def content_of(self, message: Outgoing) -> Json:
        return self.layout(self._worded(message), _link_of(message))

    async def close(self) -> None:
        await self.http.close()

    @cached_property
    def http(self) -> Http:
        return Http()

    def _worded(self, message: Outgoing) -> Worded:
        def fits(worded: Worded) -> bool:
            return len(orjson.dumps(self.layout(worded, _link_of(message)))) <= self.max_bytes

        return self.wording.of(message, takes_replies=bool(self.secrets_to_receive), fits=fits)


def pieces(text: str, link: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is the link. No other address is made one, since a model may have written it."""
    parts = re.split(rf"(?<!\S)({re.escape(link)})(?!\S)", text) if link else [text]
    return ((part, index % 2 == 1) for index, part in enumerate(parts) if part)


def value_of(secret: Secret | None) -> str:
    return secret.value.strip() if secret else ""


def is_same(own: str, given: str) -> bool:
    return hmac.compare_digest(own.encode(errors="replace"), given.encode(errors="replace"))


def fields_of(answer: "Response") -> Json:
    """Empty for what a proxy on the way may have answered."""
    try:
        fields = orjson.loads(answer.content)
    except orjson.JSONDecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}


def stamp_of(unix_seconds: float) -> str:
    return clock.stamp(datetime.fromtimestamp(unix_seconds, UTC))


def unread(what: str) -> str:
    """Tells the agent that there was more than the text."""
    return f"[{what} was attached, and was not passed on]"


def _link_of(message: Outgoing) -> str:
    link: str = message.data.get("request", {}).get("url") or message.data.get("pull_request") or ""
    return link if link.startswith(("https://", "http://")) else ""
