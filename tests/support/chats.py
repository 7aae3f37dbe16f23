"""Stand-ins for Slack and Feishu on loopback. tests/channels/test_chat_sdks.py holds them to the SDKs.

`spec` is a Channel's, and `env` holds its secrets. `messages` are what the runner posted, each with `id`,
`to`, `thread` and `text`. `says` gives the request that the service would make for a person's message.
"""

import base64
import hashlib
import hmac
import itertools
import json
import os
import re
import threading
import time
from types import SimpleNamespace as Record

from tests.support.forge_server import Answer, Loopback


class _Chat(Loopback):
    def __init__(self):
        super().__init__()
        self.messages, self._counter = [], itertools.count(1)
        self.is_hanging, self._go_on = threading.Event(), threading.Event()

    def __exit__(self, *_):
        self.go_on()
        super().__exit__()

    def fails(self, *answers, after_doing=False):
        """The next posts get these answers. `Answer(None)` drops the connection."""
        left = list(answers)

        def fault(request):
            if not left or not _is_post(request):
                return None
            if after_doing:
                self.answer(request)
            return left.pop(0)

        self.faults.append(fault)

    def hangs(self, after_doing=False):
        """The next post sets `is_hanging`, and is dropped at `go_on()`."""
        self.is_hanging.clear()
        self._go_on.clear()

        def fault(request):
            if self.is_hanging.is_set() or not _is_post(request):
                return None
            if after_doing:
                self.answer(request)
            self.is_hanging.set()
            self._go_on.wait()
            return Answer(None)

        self.faults.append(fault)

    def go_on(self):
        self._go_on.set()

    def _keep(self, to, thread, text):
        self.messages.append(Record(id=self._new_id(), to=to, thread=thread, text=text))
        return self.messages[-1].id


class Slack(_Chat):
    BOT, ROOM, TOKEN, SIGNING_SECRET = "U0BOT", "C0ROOM", "xoxb-for-tests", "signing-secret-for-tests"

    def __init__(self):
        super().__init__()
        app = {"token": {"env": "SLACK_TOKEN"}, "signingSecret": {"env": "SLACK_SIGNING_SECRET"}}
        self.spec = {"type": "slack", "slack": app | {"to": self.ROOM, "api": f"{self.url}/api"}}
        self.webhook_spec = {"type": "slack", "slack": {"webhook": {"env": "SLACK_WEBHOOK"}, "api": self.url}}
        self.env = {
            "SLACK_TOKEN": self.TOKEN,
            "SLACK_SIGNING_SECRET": self.SIGNING_SECRET,
            "SLACK_WEBHOOK": f"{self.url}/services/T0/B0/unguessable",
        }

    def answer(self, request):
        fields = request.fields
        parts = fields["blocks"][0]["elements"][0]["elements"]
        text = "".join(part.get("text") or part["url"] for part in parts)
        if request.path == "/services/T0/B0/unguessable":
            self._keep("webhook", None, text)
            return Answer(200, b"ok")
        if request.path != "/api/chat.postMessage":
            return Answer(404, b"no_service")
        if request.headers["Authorization"] != f"Bearer {self.TOKEN}":
            return Answer(200, {"ok": False, "error": "invalid_auth"})
        ts = self._keep(fields["channel"], fields.get("thread_ts"), text)
        return Answer(200, {"ok": True, "channel": fields["channel"], "ts": ts})

    def says(self, text, sender="U0ANA", thread=None, mentions_bot=True, **more):
        """`thread` is the `id` of its first message. `more` replaces fields of the event."""
        text = f"<@{self.BOT}> {text}" if mentions_bot else text
        event = {"type": "message", "user": sender, "text": text, "ts": self._new_id(), "channel": self.ROOM}
        event |= ({"thread_ts": thread} if thread else {}) | more
        payload = {
            "type": "event_callback",
            "event_id": f"Ev{next(self._counter)}",
            "authorizations": [{"team_id": "T0", "user_id": self.BOT, "is_bot": True}],
            "event": event,
        }
        return Record(id=event["ts"], **vars(self.signed(payload)))

    def signed(self, payload, age=0):
        body, timestamp = json.dumps(payload).encode(), str(int(time.time() - age))
        mac = hmac.digest(self.SIGNING_SECRET.encode(), f"v0:{timestamp}:".encode() + body, "sha256")
        headers = {"x-slack-request-timestamp": timestamp, "x-slack-signature": f"v0={mac.hex()}"}
        return Record(headers=headers | {"content-type": "application/json"}, body=body, payload=payload)

    def _new_id(self):
        return f"{time.time():.6f}"


class Feishu(_Chat):
    ROOM, APP, APP_SECRET, ACCESS = "oc_room", "cli_tests", "app-secret-for-tests", "t-for-tests"
    KEY, TOKEN, BOT_SECRET = "encrypt-key-for-tests", "verification-for-tests", "bot-secret-for-tests"

    def __init__(self):
        super().__init__()
        app = {
            "appId": self.APP,
            "appSecret": {"env": "FEISHU_SECRET"},
            "encryptKey": {"env": "FEISHU_KEY"},
            "verificationToken": {"env": "FEISHU_TOKEN"},
        }
        bot = {"webhook": {"env": "FEISHU_WEBHOOK"}, "webhookSecret": {"env": "FEISHU_WEBHOOK_SECRET"}}
        self.spec = {"type": "feishu", "feishu": app | {"to": self.ROOM, "api": self.url}}
        self.webhook_spec = {"type": "feishu", "feishu": bot | {"api": self.url}}
        self.env = {
            "FEISHU_SECRET": self.APP_SECRET,
            "FEISHU_KEY": self.KEY,
            "FEISHU_TOKEN": self.TOKEN,
            "FEISHU_WEBHOOK": f"{self.url}/open-apis/bot/v2/hook/unguessable",
            "FEISHU_WEBHOOK_SECRET": self.BOT_SECRET,
        }

    def answer(self, request):
        """Unlike Feishu it posts again for a `uuid` that it knows, so that a test sees every repeat."""
        fields = request.fields
        if request.path == "/open-apis/auth/v3/tenant_access_token/internal":
            if fields != {"app_id": self.APP, "app_secret": self.APP_SECRET}:
                return Answer(200, {"code": 10014, "msg": "app secret invalid"})
            return Answer(200, {"code": 0, "msg": "ok", "tenant_access_token": self.ACCESS, "expire": 7200})
        if request.path == "/open-apis/bot/v2/hook/unguessable":
            mac = hmac.digest(f"{fields.get('timestamp')}\n{self.BOT_SECRET}".encode(), b"", "sha256")
            if fields.get("sign") != base64.b64encode(mac).decode():
                return Answer(200, {"code": 19021, "msg": "sign match fail"})
            self._keep("webhook", None, _text_of(fields["content"]["post"]))
            return Answer(200, {"code": 0, "msg": "success", "data": {}})
        if request.path == "/open-apis/bot/v3/info" and request.method == "GET":
            return Answer(200, {"code": 0, "msg": "ok", "bot": {"open_id": "ou_bot"}})
        if not (found := re.fullmatch(r"/open-apis/im/v1/messages(?:/(\w+)/reply)?", request.path)):
            return Answer(404, b"404 page not found")
        if request.headers["Authorization"] != f"Bearer {self.ACCESS}":
            return Answer(400, {"code": 99991663, "msg": "Invalid access token"})
        if len(fields["uuid"]) > 50 or len(fields["content"].encode()) > 30_000:
            return Answer(400, {"code": 230025, "msg": "too long"})
        id = self._keep(fields.get("receive_id"), found[1], _text_of(json.loads(fields["content"])))
        return Answer(200, {"code": 0, "msg": "success", "data": {"message_id": id}})

    def says(self, text, sender="ou_ana", thread=None, mentions_bot=True, sender_type="user", **more):
        """`thread` is the `id` of its first message. `more` replaces fields of the message."""
        now = str(int(time.time() * 1000))
        bot = {"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Runner", "mentioned_type": "bot"}
        message = {
            "message_id": self._new_id(),
            "create_time": now,
            "chat_id": self.ROOM,
            "chat_type": "group",
            "message_type": "text",
            "content": json.dumps({"text": f"@_user_1 {text}" if mentions_bot else text}),
        }
        message |= {"mentions": [bot]} if mentions_bot else {}
        message |= ({"root_id": thread, "parent_id": thread, "thread_id": "omt_1"} if thread else {}) | more
        header = {"event_id": f"e{next(self._counter)}", "event_type": "im.message.receive_v1"}
        payload = {
            "schema": "2.0",
            "header": header | {"create_time": now, "token": self.TOKEN, "app_id": self.APP},
            "event": {
                "sender": {"sender_id": {"open_id": sender}, "sender_type": sender_type},
                "message": message,
            },
        }
        return Record(id=message["message_id"], **vars(self.signed(payload)))

    def signed(self, payload):
        body, timestamp, nonce = self.encrypted(payload), str(int(time.time())), os.urandom(4).hex()
        headers = {
            "x-lark-request-timestamp": timestamp,
            "x-lark-request-nonce": nonce,
            "x-lark-signature": hashlib.sha256((timestamp + nonce + self.KEY).encode() + body).hexdigest(),
        }
        return Record(headers=headers | {"content-type": "application/json"}, body=body, payload=payload)

    def encrypted(self, payload):
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        plain, iv = json.dumps(payload).encode(), os.urandom(16)
        missing = 16 - len(plain) % 16
        cipher = Cipher(algorithms.AES(hashlib.sha256(self.KEY.encode()).digest()), modes.CBC(iv))
        sealed = iv + cipher.encryptor().update(plain + bytes([missing]) * missing)
        return json.dumps({"encrypt": base64.b64encode(sealed).decode()}).encode()

    def _new_id(self):
        return f"om_{next(self._counter)}"


def _is_post(request):
    return request.method == "POST" and "/auth/" not in request.path


def _text_of(post):
    lines = ["".join(part["text"] for part in line) for line in post["en_us"]["content"]]
    return "\n".join([post["en_us"]["title"], *lines])
