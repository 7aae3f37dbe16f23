"""The other end of a webhook Channel. It takes only what the `standardwebhooks` library would sign alike."""

import base64
from datetime import UTC, datetime
from types import SimpleNamespace as Record

from standardwebhooks import Webhook

from tests.support.chats import _Chat
from tests.support.forge_server import Answer
from tests.support.project import spec

SECRET = "whsec_" + base64.b64encode(b"a key for these tests only").decode()


class Receiver(_Chat):
    def __init__(self):
        super().__init__()
        self.env = {"HOOK_SECRET": SECRET}

    def channel(self, name="hook", **fields):
        """A file with a Channel, whose messages have its name as their `to`."""
        usual = {"type": "webhook", "url": f"{self.url}/{name}", "secret": {"env": "HOOK_SECRET"}}
        return {f"specs/{name}.yaml": spec("Channel", name, **usual | fields)}

    def answer(self, request):
        id, time = request.headers["webhook-id"], int(request.headers["webhook-timestamp"])
        # Not `verify`, since a test may have set the runner's clock.
        signature = Webhook(SECRET).sign(id, datetime.fromtimestamp(time, UTC), request.body.decode())
        if signature not in request.headers["webhook-signature"].split():
            return Answer(400)
        self.messages.append(Record(id=id, to=request.path[1:], **request.fields))
        return Answer(200)

    def heard(self, channel="hook", run=None):
        """The types, in order."""
        own = (each for each in self.messages if each.to == channel)
        return [each.type for each in own if run in (None, each.data.get("run"))]

    def data(self, type, channel="hook"):
        return [each.data for each in self.messages if (each.to, each.type) == (channel, type)]
