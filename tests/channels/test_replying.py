"""Replies as people type them, and where they type them."""

import orjson
import pytest

from runner.channels import ignoring
from runner.channels.verdicts import verdict_in
from runner.core import clock
from runner.reconcile.routing import MAX_TOLD_A_DAY
from tests.channels.test_hooks import on_message
from tests.support.chats import Slack
from tests.support.deploying import WITH_DEPLOY, policy
from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import spec, until
from tests.support.serving import Gateway
from tests.support.state_editor import Editor


@pytest.mark.parametrize(
    ("text", "in_chat", "in_mail"),
    [
        ("Approved A1B2C3.", True, True),
        ('"approve a1b2c3"', True, True),
        ("*approve* `job-1-plan-a1b2c3` !", True, True),
        ("approve\xa0a1b2c3。", True, True),
        ("approve a1b2c3\r\n\r\nThanks, Bo", False, True),
        ("approve a1b2c3 if it is safe", False, False),
        ("approve a1b2c3:\n- the first step", False, False),
        ("approve a1b2c3\n\nBut leave the database alone.", False, False),
    ],
)
def test_an_approval_counts_only_outright(text, in_chat, in_mail):
    said = verdict_in(text)
    assert (said.verb, said.code) == ("approve", "a1b2c3")
    assert (said.is_outright(is_mail=False), said.is_outright(is_mail=True)) == (in_chat, in_mail)


@pytest.mark.parametrize("answer", [".5", ".gitignore", '"a"', "!important\nand more"])
def test_an_answer_arrives_as_it_was_typed(answer):
    assert {verdict_in(f"answer a1b2c3{gap}{answer}").rest for gap in (" ", ": ", "\n")} == {answer}


def test_slack_keeps_no_chatter_and_a_stray_approval_starts_nothing(project, ready, outside):
    with Slack() as slack:
        del slack.spec["slack"]["to"]
        specs = [spec("Channel", "chat", **slack.spec), on_message("ask", "chat", "U0ANA")]
        files = {"specs/in.yaml": specs} | policy(identities={"ana": {"chat": "U0ANA"}}) | outside.tool()
        server = ready(in_order(call("deploy", version="one")), files, agent=WITH_DEPLOY)
        project.env |= slack.env
        with Gateway(project, env={}) as gateway:

            def say(text, **how):
                said, client = slack.says(text, **how), gateway.as_(None)
                request = {"content": said.body, "headers": said.headers}
                until(lambda: client.post("/hooks/channels/chat", **request).status_code == 200)
                return said.id

            first = say("Deploy.")
            say("My salary is low.", thread="1.1", mentions_bot=False)
            say("With care.", thread=first, mentions_bot=False)
            project.runner("reconcile")
            [asked] = slack.messages
            approval = "approve " + asked.text.partition('reply "approve ')[2][:6]
            say(f"{approval}\nnot before noon", thread=first)
            say(approval, channel_type="im")
            say(approval, channel_type="im")
            earlier = ignoring.Ignored("chat", "", clock.later(0), "U0ANA", "", "no reason")
            paths = (f"{ignoring.IGNORED}/chat/{number}.json" for number in range(MAX_TOLD_A_DAY - 2))
            Editor(project).push(dict.fromkeys(paths, orjson.dumps(earlier)))
            project.runner("reconcile")
            conditional, stray = sorted(each.text for each in slack.messages[1:])
            assert "can have no conditions" in conditional and "in no run's thread" in stray
            assert (outside.versions, len(server.requests)) == ([], 1)
            say(f'"{approval}"', thread=first)
        project.runner("reconcile")
    assert (outside.versions, slack.messages[-1].thread) == (["one"], first)
    assert "With care." in "".join(server.requests[-1].prompts)
    assert "salary" not in project.on_remote("log", "-p", "runner/state")
