"""What channels store, under `purge`, `archive` and `verify`; and setting one up."""

import asyncio
import subprocess
from dataclasses import replace

from runner.api.provisioning import Needs
from runner.channels import ignoring, inbox, log, outbox, threads
from runner.channels.messages import Attachment, Incoming
from runner.core.secrets import Redactor
from runner.spec.catalog import load
from tests.support.announcements import announced
from tests.support.clocks import Clock
from tests.support.model_server import say
from tests.support.project import mission
from tests.support.state_editor import Editor

LEAK = "leaked-token-7d41c9"
TEXT = f'\x1b"é\N{GRINNING FACE}\n{LEAK}'  # which YAML and JSON escape differently


def purge(project, value=LEAK):
    with project.start("purge", "--reason", "A leak.", stdin=subprocess.PIPE) as process:
        return process.communicate(value)[1], process.returncode


def test_purge_archive_and_verify_cover_what_channels_store(project, ready, hook, store):
    ready(lambda request: say("Done."), mission() | hook.channel())
    project.runner("reconcile")
    message, held = announced("reply", text=TEXT), store()
    doubtful = outbox.Delivery(channel="hook", message=message, status="uncertain", queued_at=message.at)
    came = Incoming(
        id="1", sender="hook", text=TEXT, subject=LEAK, attachments=[Attachment("a", LEAK.encode())]
    )
    files = log.finish([(replace(doubtful, message=replace(message, id="msg_2")), "cancelled", TEXT)])
    files |= doubtful.files() | threads.files_of("hook", "1", threads.Thread("job-1"))
    files |= ignoring.files_of(held.view.tree, [ignoring.entry_of("hook", came, "No.", Redactor())])
    files |= (claimed := outbox.Standing(claim=outbox.Claim("other", "now", "then")).files("hook"))
    asyncio.run(
        held.commit(inbox.storing("hook", came, message.at, Redactor()).writing(files).carrying(claimed))
    )

    assert "has claimed the messages of hook" in purge(project)[0]
    asyncio.run(outbox.change(store(), "Release", lambda view: dict.fromkeys(claimed)))
    assert "a fact in a channel's records" in purge(project, "cancelled")[0]
    assert purge(project)[1] == 0
    assert LEAK not in project.on_remote("log", "--all", "-p", "--text")
    assert "[redacted by runner]" in project.on_remote("show", f"runner/state:{doubtful.path}")

    Clock(project).advance(days=2)
    assert project.json("archive", "--before", "1d")["runs"] == ["job-1"]
    assert {path.split("/")[1] for path in project.state_files() if path.startswith("channels/")} == {"inbox"}
    assert project.sql("SELECT count(*) AS n FROM deliveries") == [{"n": 3}]
    project.runner("verify")

    editor = Editor(project)
    logged, thread = editor.clone.git("ls-files", "deliveries").split()[0], threads.path_of("hook", "1")
    editor.push({doubtful.path: None, logged: "{}\n", thread: "[]"})
    faults = [(each["where"], each["problem"]) for each in project.json("verify", exits=1)["faults"]]
    assert sorted(where for where, _ in faults) == [logged, logged, doubtful.path, thread], faults
    assert "`deliveries` leaves out" in project.runner("sql", "FROM deliveries").stderr


def test_new_writes_each_type_and_a_job_gets_only_what_sends_and_polls(project):
    for type in ("webhook", "slack", "feishu", "mail"):
        project.runner("new", "channel", f"my-{type}", "--type", type)
    files = {str(file.relative_to(project.path)): file.read_bytes() for file in project.path.rglob("*.yaml")}
    mail = files["specs/channels/my-mail.yaml"].replace(b"# imap", b"imap").replace(b"# auth", b"auth")
    files["specs/channels/my-mail.yaml"] = mail.replace(b"PASSWORD}}", b"IMAP}}")
    files["specs/app.yaml"] = b"""{apiVersion: runner/v1, kind: Channel, metadata: {name: app},
        spec: {type: slack, slack: {token: {env: BOT}, signingSecret: {env: PROOF}}}}"""

    catalog = load(files)
    assert (catalog.problems, len(catalog.channels)) == ([], 5)
    assert [name.removeprefix("CHANNEL_MY_") for name in Needs("github", catalog).stored] == [
        *(
            "BOT",
            "FEISHU_WEBHOOK",
            "MAIL_IMAP",
            "MAIL_PASSWORD",
            "SLACK_WEBHOOK",
            "WEBHOOK_SECRET",
            "WEBHOOK_URL",
        )
    ]
