"""Looking at channels and mending them, by command, API and console."""

import asyncio
from dataclasses import replace

import pytest

from runner.channels import inbox, outbox
from tests.channels.test_sending import answers, queue
from tests.support.announcements import announced
from tests.support.chats import Slack
from tests.support.dovecot import PASSWORD, dovecot
from tests.support.forge_server import Answer
from tests.support.mail import letter, smtp_server
from tests.support.project import mission, spec
from tests.support.serving import Gateway, gateway_specs

ROWS = "SELECT channel, status, attempts, reason, principal FROM deliveries ORDER BY ALL"


@pytest.fixture
def slack(project):
    """With an incoming webhook, whose address is its secret."""
    with Slack() as service:
        project.env |= service.env
        service.files = {
            "specs/chat.yaml": spec("Channel", "chat", events="run.succeeded", **service.webhook_spec)
        }
        yield service


def states(project):
    return {each["name"]: each["state"] for each in project.json("channels", "list")}


def test_commands_show_what_is_stuck_and_mend_it(project, ready, hook, slack, store):
    ready(answers, mission() | slack.files | hook.channel(url=f"{hook.url}/hush", events="run.succeeded"))
    hook.fails(Answer(410))
    slack.fails(Answer(500), after_doing=True)
    project.runner("reconcile")

    listed = project.runner("channels", "list")
    assert [line.split()[2] for line in listed.stdout.splitlines()] == ["STATE", "Uncertain", "Paused"]
    assert "the address in SLACK_WEBHOOK" in listed.stdout and f"{hook.url}/…" in listed.stdout
    assert "runner channels resume" in listed.stderr
    assert "hush" not in listed.stdout
    [doubtful] = project.json("channels", "list", "chat")["deliveries"]
    assert (doubtful["run"], doubtful["reason"]) == ("job-1", "it answered 500")
    assert doubtful["subject"] in slack.messages[0].text
    assert doubtful["id"] in project.runner("channels", "list", "chat", "--offline").stdout
    assert [each["status"] for each in project.sql(ROWS)] == ["uncertain", "pending"]

    assert project.json("channels", "retry", "chat")["count"] == 0

    # None of these changes anything.
    refs, resolve = project.refs(), ("channels", "resolve", "chat", "--as", "sent", "--reason")
    assert "'chat'" in project.runner("channels", "resume", "chta", exits=2).stderr
    project.runner(*resolve, " ", doubtful["id"], exits=2)
    project.runner(*resolve, "Seen.", doubtful["id"], "msg_other", exits=2)
    assert "stays paused" in project.runner("channels", "retry", "hook").stdout
    project.runner("channels", "test", "hook")
    assert hook.messages[-1].type == "channel.test"
    slack.fails(Answer(403))
    failed = project.runner("channels", "test", "chat", exits=3).stdout
    assert "was not sent" in failed and "unguessable" not in failed
    found = project.runner("doctor", env={"SLACK_WEBHOOK": ""}).stdout
    assert "SLACK_WEBHOOK is not set" in found and "It is paused" in found
    assert project.refs() == refs

    project.runner(*resolve, f"Seen at {slack.env['SLACK_WEBHOOK']}", doubtful["id"])
    assert "sends 1 message" in project.runner("channels", "resume", "hook").stdout
    queue(store(), "chat", 1)
    slack.fails(Answer(400))
    project.runner("reconcile")
    assert states(project) == {"chat": "Failed", "hook": "Ready"}
    assert project.json("channels", "retry", "chat")["count"] == 1
    project.runner("reconcile")
    assert len(slack.messages) == 2
    assert [[*each.values()] for each in project.sql(ROWS)] == [
        ["chat", "sent", 1, "Seen at [redacted by runner]", "Tester <tester@example.com>"],
        ["chat", "sent", 2, None, None],
        ["hook", "sent", 2, None, None],
    ]


def test_the_api_and_the_console_do_the_same_once_for_each_key(project, ready, slack, store):
    ready(answers, mission(start="onDemand") | slack.files | gateway_specs())
    files = {inbox.cursor_path("chat"): b"7 9"}
    for n, status in enumerate(["pending", *["uncertain"] * 3]):
        message = replace(announced("run.failed", reason="<b>"), id=f"msg_{n}")
        files |= outbox.Delivery(channel="chat", message=message, status=status, queued_at=message.at).files()
    asyncio.run(outbox.change(store(), "Queue", lambda view: files))

    with Gateway(project) as gateway:
        root, browser = gateway.as_("root"), gateway.signed_in("root")
        page = root.get("/v1/channels/chat/deliveries", params={"limit": 2}).json()
        rest = root.get("/v1/channels/chat/deliveries", params={"cursor": page["next"]}).json()
        waiting = page["items"] + rest["items"]
        assert [each["status"] for each in waiting] == ["uncertain"] * 3 + ["pending"]
        first, second, third, _ = (each["id"] for each in waiting)
        assert "runner_stuck_channels 1.0" in root.get("/metrics").text
        assert root.get("/v1/channels/none").status_code == 404

        def twice(verb, **body):
            path, key = f"/v1/channels/chat/{verb}", {"Idempotency-Key": verb}
            one, other = (root.post(path, json=body or None, headers=key) for _ in range(2))
            assert (one.status_code, one.json()) == (200, other.json())
            return one.json()

        assert twice("test")["checks"][0]["ok"] and len(slack.messages) == 1
        assert twice("resolve", ids=[first], status="cancelled", reason="Stale.")["count"] == 1

        def press(verb, status=200, **fields):
            reply = browser.post("/channels/chat", data={"verb": verb, "key": f"{verb} {status}", **fields})
            assert reply.status_code == status and "unguessable" not in reply.text, reply.text
            assert "failed (&lt;b&gt;)" in reply.text
            return reply.text

        assert "Uncertain" in browser.get("/channels").text
        assert "No message is ticked" in press("again", 422)
        assert "no reason" in press("sent", 422, id=second)
        assert "Marked 1 message as sent" in press("sent", id=second, reason="Found.")
        assert "Queued 1 message again" in press("again", id=third)
        assert "is reset" in press("reset") and root.get("/v1/channels/chat").json()["cursor"] is None
        assert "was sent" in press("test")
        assert gateway.signed_in("ana").get("/channels").status_code == 403

        def rows(who):
            return gateway.as_(who).post("/v1/sql", json={"sql": ROWS}).json()["rows"]

        assert (len(rows("root")), rows("root")[0], rows("ana")) == (
            4,
            ["chat", "cancelled", 0, "Stale.", "root"],
            [],
        )
    project.runner("verify")


def test_a_mailbox_is_tried_and_its_unread_mail_skipped(project, ready):
    with dovecot() as imap, smtp_server() as smtp:
        plain = {"security": "none", "port": imap.starttls_port, "password": {"env": "IMAP_SECRET"}}
        mail = imap.mail("ops", smtp.smtp, **plain) | {"to": "ana@example.com"}
        ready(answers, {"specs/mail.yaml": spec("Channel", "mail", type="mail", mail=mail)})
        project.env["IMAP_SECRET"] = "a-wrong-password"
        sent, polled = project.json("channels", "test", "mail", exits=3)["checks"]
        assert (sent["ok"], polled["ok"], smtp.next()[1]["Subject"]) == (True, False, "A test from runner")
        assert "a-wrong-password" not in polled["detail"]

        project.env["IMAP_SECRET"] = PASSWORD
        project.runner("reconcile")
        imap.deliver("ops", letter(subject="Skipped"))
        project.runner("channels", "reset-cursor", "mail")
        project.runner("reconcile")
        imap.deliver("ops", letter(subject="Read"))
        project.runner("reconcile")
        assert [each["subject"] for each in project.json("channels", "list", "mail")["ignored"]] == ["Read"]
