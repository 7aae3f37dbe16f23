"""Feishu and Lark: an app, or a group's custom bot."""

import base64
import hmac
import re
from collections.abc import Mapping
from urllib.parse import quote

import orjson

from runner.channels.messages import Outgoing, Sent
from runner.channels.services.adapter import NotSent, Received
from runner.channels.services.chat import JSON_TYPE, Chat, Json, pieces, value_of
from runner.channels.services.feishu import errors, events, sealing
from runner.channels.services.feishu.app import App
from runner.channels.wording import Worded
from runner.core import clock
from runner.spec.kinds import chat
from runner.spec.kinds.secret import Secret, secrets_in

MESSAGES = "im/v1/messages"


class Feishu(Chat):
    @property
    def spec(self) -> chat.Feishu:
        assert self.channel.feishu
        return self.channel.feishu

    @property
    def secrets_to_send(self) -> list[Secret]:
        return list(secrets_in([self.spec.app_secret, self.spec.webhook, self.spec.webhook_secret]))

    @property
    def secrets_to_receive(self) -> list[Secret]:
        needed = [self.spec.encrypt_key, self.spec.verification_token, self.spec.app_secret]
        return list(secrets_in(needed)) if self.spec.encrypt_key else []

    @property
    def max_bytes(self) -> int:
        """Of 20 and 30 kB, some goes to the other fields, and to what Feishu adds."""
        return 18_000 if self.spec.webhook else 27_000

    def layout(self, worded: Worded, link: str) -> Json:
        """A `text` message would have its tags and Markdown links read."""
        parts = [
            {"tag": "a", "text": piece, "href": piece} if is_link else {"tag": "text", "text": _inert(piece)}
            for piece, is_link in pieces(worded.text or " ", link)
        ]
        post = {"en_us": {"title": _inert(worded.subject), "content": [parts]}}
        content = {"post": post} if self.spec.webhook else orjson.dumps(post).decode()
        return {"msg_type": "post", "content": content}

    async def send(self, message: Outgoing) -> Sent:
        content = self.content_of(message)
        if self.spec.webhook:
            body = orjson.dumps(content | self._signature())
            errors.checked(await self.http.post(value_of(self.spec.webhook), headers=JSON_TYPE, content=body))
            return Sent()
        content["uuid"], root = message.id, (message.reply_to or {}).get("message")
        posted = await (self._reply(root, content) if root else self._announce(content))
        return Sent(posted["data"]["message_id"])

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Received:
        key, token = value_of(self.spec.encrypt_key), self.spec.verification_token
        payload = sealing.opened(key, value_of(token) if token else None, headers, body)
        if payload.get("type") == sealing.CHALLENGE:
            return Received(answer={"challenge": payload["challenge"]})
        if not (event := events.message_in(payload)):
            return Received()
        bot = await App(self.spec).bot_id() if event.message.mentions else ""
        return Received([events.incoming(event, bot)])

    async def _announce(self, content: Json) -> Json:
        if not (to := self.spec.to):
            raise NotSent("the channel has no `to`", is_final=True)
        path = f"{MESSAGES}?receive_id_type={'chat_id' if to.startswith('oc_') else 'open_id'}"
        return await App(self.spec).post(self.http, path, content | {"receive_id": to})

    async def _reply(self, root: str, content: Json) -> Json:
        app, path = App(self.spec), f"{MESSAGES}/{quote(root, safe='')}/reply"
        try:
            return await app.post(self.http, path, content | {"reply_in_thread": True}, is_reply=True)
        except errors.NoThreads:
            return await app.post(self.http, path, content, is_reply=True)

    def _signature(self) -> Json:
        if not self.spec.webhook_secret:
            return {}
        time = str(int(clock.now().timestamp()))
        key = f"{time}\n{value_of(self.spec.webhook_secret)}".encode(errors="replace")
        return {"timestamp": time, "sign": base64.b64encode(hmac.digest(key, b"", "sha256")).decode()}


def _inert(text: str) -> str:
    """No page promises that a post's text is never searched for a mention's tag, so that is broken up."""
    return re.sub(r"(?i)<(?=at\b)", "<\N{WORD JOINER}", text)
