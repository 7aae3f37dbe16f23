"""Remote agents, against a real a2a-sdk server."""

import asyncio
import re
import threading
from contextlib import ExitStack

import pytest
from a2a.helpers import new_data_part
from a2a.types import Part

from tests.docs.generate import ROOT
from tests.support.clocks import Clock
from tests.support.deploying import only_request, policy
from tests.support.model_server import call
from tests.support.models import team
from tests.support.project import mission, spec
from tests.support.remote_agents import RemoteAgent, said, when

TOKEN = "far-token-0123456789"


@pytest.fixture
def far():
    with ExitStack() as stack:
        yield lambda *given, **options: stack.enter_context(RemoteAgent(*given, **options))


def agent(name, remote, **fields):
    return {f"specs/agent-{name}.yaml": spec("Agent", name, a2a={"url": remote.url} | fields)}


def lone(name, remote, **fields):
    return agent(name, remote, **{"approval": "never", "linger": "2m"} | fields) | mission(name, agent=name)


def token_file(machine, token=TOKEN):
    (machine.home / "token").write_text(f"{token}\n")
    return {"file": str(machine.home / "token")}


def begin(project, files):
    project.commit(files)
    project.init()


def test_slow_work_is_approved_sent_once_awaited_for_free_and_taken_in_elsewhere(project, far):
    may_end, has_ended = threading.Event(), threading.Event()

    async def work(text, task):
        await task.start_work()
        await when(may_end)
        await task.add_artifact([Part(text="Bon"), Part(text=f"jour {TOKEN} \x1b[2J")])
        names = ("fr.txt", "../../specs/FR.txt", ".gitattributes", "fr.log")
        files = [Part(raw=name.encode(), filename=name) for name in names]
        files += [Part(raw=TOKEN.encode(), filename="key"), Part(url=f"{remote.url}/big", filename="big")]
        await task.add_artifact([*files, new_data_part({"language": "fr"})])
        await task.complete()
        has_ended.set()

    remote = far(work, token=TOKEN)
    [example] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/remote-agents.md").read_text(), re.DOTALL)
    example = example.replace("https://agents.example.com/translator", f"{remote.url}\n    linger: 1ms")
    example = example.replace("{env: TRANSLATOR_TOKEN}", str(token_file(project)))
    begin(project, {"specs/far.yaml": example, ".gitignore": "*.log\n", "private-name.txt": ""})

    assert "nothing was sent" in project.runner("try", "greeting").stdout
    assert remote.requests == []
    project.runner("reconcile")
    request = only_request(project)
    assert (request["subject"]["tool"], remote.heard) == ("delegate", [])
    project.runner("approve", request["id"])
    project.runner("reconcile")

    [(text, *_)] = remote.heard
    assert text == request["subject"]["arguments"]["message"]
    assert "formal" in text and "private-name" not in text
    assert project.status("greeting")[:2] == ("Waiting", "RemoteWorking")
    assert "lease" not in project.state_file("greeting-1/run.yaml")

    other = project.another()
    Clock(other).advance(minutes=1)
    before, asked = project.refs(), len(remote.requests)
    other.runner("reconcile")
    assert project.refs() == before
    assert len(remote.requests) == asked + 2  # its card, and its task

    may_end.set()
    assert has_ended.wait(30)
    other.runner("reconcile")
    kept = [f"remote/translator/{name}" for name in ("_FR.txt", "fr.txt", "gitattributes")]
    assert project.changed("greeting-1") == kept
    answer = other.events("greeting-1", "run_finished")[0]["data"]["answer"]
    for part in "Bonjour [redacted by runner] \\x1b", '"language": "fr"', "not fetched: big", "Git ignores":
        assert part in answer
    assert "key was left out. It holds a secret." in answer
    assert len(remote.heard) == 1
    assert TOKEN not in project.on_remote("log", "-p", "--all")
    assert "cost_usd" not in project.state_file("greeting-1/run.yaml")
    [sent] = other.json("audit", "greeting")["calls"]
    assert (sent["tool"], sent["decision"], sent["outcome"]) == ("delegate", "requireApproval", "ok")
    other.runner("verify")


def test_each_version_and_binding_asks_a_person_and_keeps_its_context(project, far):
    async def work(text, task):
        if "Do " in text:
            return await task.requires_input(said(task, "Which language?"))
        await task.start_work()
        await asyncio.sleep(0.3)
        return await task.complete(said(task, f"Done in {text[-6:]}"))

    ways = {"new": ("1.0", "JSONRPC"), "old": ("0.3", "JSONRPC"), "rest": ("1.0", "HTTP+JSON")}
    ways["oldrest"] = ("0.3", "HTTP+JSON")
    remotes = {name: far(work, version=version, binding=binding) for name, (version, binding) in ways.items()}
    files = lone("quick", quick := far())
    for name, remote in remotes.items():
        files |= lone(name, remote)
    begin(project, files)
    project.runner("reconcile")
    assert project.status("quick")[0] == "Succeeded"
    for request in project.json("approvals"):
        assert "Which language?" in request["subject"]["question"]
        project.runner("answer", request["id"], "French")
    project.runner("message", "old-1", "Also German")
    project.runner("message", "quick-1", "Once more")
    project.runner("reconcile")

    assert {row["phase"] for row in project.json("status") if row["kind"] == "Mission"} == {"Succeeded"}
    for remote in remotes.values():
        first, second = remote.heard[:2]
        assert second == ("French", *first[1:])
    for remote, news in (remotes["old"], "Also German"), (quick, "Once more"):
        (_, context, task), (text, later_context, later_task) = remote.heard[0], remote.heard[-1]
        assert news in text and "# Mission" not in text
        assert (later_context, later_task == task) == (context, False)
    assert "Done in French" in project.state_file("new-1/report.md")
    project.runner("verify")


def test_each_bad_ending_is_named_and_nothing_is_sent_again(project, far):
    async def work(text, task):
        endings = {"fails": task.failed, "rejects": task.reject, "locked": task.requires_auth}
        if end := endings.get(re.search(r"Do (\w+)", text)[1]):
            return await end(said(task, "Not today."))
        await task.start_work()
        if "Do huge" in text:
            await asyncio.sleep(1)  # until the message has had its reply
            return await task.complete(said(task, "x" * 10_000_001))
        return await when(threading.Event())

    remote, spoilt, misled, guarded = (
        far(work),
        far(lambda _, task: task.complete()),
        far(work),
        far(work, token="another"),
    )
    spoilt.spoils, misled.interface = 303, remote.url
    token = token_file(project)
    files = lone("late", remote, timeout="50ms") | lone("dropped", remote, linger="1ms")
    for name in "fails", "rejects", "locked", "denied", "huge":
        files |= lone(name, remote)
    files |= (
        lone("spoilt", spoilt) | lone("misled", misled, token=token) | lone("guarded", guarded, token=token)
    )
    begin(
        project,
        files | policy(rules=[{"match": {"tool": "delegate", "agent": "denied"}, "decision": "deny"}]),
    )

    project.runner("reconcile", exits=3)
    assert "was cancelled" in project.runner("cancel", "dropped-1").stderr
    project.runner("reconcile", exits=3)

    assert {row["name"]: row["reason"] for row in project.json("status") if row["kind"] == "Mission"} == {
        "fails": "RemoteFailed",
        "rejects": "RemoteRejected",
        "locked": "RemoteNeedsAuth",
        "late": "RemoteTimedOut",
        "huge": "RemoteTooLarge",
        "denied": "NotSent",
        "dropped": "CancelledByOrder",
        "spoilt": "EffectUnknown",
        "misled": "RemoteUnreachable",
        "guarded": "ToolNotStarted",
    }
    names = {task: re.search(r"Do (\w+)", text)[1] for text, _, task in remote.heard}
    assert sorted(names.values()) == ["dropped", "fails", "huge", "late", "locked", "rejects"]
    assert {"dropped", "late"} <= {names[task] for task in remote.cancelled}
    assert (len(spoilt.heard), guarded.heard) == (1, [])
    assert not any("authorization" in headers for headers in remote.requests)
    assert "Not today." in project.state_file("fails-1/run.yaml")
    assert [each["decision"] for each in project.json("audit", "denied")["calls"]] == ["deny"]

    findings = {each["check"]: each for each in project.json("doctor", exits=3)}
    assert findings["agent fails"]["status"] == "ok"
    assert f"sends its clients to {remote.url}" in findings["agent misled"]["detail"]
    assert "401" in findings["agent guarded"]["detail"]
    assert len(remote.heard) == 6

    spoilt.spoils = None
    project.runner("approve", only_request(project)["id"], "--output", f'{{"task": "{spoilt.heard[0][2]}"}}')
    project.runner("retry", "fails-1")
    project.runner("reconcile", exits=3)
    assert (project.status("spoilt")[0], len(spoilt.heard)) == ("Succeeded", 1)
    assert [text for text, *_ in remote.heard[6:] if "Do fails" in text and "go on" in text]


def test_an_outage_after_the_deadline_loses_no_result(project, far):
    async def work(text, task):
        await task.start_work()
        await when(finish)
        await task.complete(said(task, "The result."))

    finish, remote = threading.Event(), far(work)
    roles = {"implementer": {"a2a": {"url": remote.url}}}
    coding = spec("Team", "web", template="coding", parameters={"model": "openai/m"}, roles=roles)
    begin(project, lone("job", remote, linger="1ms") | {"teams/web.yaml": coding})
    project.runner("validate")  # a remote agent inherits no skill from a template
    project.runner("reconcile")
    finish.set()
    Clock(project).advance(days=2)

    remote.spoils = 503
    project.runner("reconcile", exits=3)
    assert project.status("job")[:2] == ("Waiting", "RemoteUnreachable")
    remote.spoils = None
    project.runner("reconcile")
    assert (project.status("job")[0], len(remote.heard), remote.cancelled) == ("Succeeded", 1, [])


def test_after_a_failure_a_team_sends_again_only_with_approval(project, ready, far):
    async def work(text, task):
        await (task.failed if len(remote.heard) == 1 else task.complete)(said(task, "word " * 6000))

    remote = far(work)
    plan = call("submit_plan", subtasks=[{"id": "a", "goal": "Translate.", "role": "translator"}])
    members = [{"agent": "far", "role": "translator"}]
    ready(
        team(plan), agent("far", remote, approval="never", linger="2m") | mission(team="dev"), members=members
    )
    project.runner("reconcile")
    assert len(remote.heard) == 1

    project.runner("approve", only_request(project)["id"])
    project.runner("reconcile")

    assert len({context for _, context, _ in remote.heard}) == 1 < len(remote.heard)
    assert project.result("job-1", "remote/far/a/report.md") == ("word " * 6000).strip()
    assert project.sql("select cost_usd from runs") == [{"cost_usd": None}]
