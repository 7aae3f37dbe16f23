"""The adapters of Slack and Feishu, against their stand-ins."""

import json
import re
import time
from dataclasses import replace
from datetime import timedelta

import pytest

from runner.channels.services.adapter import Forged, NotSent
from runner.channels.wording import Wording
from runner.core import clock
from runner.core.errors import RunnerError
from runner.spec.catalog import load
from tests.docs.generate import ROOT
from tests.support import chats
from tests.support.announcements import PULL, announced, request
from tests.support.chat_sites import both, feishu, slack
from tests.support.forge_server import Answer

HOSTILE = '<!channel> <@U1> <at user_id="all">x</at> <https://a.example|b> [b](https://a.example) &amp;'


@both
def test_a_conversation_stays_in_its_thread(site):
    server, start = site.server, site.server.says("Fix the slugs.")
    [asked] = site.receive(start).messages
    assert (asked.text, asked.follows, asked.is_addressed) == ("Fix the slugs.", [], True)
    assert abs(clock.seconds_between(asked.at, clock.later(0))) < 60
    site.send(replace(request("Which?"), reply_to=asked.reply_to))
    assert server.messages[-1].thread == start.id and "│ Which?" in server.messages[-1].text
    [answer] = site.heard("Both.", thread=start.id, mentions_bot=False)
    assert (answer.follows, answer.reply_to, answer.is_addressed) == ([asked.id], asked.reply_to, False)
    assert answer.sender == asked.sender != "" and answer.id != asked.id

    sent = site.send()
    assert (server.messages[-1].to, server.messages[-1].thread) == (server.ROOM, None)
    assert site.heard("Thanks.", thread=server.messages[-1].id)[0].follows == [sent.id]
    site.send(request("Which?"), site.hook)
    assert server.messages[-1].to == "webhook" and "Reply" not in server.messages[-1].text


@both
def test_a_message_fits_its_service_and_it_is_known_if_a_request_was_cut(site):
    limits = (13_000, 13_000) if isinstance(site.server, chats.Slack) else (30_000, 20_000)
    for adapter, limit in zip((site.app, site.hook), limits, strict=True):
        for count, is_cut in (300, False), (5_000, True):
            message = request('"\n漢😀' * count + "END", "action")
            site.send(message, adapter)
            text, size = (
                site.server.messages[-1].text,
                int(site.server.requests[-1].headers["Content-Length"]),
            )
            assert adapter.cuts(message) == is_cut == ("END" not in text)
            assert PULL in text and limit * 0.85 * is_cut < size < limit


@slack
def test_slack_is_given_no_markup(site):
    for adapter in site.app, site.hook:
        site.send(announced(answer=f"{HOSTILE} {PULL}.evil.example", run=HOSTILE), adapter)
        fields = site.server.requests[-1].fields
        parts = fields["blocks"][0]["elements"][0]["elements"]
        assert [each for each in parts if each["type"] != "text"] == [{"type": "link", "url": PULL}]
        assert HOSTILE in parts[1]["text"] and "<" not in fields["text"] and "&amp;amp;" in fields["text"]
        assert fields["unfurl_links"] is fields["unfurl_media"] is fields["mrkdwn"] is False


@feishu
def test_feishu_is_given_no_markup(site):
    site.send(announced(answer=HOSTILE, run=HOSTILE))
    fields = site.server.requests[-1].fields
    [parts] = json.loads(fields["content"])["en_us"]["content"]
    assert [each for each in parts if each["tag"] != "text"] == [{"tag": "a", "text": PULL, "href": PULL}]
    assert (fields["msg_type"], fields["uuid"]) == ("post", "msg_1") and "<at" not in fields["content"]


@slack
def test_slacks_errors(site):
    def refusal(error):
        return Answer(200, {"ok": False, "error": error})

    for answer, outcome in [
        (Answer(429, {"ok": False, "error": "ratelimited"}, {"Retry-After": "7"}), 7),
        (refusal("rate_limited"), 30),
        (refusal("invalid_auth"), "later"),
        (refusal("not_in_channel"), "later"),
        (refusal("msg_blocks_too_long"), "final"),
        (refusal("internal_error"), "maybe"),
        (refusal("fatal_error"), "maybe"),
        (refusal(site.server.env["SLACK_TOKEN"]), "maybe"),
        (Answer(200, b"<html>"), "maybe"),
        (Answer(502, b"<html>"), "maybe"),
        (Answer(503, b"<html>"), "later"),
        (Answer(None), "maybe"),
    ]:
        assert site.outcome(answer) == outcome, answer.body
    reply = announced(reply_to={"channel": "C1", "thread_ts": "1.1"})
    assert site.outcome(refusal("not_in_channel"), message=reply) == "final"
    for status, body, outcome in [
        (400, b"invalid_payload", "final"),
        (403, b"action_prohibited", "later"),
        (404, b"no_service", "gone"),
        (410, b"channel_is_archived", "gone"),
        (500, b"rollup_error", "maybe"),
        (200, b"<html>", "maybe"),
    ]:
        assert site.outcome(Answer(status, body), through=site.hook) == outcome, body


@feishu
def test_feishus_errors(site, monkeypatch):
    def refusal(code, status=400, headers=None):
        return Answer(status, {"code": code, "msg": site.server.env["FEISHU_SECRET"]}, headers)

    for answer, outcome in [
        (refusal(99991400, 429, {"x-ogw-ratelimit-reset": "7"}), 7),
        (refusal(230020), 30),
        (refusal(230002), "later"),
        (refusal(99991672), "later"),
        (refusal(230025), "final"),
        (refusal(230049), "maybe"),
        (refusal(2200, 500), "maybe"),
        (Answer(200, b"<html>"), "maybe"),
        (Answer(404, b"<html>"), "later"),
        (Answer(None), "maybe"),
    ]:
        assert site.outcome(answer) == outcome, answer.body
    reply = announced(reply_to={"message": "om_0"})
    assert site.outcome(refusal(230002), message=reply) == "final"
    site.server.fails(refusal(230071))
    site.send(reply)
    assert [each.fields.get("reply_in_thread") for each in site.server.requests[-2:]] == [True, None]
    assert site.outcome(refusal(11232, 200), through=site.hook) == 30
    monkeypatch.setenv("FEISHU_WEBHOOK_SECRET", "another")
    with pytest.raises(NotSent, match="check `webhookSecret`"):
        site.send(through=site.hook)
    assert len(site.server.messages) == 1


@feishu
def test_feishus_token_is_kept_until_it_is_old_or_refused(site, monkeypatch):
    def tokens_after_a_send():
        site.send(through=site.adapter(site.server.spec))
        return sum("/auth/" in each.path for each in site.server.requests)

    site.server.fail("POST", "/internal", Answer(None), Answer(500), Answer(400))
    for _ in range(3):
        with pytest.raises(NotSent, match="no token") as raised:
            site.send()
        assert not raised.value.is_final
    assert [tokens_after_a_send(), tokens_after_a_send()] == [4, 4]
    assert site.outcome(Answer(400, {"code": 99991663})) == "later"
    assert tokens_after_a_send() == 5
    later = clock.now() + timedelta(minutes=111)
    monkeypatch.setattr(clock, "now", lambda: later)
    assert tokens_after_a_send() == 6
    monkeypatch.setenv("FEISHU_SECRET", "another")
    with pytest.raises(NotSent, match="check `appId`, `appSecret`"):
        site.send()


@both
def test_only_what_the_service_signed_is_taken(site, monkeypatch):
    said = site.server.says("Hello")
    changed = [{"headers": {}}, {"body": said.body + b" "}, {"body": b"[]"}, {"body": b"\xff"}]
    changed += [{"headers": said.headers | {name: "é1"}} for name in said.headers if name.startswith("x-")]
    for change in changed:
        with pytest.raises(Forged):
            site.receive(said, **change)
    site.server.SIGNING_SECRET = site.server.KEY = ""
    for name in site.server.env:
        monkeypatch.delenv(name)
    with pytest.raises(Forged):
        site.heard("Signed with the secret that this machine lacks")


@slack
def test_what_slack_posts(site):
    server = site.server
    assert site.receive(server.signed({"type": "url_verification", "challenge": "c"})).answer == {
        "challenge": "c"
    }
    said = server.says("Hello", channel_type="channel")
    twin = server.says("Hello", type="app_mention", ts=said.id)
    retry = server.signed(said.payload, age=-60)
    assert site.receive(said) == site.receive(twin) == site.receive(retry)
    for age in 310, -310:
        with pytest.raises(Forged, match="timestamp"):
            site.receive(server.signed(said.payload, age=age))
    for other in [
        {"bot_id": "B1"},
        {"sender": server.BOT},
        {"subtype": "message_changed"},
        {"subtype": "channel_join"},
        {"type": "app_mention", "edited": {"ts": "1.1"}},
        {"type": "reaction_added"},
    ]:
        assert site.heard("Hello", **other) == []
    typed = (
        "<@U2> <#C1|dev> <!here> <http://a.py|a.py> <https://a.example?b&amp;c|it> &lt;@U0BOT&gt; &amp;lt;"
    )
    [heard] = site.heard(typed, mentions_bot=False, subtype="file_share", files=[{"name": "a.png"}])
    assert not heard.is_addressed and heard.text.splitlines() == [
        "@U2 #dev @here a.py it (https://a.example?b&c) <@U0BOT> &lt;",
        "[The file a.png was attached, and was not passed on]",
    ]
    assert site.heard("Hello", mentions_bot=False, channel_type="im")[0].is_addressed
    with pytest.raises(ValueError, match="ts"):
        site.heard("Hello", ts="soon")


@feishu
def test_feishus_challenge_needs_no_signature_but_the_key_and_the_token(site):
    server = site.server
    challenge = {"type": "url_verification", "challenge": "c", "token": server.TOKEN}
    said = server.signed(challenge)
    assert site.receive(said, headers={}).answer == {"challenge": "c"}
    event = server.says("Hello")
    for body in json.dumps(challenge).encode(), server.encrypted(challenge | {"token": "x"}), event.body:
        with pytest.raises(Forged):
            site.receive(said, headers={}, body=body)
    event.payload["header"]["token"] = "x"
    with pytest.raises(Forged, match="verification token"):
        site.receive(server.signed(event.payload))


@feishu
def test_what_feishu_posts(site):
    server, said = site.server, site.server.says("Hello")
    server.fail("GET", "/info", Answer(500))
    with pytest.raises(RunnerError, match="did not name the app's bot"):
        site.receive(said)
    assert site.receive(said) == site.receive(server.says("Hello", **said.payload["event"]["message"]))
    assert site.heard("Last retry", create_time=str(int(time.time() - 7.2 * 3600) * 1000))
    with pytest.raises(Forged, match="8 hours"):
        site.heard("Replayed", create_time=str(int(time.time() - 8.1 * 3600) * 1000))
    assert site.heard("Hello", sender_type="bot") == []
    said.payload["header"]["event_type"] = "im.message.recalled_v1"
    assert site.receive(server.signed(said.payload)).messages == []
    assert site.heard("", message_type="sticker")[0].ignored
    assert site.heard("Hello", mentions_bot=False, chat_type="p2p")[0].is_addressed
    assert site.heard("Yes", thread="om_a", parent_id="om_b")[0].follows == ["om_b", "om_a"]

    other = {"key": "@_user_1", "id": {"open_id": "ou_other"}, "name": "Other", "mentioned_type": "bot"}
    [heard] = site.heard("and @_user_10", mentions=[other])
    assert (heard.text, heard.is_addressed) == ("@Other and @_user_10", False)
    lines = [
        [{"tag": "at", "user_id": "@_user_1", "user_name": "Runner"}, {"tag": "text", "text": "修复 "}],
        [{"tag": "a", "text": "it", "href": "https://a.example"}, {"tag": "img", "image_key": "k"}],
        [{"tag": "code_block", "language": "GO", "text": "x\n"}],
    ]
    [heard] = site.heard("", message_type="post", content=json.dumps({"title": "Bug", "content": lines}))
    image = "[An image was attached, and was not passed on]"
    assert heard.is_addressed and heard.text == f"Bug\n修复 \nit (https://a.example){image}\n```\nx\n```"
    assert sum(each.method == "GET" for each in server.requests) == 2


def manual(language):
    return "---\n".join(
        re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs/chat-channels.md").read_text())
    )


def test_the_manuals_examples_work():
    catalog = load({"specs/chat.yaml": manual("yaml").replace("suite.com", "suite.com/open-apis/").encode()})
    assert (catalog.problems, len(catalog.channels)) == ([], 4)
    assert catalog.channels["feishu"].feishu.api == "https://open.larksuite.com"
    wording = Wording("", {"templates/messages/run.failed.txt.j2": manual("jinja").encode()})
    assert wording.of(announced("run.failed"), takes_replies=False).subject == "fix-1 needs a look"


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("C0123456789", "https://a.slack.com/archives/C01", "not a conversation"),
        ("oc_0123abcd", "dev", "not an id"),
        ("https://open", "http://open", "use https"),
        ("encryptKey: {env: FEISHU_KEY}", "", "add `encryptKey`"),
        ("token: {env: SLACK_TOKEN}", "", "one of `token` and `webhook`"),
    ],
)
def test_a_mistake_in_a_spec_is_named(right, wrong, cause):
    [problem] = load({"specs/chat.yaml": manual("yaml").replace(right, wrong).encode()}).problems
    assert cause.lower() in str(problem).lower()
