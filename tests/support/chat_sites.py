"""A chat's stand-in with the adapters that reach it, as the fixture `site`."""

import asyncio

import pytest

from runner.channels.services import adapter_of
from runner.channels.services.adapter import MaybeSent, NotSent
from runner.channels.wording import Wording
from runner.spec.kinds import Channel
from tests.support import chats
from tests.support.announcements import announced

WORDING = Wording()


class Site:
    def __init__(self, server):
        self.server = server
        self.app, self.hook = self.adapter(server.spec), self.adapter(server.webhook_spec)

    def adapter(self, spec):
        return adapter_of("chat", Channel.model_validate(spec), WORDING)

    def send(self, message=None, through=None):
        async def once(adapter):
            try:
                return await adapter.send(message or announced())
            finally:
                await adapter.close()

        return asyncio.run(once(through or self.app))

    def outcome(self, answer, **how):
        self.server.fails(answer)
        with pytest.raises((NotSent, MaybeSent)) as raised:
            self.send(**how)
        error = raised.value
        assert not any(secret in str(error) for secret in self.server.env.values())
        if isinstance(error, MaybeSent):
            return "maybe"
        return "final" if error.is_final else "gone" if error.is_gone else error.retry_after or "later"

    def receive(self, said, **changes):
        said = vars(said) | changes
        return asyncio.run(self.app.receive(said["headers"], said["body"]))

    def heard(self, *text, **how):
        return self.receive(self.server.says(*text, **how)).messages


@pytest.fixture
def site(request, monkeypatch):
    with request.param() as server:
        monkeypatch.setattr("runner.channels.services.feishu.app._KNOWN", {})
        for name, value in server.env.items():
            monkeypatch.setenv(name, value + "\n")
        yield Site(server)


def on(*services):
    return pytest.mark.parametrize("site", services, indirect=True)


both, slack, feishu = on(chats.Slack, chats.Feishu), on(chats.Slack), on(chats.Feishu)
