"""Which events go to which channels, and with what payload."""

from dataclasses import fields

from standardwebhooks import Webhook

from runner.channels.payloads import SHAPES
from tests.support.forges import forge_site
from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, team, writes
from tests.support.project import crew, mission, spec
from tests.support.receiver import SECRET, Receiver


def test_a_team_s_run_is_told_in_order_to_those_that_ask_for_it(project, ready, hook):
    refuses = in_order(*[call("read", path="none")] * 9)
    respond = team(plan_of("a", "b", b=["a"]), a=writes(), b=refuses)
    channels = hook.channel(events="*") | hook.channel("quiet", events="*", suspend=True)
    channels |= hook.channel("plans", events="approval.*", match={"type": "plan", "team": "other"})
    channels |= hook.channel("files", events="approval.*", match={"type": "file"})
    channels |= hook.channel("web", events="run.*", match={"labels": {"owner": "web"}})
    channels |= hook.channel("rest", events="run.*")
    conduct = {"planMode": "manual", "maxRounds": 1, "maxRetries": 0, "agent": {"maxSteps": 2}}
    ready(
        lambda request: say("Fine.") if "Do solo." in request.prompts[0] else respond(request),
        mission(team="dev") | channels,
        channels=["hook", "quiet", "plans", "files", "web"],
        **conduct,
    )
    project.runner("reconcile")
    [asked] = hook.data("approval.requested", "plans")
    project.runner("approve", asked["request"]["id"])
    solo = spec("Mission", "solo", {"owner": "web"}, agent="coder", goal="Do solo." + "x" * 9000)
    project.commit({"specs/solo.yaml": solo})
    project.runner("reconcile", exits=1)

    assert hook.heard(run="job-1") == [
        *("run.started", "agent.started", "agent.completed", "approval.requested", "approval.decided"),
        *("subtask.started", "agent.started", "agent.completed", "subtask.completed"),
        *("subtask.started", "agent.started", "agent.failed", "subtask.failed", "run.failed"),
    ]
    assert hook.heard("plans") == ["approval.requested", "approval.decided"]
    assert hook.heard("web") == hook.heard("rest") == ["run.started", "run.succeeded"]
    assert hook.heard("quiet") == hook.heard("files") == []
    for request, message in zip(hook.requests, hook.messages, strict=True):
        payload = Webhook(SECRET).verify(request.body, dict(request.headers))
        assert list(payload["data"]) == [field.name for field in fields(SHAPES[message.type])]
    assert len({each.id for each in hook.messages}) == len(hook.messages)
    assert "Do b." in asked["request"]["text"]
    assert hook.data("approval.decided")[0]["request"]["decision"] == "approved"
    assert [(each["subtask"], each["round"]) for each in hook.data("subtask.failed")] == [("b", 1)]
    [solo] = hook.data("run.succeeded")
    assert (solo["answer"], solo["labels"], len(solo["goal"]) < 2100) == ("Fine.", {"owner": "web"}, True)

    # Neither a new channel, nor one that was suspended, nor a rehearsal tells of anything.
    count = len(hook.requests)
    project.commit(hook.channel("new", events="*") | hook.channel("quiet", events="*"))
    project.runner("try", "solo")
    project.runner("reconcile")
    idle = project.runner("reconcile", env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True)
    assert "runner.channels.layout" in idle.stderr and "runner.channels.outbox" not in idle.stderr
    assert (len(hook.requests), [path for path in project.state_files() if "outbox/" in path]) == (count, [])
    project.runner("verify")


def test_a_stall_is_told_once_and_a_broken_channel_loses_nothing(project, ready, hook):
    broken = {"specs/late.yaml": hook.channel("late", event="run.succeeded")["specs/late.yaml"]}
    ready(writes(), mission() | hook.channel(events="spec.stalled") | broken)
    project.runner("reconcile", exits=1)
    refs = project.refs()
    project.commit(hook.channel("new"))
    project.runner("reconcile", exits=1)
    [stall] = hook.data("spec.stalled")
    assert (stall["file"], stall["specs"], len(hook.messages)) == ("specs/late.yaml", ["Channel/late"], 1)
    assert "events" in stall["message"] and project.refs() != refs

    project.commit(hook.channel("late", events="run.succeeded"))
    project.runner("reconcile")
    assert hook.heard("late") == ["run.succeeded"]

    project.commit({"specs/late.yaml": "kind: [\n"})
    project.runner("reconcile", exits=1)
    assert hook.heard() == 2 * hook.heard("new") == ["spec.stalled"] * 2
    assert len([path for path in project.state_files() if "outbox/late/pending" in path]) == 1

    project.commit({"specs/late.yaml": None})
    project.runner("reconcile")
    assert [path for path in project.state_files() if path.startswith(("outbox/", "alerts/"))] == []
    assert "was deleted" in project.on_remote("grep", '"cancelled"', "runner/state", "--", "deliveries")


def test_the_first_channel_is_not_told_of_an_old_stall(project, ready, hook):
    ready(writes(), {"specs/job.yaml": spec("Mission", "job", agent="nobody", goal="Work.")})
    project.runner("reconcile", exits=1)
    project.commit(hook.channel() | {"specs/other.yaml": "kind: Agent\nspec: [\n"})
    project.runner("reconcile", exits=1)
    assert [each["file"] for each in hook.data("spec.stalled")] == ["specs/other.yaml"]


def test_a_request_comes_with_its_pull_request_and_a_reply_finds_its_run(tmp_path, serve):
    with forge_site("github") as site, Receiver() as hook:
        hosted = site.repository(tmp_path)
        ana, server = hosted.machine("ana"), serve(in_order(call("ask_user", question="Which?")))
        ana.commit({"specs/crew.yaml": crew(server), **mission(), **hook.channel()})
        ana.runner("init")
        runner = hosted.machine()
        runner.env |= hook.env
        runner.runner("reconcile")

        [pull], [asked] = hosted.pulls(), hook.data("approval.requested")
        assert asked["request"]["url"].endswith(f"/pull/{pull.number}")
        assert asked["request"]["id"] in hosted.git("grep", "-h", "request:", "runner/state", "--", "threads")


def test_a_cancel_is_told_by_the_next_pass(project, ready, hook):
    ready(in_order(call("ask_user", question="Go on?")), mission() | hook.channel(events="run.*"))
    project.runner("reconcile")
    project.runner("cancel", "job-1")
    project.runner("reconcile")
    assert hook.heard() == ["run.started", "run.cancelled"]
