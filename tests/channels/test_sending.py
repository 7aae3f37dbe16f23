"""One delivery, whatever fails, dies or races."""

import asyncio
import signal
from contextlib import ExitStack, contextmanager

import pytest

from runner.channels import log, mending, outbox
from runner.channels.messages import Outgoing
from runner.core.errors import RunnerError
from tests.support.chats import Feishu, Slack
from tests.support.clocks import Clock
from tests.support.forge_server import Answer
from tests.support.mail import smtp_server
from tests.support.model_server import say
from tests.support.models import Gate
from tests.support.project import mission, spec, until

BOTH = ["run.started", "run.succeeded"]


@pytest.fixture
def slack(project):
    with Slack() as service:
        project.env |= service.env
        service.files = {"specs/chat.yaml": spec("Channel", "chat", events=BOTH, **service.spec)}
        yield service


def answers(request):
    return say("Done.")


def queue(store, channel, count):
    """Plain messages of one run."""
    files = {}
    for n in range(count):
        id, data = outbox.message_id(store.tip, n), {"text": f"number {n}"}
        files |= outbox.put(channel, Outgoing(id=id, type="reply", at="", data=data, run="run"), n)
    asyncio.run(outbox.change(store, "Queue", lambda view: files))


def unfinished(store, channel):
    return sorted(each.status for each in outbox.deliveries(store.view, channel))


@contextmanager
def held_push(project, hook_name, words, exits=1):
    """Holds the first push whose commit says this. Gives a function that tells whether it has come."""
    reached, script = project.home / "reached", project.remote / "hooks" / hook_name
    script.parent.mkdir(exist_ok=True)
    script.write_text(
        f'#!/bin/sh\nread old new ref\ngit log -1 --format=%B $new | grep -q "{words}" || exit 0\n'
        f"[ -e {reached} ] && exit 0\n"
        f"touch {reached}\nwhile [ -e {reached} ]; do sleep 0.02; done\nexit {exits}\n"
    )
    script.chmod(0o755)
    try:
        yield reached.exists
    finally:
        script.unlink()
        reached.unlink(missing_ok=True)


def kill_when(project, condition):
    with project.start("reconcile") as process:
        until(condition)
        process.kill()


class MailAsChat:
    """An SMTP server, with as much of a chat's stand-in as it takes to kill a sender."""

    def __init__(self, box):
        self._box, self.is_hanging, self.env = box, box.hanging, {}
        self.spec = {"type": "mail", "mail": {"smtp": box.smtp, "to": ["team@example.com"]}}

    @property
    def messages(self):
        return list(self._box.letters.queue)

    def hangs(self, after_doing):
        self._box.faults = {"KEPT" if after_doing else "BODY": "hang"}

    def go_on(self):
        self._box.faults = {}


@pytest.fixture
def service(name, hook):
    with ExitStack() as stack:
        if name == "mail":
            yield MailAsChat(stack.enter_context(smtp_server()))
        else:
            yield hook if name == "hook" else stack.enter_context({"slack": Slack, "feishu": Feishu}[name]())


@pytest.mark.parametrize("name", ["hook", "slack", "feishu", "mail"])
def test_a_kill_before_during_or_after_a_send(project, ready, hook, service, store, name):
    is_webhook = name == "hook"
    project.env |= service.env
    files = (
        hook.channel()
        if is_webhook
        else {"specs/out.yaml": spec("Channel", name, events=BOTH, **service.spec)}
    )
    ready(answers, files)
    project.runner("reconcile")

    for hook_name, words in (("post-receive", ": claim"), ("pre-receive", ": sent")):
        queue(store(), name, 1)
        with held_push(project, hook_name, words) as is_held:
            kill_when(project, is_held)
        assert len(service.messages) == (0 if "claim" in words else 2)
        project.runner("reconcile")
        assert unfinished(store(), name) == []
    assert len(service.messages) == 2

    queue(store(), name, 2)
    service.hangs(after_doing=True)
    kill_when(project, service.is_hanging.is_set)
    service.go_on()
    said = project.runner("reconcile").stderr
    if is_webhook:
        first, again, _ = hook.requests[2:]
        assert (first.body, first.headers["webhook-id"]) == (again.body, again.headers["webhook-id"])
    else:
        assert (len(service.messages), "1 message may have been sent" in said) == (4, True)
    assert unfinished(store(), name) == ([] if is_webhook else ["uncertain"])

    # Another machine cannot know how far the dead one came.
    queue(store(), name, 1)
    with held_push(project, "pre-receive", ": sent") as is_held:
        kill_when(project, is_held)
    project.lose_cache()
    count, [pending] = len(service.messages), outbox.deliveries(store().view, name, "pending")
    project.runner("reconcile")
    with pytest.raises(RunnerError, match="is sending"):
        asyncio.run(mending.resolve(store(), name, [pending.id], "cancelled", "No.", "ana"))
    assert len(service.messages) == count
    Clock(project).advance(minutes=6)
    project.runner("reconcile")
    assert len(service.messages) == count + is_webhook
    if not is_webhook:
        assert [row["reason"] for row in project.json("status") if row["name"] == name] == ["Uncertain"]
        one, other = outbox.deliveries(store().view, name, "uncertain")
        assert asyncio.run(mending.retry(store(), name)) == []
        asyncio.run(mending.resolve(store(), name, [one.id], "sent", "I saw it.", "ana"))
        asyncio.run(mending.retry(store(), name, [other.id]))
        project.runner("reconcile")
        logged = {each.id: (each.status, each.principal) for each in log.read(store().view.tree)}
        assert (logged[one.id], logged[other.id]) == (("sent", "ana"), ("sent", None))
        assert (len(service.messages), len(logged)) == (count + 1, 5)


def test_racing_runners_send_each_once_and_in_order(project, ready, hook, slack, store):
    ready(answers, hook.channel() | slack.files)
    project.runner("reconcile")
    machines = [project.another() for _ in range(3)]
    for name in ("hook", "chat"):
        queue(store(), name, 12)
    assert "left to a runner that has HOOK_SECRET" in machines[0].runner("reconcile").stderr

    for process in [each.start("reconcile", env=hook.env | slack.env) for each in machines]:
        with process:
            assert process.wait(120) == 0, process.stderr.read()

    texts = [f"number {n}" for n in range(12)]
    assert [each.data["text"] for each in hook.messages] == texts
    assert [each.text.splitlines()[-1] for each in slack.messages] == texts
    assert [path for path in project.state_files() if path.startswith("outbox/")] == []


def test_a_runner_whose_claim_is_overtaken_sends_nothing(project, ready, slack, store):
    ready(answers, slack.files)
    project.runner("reconcile")
    queue(store(), "chat", 1)
    slack.hangs(after_doing=True)
    with ExitStack() as processes:
        with held_push(project, "pre-receive", ": claim", exits=0) as is_held:
            slow = processes.enter_context(project.start("reconcile"))
            until(is_held)
            quick = processes.enter_context(project.another().start("reconcile", env=slack.env))
            assert slack.is_hanging.wait(60)
        assert slow.wait(60) == 0
        slack.go_on()
        assert quick.wait(60) == 0
    assert len(slack.requests) == 1


def test_a_failing_endpoint_is_left_alone_and_then_given_up(project, ready, hook, store):
    secret_path = "/unguessable-path"
    project.env["HOOK_BASE_URL"], clock = hook.url + secret_path, Clock(project)
    ready(answers, mission() | hook.channel(events=BOTH, url={"env": "HOOK_BASE_URL"}))
    moved = Answer(307, None, {"Location": f"{hook.url}/elsewhere"})
    hook.fails(Answer(503, None, {"Retry-After": "600"}), moved, Answer(500), Answer(410), Answer(413))
    said = project.runner("reconcile").stderr
    assert "holds 2 messages, since it answered 503" in said

    clock.advance(minutes=9)
    refs = project.refs()
    imports = project.runner("reconcile", env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True).stderr
    assert (project.refs(), len(hook.requests)) == (refs, 1)
    assert "runner.channels.outbox" in imports and "httpx" not in imports

    said += project.runner("reconcile", "--now").stderr
    assert "redirects are not followed" in project.runner("plan").stdout
    clock.advance(days=3)
    said += project.runner("reconcile").stderr
    assert unfinished(store(), "hook") == ["failed"] * 2

    assert len(asyncio.run(mending.retry(store(), "hook"))) == 2
    said += project.runner("reconcile").stderr
    clock.advance(days=1)
    assert "paused with 2 messages" in project.runner("reconcile").stderr
    assert (len(hook.requests), asyncio.run(mending.resume(store(), "hook"))) == (4, True)
    said += project.runner("reconcile").stderr

    assert (hook.heard(secret_path[1:]), unfinished(store(), "hook")) == (["run.succeeded"], ["failed"])
    assert {each.path for each in hook.requests} == {secret_path}
    assert secret_path not in said + project.on_remote("log", "-p", "runner/state")


def test_a_hanging_endpoint_delays_no_run_and_a_watch_tries_again(project, ready, slack):
    gate, clock = Gate(answers, 0), Clock(project)
    ready(gate, mission() | slack.files)
    slack.hangs()
    with project.start("reconcile", "--watch", "--poll", "0.2s") as watch:
        try:
            assert slack.is_hanging.wait(60)
            gate.open()
            until(lambda: "phase: Succeeded" in project.state_file("job-1/run.yaml"))
            project.commit(mission("next"))
            until(lambda: any(path.endswith("next-1/report.md") for path in project.state_files()))
            assert "claim:" in project.state_file("chat/standing.yaml") and len(slack.requests) == 1
            slack.go_on()
            until(lambda: "retry_at" in project.state_file("chat/standing.yaml"))
            clock.advance(seconds=10)
            until(lambda: len(slack.messages) == 3)
        finally:
            watch.send_signal(signal.SIGTERM)
    assert sorted("job-1" in each.text for each in slack.messages) == [False, False, True]
