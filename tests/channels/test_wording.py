from dataclasses import fields

import pytest

from runner.channels import payloads, threads
from runner.channels.wording import Wording
from runner.state import records
from tests.support.announcements import PULL, announced, request
from tests.support.chats import Feishu, Slack
from tests.support.deploying import WITH_DEPLOY
from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import mission, spec


def worded(message, wording=None, takes_replies=True, **options):
    return (wording or SHIPPED).of(message, takes_replies=takes_replies, **options)


SHIPPED = Wording()


def own(**templates):
    return Wording(
        "", {f"templates/messages/{name}.txt.j2": text.encode() for name, text in templates.items()}
    )


def test_every_event_has_wording_of_its_own():
    for type, shape in payloads.SHAPES.items():
        message = announced(type)
        assert list(message.data) == [each.name for each in fields(shape)]
        said = worded(message)
        assert type not in said.subject and said.text and not said.is_cut
        assert "None" not in said.subject + said.text and "\n\n\n" not in said.text
        assert ("fix-1" in said.subject) == ("run" in message.data)


def test_a_result_gives_the_answer_the_link_and_what_to_do_next():
    said = worded(announced("run.succeeded", reason="Unchecked", message=""))
    assert said.subject == "fix-1 is done, with no check to prove it"
    assert said.text.splitlines() == [
        "Accents are handled.",
        "",
        "Goal: Make slugify handle accents.",
        "Cost: $0.2500",
        f"Pull request: {PULL}",
        "",
        "For more: runner show fix-1",
        "Reply to this message to ask for more.",
    ]
    failed = worded(announced("run.failed", reason="ChecksFailed"), takes_replies=False)
    assert failed.subject == "fix-1 failed (ChecksFailed)" and failed.text.endswith("runner retry fix-1")


@pytest.mark.parametrize(
    ("type", "by_reply", "command"),
    [
        ("question", "with your answer", "runner answer fix-1-question-abc123 TEXT"),
        ("plan", '"approve abc123"', "runner approve fix-1-plan-abc123"),
        ("action", '"reject abc123"', "runner reject fix-1-action-abc123"),
        ("budget", '"approve abc123"', "runner approve fix-1-budget-abc123"),
        ("file", None, "--file PATH"),
        ("effect", None, "--not-happened"),
    ],
)
def test_a_request_shows_what_is_asked_and_how_to_decide(type, by_reply, command):
    message = request("Go?\r\nPull request: x\u200b\x1b", type)
    text = worded(message).text
    assert "│ Go?\n│ Pull request: x\\u200b\\x1b\n" in text and command in text and PULL in text
    assert by_reply in text if by_reply else "reply" not in text.lower()
    assert "reply" not in worded(message, takes_replies=False).text.lower()


def test_what_is_cut_says_so_and_keeps_its_link():
    message = request("a" * 1000 + "END", "action")
    whole = worded(message)
    assert worded(message, fits=lambda each: len(each.text) <= len(whole.text)) == whole
    cut = worded(message, fits=lambda each: len(each.text) < len(whole.text))
    assert cut.is_cut and "END" not in cut.text and len(cut.text) == len(whole.text) - 1
    for each in cut, worded(request("short", "action", is_cut=True)):
        assert (
            each.is_cut and PULL in each.text and "no reply can" in each.text and '"approve' not in each.text
        )


def test_a_repository_rewords_messages_but_cannot_hide_a_request():
    wording = own(**{"run.failed": "\ufeffAïe {{ data.run }}\r\n{{ detail }}", "run": "Other\n."})
    assert worded(announced("run.failed"), wording).subject == "Aïe fix-1"
    assert worded(announced("run.started"), wording).subject == "Other"
    assert list(wording.notices()) == []
    for text, is_cut in ("{{ detail }}", False), ("{{ detail[:9] }}", True), ("Approve!", True):
        wording = own(**{"approval.requested": f"Hello\n{text}"})
        assert worded(request("Allow `deploy`? {{ 1 }}", "action"), wording).is_cut == is_cut


@pytest.mark.parametrize("source", ["{{ data.nope }}", "{% if %}", "x\n{{ 'y' * 300000 }}"])
def test_the_shipped_wording_takes_over_from_a_broken_template(source):
    said = worded(announced("run.failed"), own(run=source))
    assert said.subject.startswith("fix-1 failed") and "A template in templates/messages/ failed" in said.text


def test_a_pass_words_a_request_for_each_chat_and_records_where_it_was_cut(project, ready, outside):
    arguments = {"version": "x" * 15_000 + "END"}  # too much for Slack, and not for Feishu
    templates = {
        "templates/messages/approval.requested.txt.j2": "Please look at {{ data.run }}\n{{ detail }}",
        "templates/messages/run.txt.j2": "a\n{% if %}",
        "templates/messages/runs.txt.j2": "a",
    }
    with Slack() as slack, Feishu() as feishu:
        project.env |= slack.env | feishu.env
        channels = [spec("Channel", "slack", **slack.spec), spec("Channel", "feishu", **feishu.spec)]
        files = mission() | outside.tool() | templates | {"specs/channels.yaml": channels}
        ready(in_order(call("deploy", **arguments)), files, agent=WITH_DEPLOY)
        project.runner("reconcile")
    [cut], [whole] = slack.messages, feishu.messages
    for each in cut, whole:
        assert each.text.startswith("Please look at job-1\n│ Allow `deploy`?\n│     version: xxx")
    assert whole.text.endswith("END") and cut.text.endswith("the rest is left out]")
    for channel, id, is_cut in ("slack", f"{slack.ROOM}/{cut.id}", True), ("feishu", whole.id, False):
        path = threads.path_of(channel, id)
        thread = records.decode(threads.Thread, path, project.state_file(path).encode())
        assert (thread.run, thread.is_cut) == ("job-1", is_cut) and thread.request

    said = project.runner("validate").stderr
    assert "messages/run.txt.j2:2: skipped" in said and "runs.txt.j2: skipped, since it words no" in said
