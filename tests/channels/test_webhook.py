"""The webhook adapter beside the `standardwebhooks` library."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from runner.channels import courier, outbox
from runner.channels.messages import Outgoing
from runner.channels.services import adapter_of
from runner.channels.services.adapter import Forged
from runner.spec.kinds import Channel
from tests.docs.generate import ROOT
from tests.docs.test_manual import blocks
from tests.support.model_server import say
from tests.support.project import spec
from tests.support.receiver import SECRET, Receiver

BODY = json.dumps({"text": "Grüße", "inReplyTo": "msg_1"}, ensure_ascii=False)


def adapter(monkeypatch, secret=SECRET, url=""):
    monkeypatch.setenv("HOOK_SECRET", secret)
    monkeypatch.setenv("HOOK_URL", url)
    fields = {"type": "webhook", "url": {"env": "HOOK_URL"}, "secret": {"env": "HOOK_SECRET"}}
    return adapter_of("hook", Channel.model_validate(fields))


def signed(secret, minutes_ago=0):
    at = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    signature = f"v1,b2xk {Webhook(secret).sign('id-1', at, BODY)}"
    return {
        "webhook-id": "id-1",
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": signature,
    }


def attempt(webhook, tmp_path):
    message = Outgoing(id="msg_1", type="reply", at="2027-01-01T00:00:00.000Z", data={"text": "Grüße"})

    async def send():
        with (tmp_path / "record").open("wb") as record:
            batch = [outbox.Delivery(channel="hook", message=message, queued_at="")]
            attempts = await courier.carry(webhook, batch, record, lambda: True)
        await webhook.close()
        return attempts["msg_1"]

    return asyncio.run(send())


@pytest.mark.parametrize("secret", [SECRET, SECRET[6:], SECRET.rstrip("="), f"{SECRET}\r\n", "0f" * 32])
def test_both_ends_agree_on_a_secret_however_it_is_written(monkeypatch, tmp_path, secret):
    with Receiver() as receiver:
        webhook = adapter(monkeypatch, secret, receiver.url)
        attempt(webhook, tmp_path)
    [request] = receiver.requests
    assert Webhook(secret).verify(request.body, dict(request.headers))["data"] == {"text": "Grüße"}
    [message] = asyncio.run(webhook.receive(signed(secret), BODY.encode())).messages
    assert (message.id, message.text, message.follows) == ("id-1", "Grüße", ["msg_1"])


def test_what_is_changed_old_or_signed_with_another_key_is_refused(monkeypatch):
    webhook, other_id = adapter(monkeypatch), signed(SECRET) | {"webhook-id": "id-2"}
    headers = [{}, other_id, signed(SECRET, 6), signed(SECRET, -6), signed("whsec_b3RoZXI=")]
    for each, body in [(signed(SECRET), BODY + " "), *((each, BODY) for each in headers)]:
        with pytest.raises(Forged):
            asyncio.run(webhook.receive(each, body.encode()))


def test_no_failure_quotes_a_secret_address_and_a_hang_is_cut_off(monkeypatch, tmp_path):
    with Receiver() as receiver:
        receiver.hangs()
        (webhook := adapter(monkeypatch, url=f"{receiver.url}/unguessable")).patience = 0.05
        assert attempt(webhook, tmp_path).reason == "it did not answer within 0.05 s"
    for url in (f"{receiver.url}/unguessable", "unguessable", "http://127.0.0.1:port/unguessable"):
        failed = attempt(adapter(monkeypatch, url=url), tmp_path)
        assert (failed.outcome, "unguessable" in failed.reason) == ("not_sent", False)


def test_the_manual_s_channel_reaches_the_manual_s_receiver(project, ready):
    page, receiving, seen = ROOT / "docs/channels.md", {}, {}
    exec(blocks(page, "python")[0], receiving)
    with Receiver() as receiver:
        channel = blocks(page, "yaml")[0].replace("https://example.org", receiver.url)
        job = spec("Mission", "job", {"owner": "web"}, agent="coder", goal="Answer.")
        ready(lambda request: say("Done."), {"specs/hook.yaml": channel, "specs/job.yaml": job})
        project.runner("reconcile", env=receiver.env)
    for request in receiver.requests * 2:
        receiving["receive"](SECRET, dict(request.headers), request.body, seen)
    [event], shown = seen.values(), json.loads(blocks(page, "json")[0])
    assert (event["type"], [*event], [*event["data"]]) == (shown["type"], [*shown], [*shown["data"]])
