"""What each command about the past makes of a run that used the `git` tool."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from runner.core.secrets import REDACTED
from runner.run import events
from tests.e2e.test_chat import Chat
from tests.history.test_purge import TRACE, holds
from tests.history.test_why import gist, why
from tests.support.model_server import ModelServer, call
from tests.support.project import Machine, crew, mission, new_project, spec
from tests.support.state_editor import BRANCH, GUARD, Editor
from tests.support.terminal import CTRL_D
from tests.support.versioning import WAIVED, WITH_GIT, approve_all, commit_all, git, scripted

ASKS = {"match": {"tool": "git", "arguments": {"operation": "commit"}}, "decision": "requireApproval"}
WAIVES = {"match": {"tool": "git"}, "decision": "allow"}
UNACCOUNTED = "A git operation succeeded with no intent and receipt before it."
OPERATIONS = ["stash_create", "cherry_pick_start", "stash_pop", "hunk_stage", "commit"]


def policy(guarded):
    guard = {"match": {"tool": "write", "path": guarded}, "decision": "deny"}
    return {"specs/policy.yaml": spec("Policy", "git", rules=[guard, ASKS, WAIVES])}


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Its one commit was approved, and its other operations were waived."""
    project = new_project(tmp_path_factory.mktemp("past"))
    project.commit({"a": "a\n", "b": "b\n"})
    project.git("checkout", "-qb", "side")
    project.write({"b": "b\npicked\n"})
    project.git("commit", "-qam", "Side")
    project.git("push", "-q", "origin", "side")
    project.git("checkout", "-q", "main")
    side = project.git("rev-parse", "side")

    def agent():
        yield call("write", path="a", content="a\nwritten\n")
        made = yield git("stash_create", message="Aside")
        yield git("cherry_pick_start", commits=[side])
        yield git("stash_pop", stash=made["stash"])
        assert (yield git("stash_pop", stash=made["stash"]))["error"]
        yield from commit_all("Add <b>a line</b>")

    with ModelServer(scripted(agent)) as server:
        project.commit({"specs/crew.yaml": crew(server, agent=WITH_GIT)} | policy("guarded") | mission())
        project.init()
        [project.request] = approve_all(project)
        yield project
    assert server.rejections == []


@pytest.fixture
def own(past, tmp_path):
    """A clone of a copy of that remote, for a test that pushes."""
    return Machine(tmp_path / "machine-0", shutil.copytree(past.remote, tmp_path / "remote.git")).another()


def test_the_views_the_timeline_and_the_report_show_each_operation(past, tmp_path):
    receipts = past.sql(
        "SELECT outcome, approval, principal, result FROM receipts WHERE tool = 'git' ORDER BY seq"
    )
    assert [(row["result"]["operation"], row["outcome"], row["principal"]) for row in receipts] == [
        (name, "done", None) for name in OPERATIONS
    ]
    assert [row["approval"] for row in receipts] == [None] * 4 + [past.request["id"]]
    assert receipts[-1]["result"]["head"]["id"] == past.refs()["refs/heads/runner/result/job-1"]
    calls = past.sql("SELECT arguments->>'operation', effect, decision, outcome FROM tool_calls ORDER BY seq")
    assert [tuple(row.values()) for row in calls[-4:]] == [
        ("stash_pop", "workspace", "allow", "error"),
        ("hunks", "read", "allow", "ok"),
        ("hunk_stage", "workspace", "allow", "ok"),
        ("commit", "workspace", "requireApproval", "ok"),
    ]

    past.runner("report", "--out", str(page := tmp_path / "page.html"))
    for text in (page.read_text(), past.state_file("job-1/report.md")):
        assert [name for name in OPERATIONS if name not in text] == [], text
    assert "&lt;b&gt;a line" in page.read_text() and "<b>a line" not in page.read_text()
    timeline = past.runner("timeline", "job", "--calls").stdout
    assert re.search(r"effect: git stash_pop .* done", timeline)
    assert re.search(r"person: allow git commit .* approved", timeline)


def test_verify_finds_each_operation_that_departs_from_its_intent_its_approval_or_its_preview(past, own):
    assert past.json("verify")["faults"] == []
    editor, tip, request = Editor(own), own.refs()[BRANCH], past.request["id"]
    intents = {
        each["data"]["arguments"]["operation"]: each["data"] for each in past.events("job", "effect_intended")
    }
    stash, pick, pop, stage, commit = (intents[name]["id"] for name in OPERATIONS)

    def faults(*forgeries):
        """Each is an event's type, its effect, and what stands in its place."""

        def change(data):
            effect = getattr(data, "effect" if isinstance(data, events.GitChanged) else "id", None)
            return next((new(data) for *at, new in forgeries if at == [type(data), effect]), [data])

        editor.clone.git("checkout", "-q", tip)
        editor.push(editor.rechained("job-1", change))
        try:
            rewritten, *found = own.another().json("verify", exits=1)["faults"]
            assert "rewrote it" in rewritten["problem"]
            return [each["problem"] for each in found]
        finally:
            for ref in (BRANCH, GUARD):
                own.on_remote("update-ref", ref, tip)

    def with_(**fields):
        return lambda data: [replace(data, **fields)]

    definition = intents["commit"]["definition"]
    assert faults(
        (events.GitChanged, stash, lambda data: [data, data]),
        (events.GitChanged, pick, with_(operation="rebase_start")),
        (events.EffectSettled, pop, with_(outcome="interrupted")),
        (events.GitChanged, stage, lambda data: []),
        (events.EffectIntended, commit, with_(definition=definition | {"preview": "another"})),
    ) == [
        f"The git operation {stash} was done twice.",
        f"The git operation {pick} is not the one that its intent names.",
        f"The git operation {pop} was done, but is recorded as interrupted.",
        UNACCOUNTED,
        f"The git operation {stage} is recorded as done, but never was.",
        f"git was called with other definition and preview than {request} approved.",
        *[f"The git operation {commit} was done on another preview than its intent names."] * 2,
    ]
    persons = {"step": "person/key", "definition": intents["hunk_stage"]["definition"] | {"principal": "ana"}}
    revision = past.events("job")[0]["data"]["revision"][:12]
    assert faults(
        (events.EffectStarted, stash, lambda data: []),
        (events.EffectSettled, pick, lambda data: [data, data]),
        (events.EffectIntended, pop, with_(approval=request)),
        (events.EffectIntended, stage, with_(**persons, paths=["guarded"])),
        (events.EffectIntended, commit, with_(approval=None)),
    ) == [
        f"The git operation {stash} was done before its start, or after its receipt.",
        f"The git operation {pick} has a second receipt.",
        f"git was called although {request} had not been approved.",
        UNACCOUNTED,
        f"git was called, although revision {revision} forbids that.",
        f"git was called with no approval, although revision {revision} asks for one.",
    ]


def test_it_replays_forks_and_becomes_a_test_on_another_machine(past):
    other, refs, journal = past.another(), past.refs(), past.events("job")
    replayed = other.json("replay", "job")
    assert (replayed["divergence"], replayed["gaps"], replayed["steps"]) == (None, [], len(journal))

    other.write(policy("b"))
    found = other.json("replay", "job", "--work-tree", exits=1)["divergence"]
    intents = [each["seq"] for each in journal if each["type"] == "effect_intended"]
    assert (found["step"], found["now"]) == (intents[1], "is forbidden to call git")
    assert (
        "Calls of git: 1 call in 1 run would have been denied." in other.runner("plan", "--forecast").stdout
    )
    other.git("checkout", "-q", ".")

    started = [each["seq"] for each in journal if each["type"] == "effect_started"]
    fork = other.runner("replay", "job", "--from", str(started[1]), exits=1)
    assert re.search(r"(?s)# The fork.*\+written.*\+picked", fork.stdout)
    assert "Allow `git commit`?" in fork.stderr

    done = f"SELECT count(*) = {len(OPERATIONS)} FROM receipts WHERE tool = 'git' AND outcome = 'done'"
    expect = {"phase": "Succeeded", "sql": done}
    other.write(
        {"specs/tests/past.yaml": spec("Test", "past", mission="job", recording="job-1", expect=expect)}
    )
    other.runner("test", "--record")
    assert other.runner("test").stdout.endswith("1 passed.\n")
    assert past.refs() == refs


def test_why_follows_a_line_through_a_stash_and_a_pick_also_once_the_run_is_archived(own):
    query = "SELECT result FROM receipts ORDER BY seq"
    rows = own.sql(query)
    own.git("pull", "-q", "--unshallow", "--no-rebase", "--no-edit", "origin", "runner/result/job-1")
    own.git("push", "-q", "origin", "HEAD:main")
    assert own.json("archive", "--before", "0s")["runs"] == ["job-1"]

    other = own.another()
    assert gist(why(other, "a", "written")) == ("agent", "job-1", "write")
    assert gist(why(other, "b", "picked")) == ("agent", "job-1", "git")
    assert (other.sql(query), other.json("verify")["faults"]) == (rows, [])
    assert other.json("git", "run", "--run", "job-1", "log")["commits"][0]["subject"] == "Add <b>a line</b>"


def test_a_purge_reaches_commits_and_stashes_and_the_run_goes_on_with_them(project, ready):
    def agent():
        yield call("write", path="a", content=f"key={TRACE}\n")
        yield from commit_all(f"Use {TRACE}")
        yield call("write", path="d/b", content=f"again {TRACE}\n")
        yield git("stash_create", message="Aside")
        yield call("ask_user", question="Go on?")
        [stash] = (yield git("stash_list"))["stashes"]
        assert "error" not in (yield git("stash_pop", stash=stash["id"]))
        yield from commit_all("More")

    ready(scripted(agent), WAIVED | mission(), agent=WITH_GIT)
    project.runner("reconcile")
    assert holds(project, project.remote)

    with project.start("purge", "--reason", "It leaked.", stdin=subprocess.PIPE) as purging:
        said = purging.communicate(TRACE)
    assert purging.returncode == 0, said

    other = project.another()
    other.runner("answer", other.json("approvals")[0]["id"], "Yes.")
    other.runner("reconcile")
    project.on_remote("gc", "-q", "--prune=now")
    assert not holds(project, project.remote)
    subjects = project.on_remote("log", "--format=%s", "main..runner/result/job-1")
    assert subjects.splitlines() == ["More", f"Use {REDACTED}"]
    assert [project.result("job-1", path) for path in ("a", "d/b")] == [
        f"key={REDACTED}",
        f"again {REDACTED}",
    ]
    assert other.json("verify")["faults"] == []


def test_try_and_chat_have_the_tool_and_leave_the_checkout_alone(project, serve):
    def agent():
        yield call("write", path="a", content="new\n")
        made = yield from commit_all("Mine")
        assert made["head"]["subject"] == "Mine"
        assert (yield call("run", command="git log -1 --format=%s; git status -s")) == "Exit code 0.\nMine"

    server = serve(scripted(agent))
    project.commit({"a": "old\n", "specs/crew.yaml": crew(server, agent=WITH_GIT)} | WAIVED | mission())
    project.write({"draft": "uncommitted\n"})
    before = project.refs(), project.git("for-each-ref"), project.git("status", "-s")

    tried = project.runner("try", "job")
    assert "-old\n+new\n" in tried.stdout and "draft" not in tried.stdout
    project.write(policy("guarded"))
    with Chat(project, "chat") as terminal:
        terminal.ready()
        terminal.press("Commit it.\r")
        assert "+new" in terminal.until("Approve?")
        terminal.press("y\n")
        assert "Done." in terminal.ready() and "+new" in terminal.say("/diff")
        terminal.press(CTRL_D)
        terminal.ends()
    project.write(WAIVED)
    [chat] = project.json("chat", "--list")
    changes = [each["data"]["operation"] for each in project.events(chat["id"], "git_changed")]
    assert changes == ["hunk_stage", "commit"]
    assert (project.refs(), project.git("for-each-ref"), project.git("status", "-s")) == before
