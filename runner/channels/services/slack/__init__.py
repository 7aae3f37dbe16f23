"""Slack: an app's bot token, or an incoming webhook."""

from collections.abc import Mapping
from html import escape

import orjson

from runner.channels.messages import Outgoing, Sent
from runner.channels.services.adapter import NotSent, Received
from runner.channels.services.chat import JSON_TYPE, Chat, Json, fields_of, pieces, value_of
from runner.channels.services.slack import errors, events
from runner.channels.wording import Worded
from runner.spec.kinds import chat
from runner.spec.kinds.secret import Secret, secrets_in

_INERT = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}


class Slack(Chat):
    @property
    def spec(self) -> chat.Slack:
        assert self.channel.slack
        return self.channel.slack

    @property
    def secrets_to_send(self) -> list[Secret]:
        return list(secrets_in([self.spec.token, self.spec.webhook]))

    @property
    def secrets_to_receive(self) -> list[Secret]:
        return list(secrets_in(self.spec.signing_secret))

    @property
    def max_bytes(self) -> int:
        """Slack documents no limit for all blocks together, but refuses them from about 13,000 characters."""
        return 12_000

    def layout(self, worded: Worded, link: str) -> Json:
        parts: list[Json] = [{"type": "text", "text": worded.subject + "\n", "style": {"bold": True}}]
        for piece, is_link in pieces(worded.text, link):
            parts.append({"type": "link", "url": piece} if is_link else {"type": "text", "text": piece})
        blocks = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": parts}]}]
        return {"text": escape(worded.subject, quote=False), "blocks": blocks} | _INERT

    async def send(self, message: Outgoing) -> Sent:
        content = self.content_of(message)
        if self.spec.webhook:
            address, body = value_of(self.spec.webhook), orjson.dumps(content)
            errors.check_webhook(await self.http.post(address, headers=JSON_TYPE, content=body))
            return Sent()
        if not (to := message.reply_to or (self.spec.to and {"channel": self.spec.to})):
            raise NotSent("the channel has no `to`", is_final=True)
        answer = await self.http.post(
            f"{self.spec.api}/chat.postMessage",
            headers=JSON_TYPE | {"authorization": f"Bearer {value_of(self.spec.token)}"},
            content=orjson.dumps(content | to),
        )
        errors.check(answer, is_reply=bool(message.reply_to))
        posted = fields_of(answer)
        return Sent(events.id_of(posted["channel"], posted["ts"]))

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Received:
        events.verify(value_of(self.spec.signing_secret), headers, body)
        return events.received(body)
