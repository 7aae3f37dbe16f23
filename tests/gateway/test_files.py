"""A run's artifacts, workspace, commands and git workflows, over REST."""

import base64
import hashlib
import json
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from runner.core.secrets import REDACTED, Redactor
from runner.run import layout
from runner.run.deeds import path_of
from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, team, writes
from tests.support.project import mission, spec, until
from tests.support.serving import PRIVATE, gateway_specs, token
from tests.support.state_editor import Editor
from tests.support.versioning import scripted

LINES = "".join(f"{n}\n" for n in range(30))
ODD = 'out/é";\r\nSet-Cookie: a=b.svg'
PAGE = "<svg onload='alert(1)'><!-- to-be-purged-later --></svg>"
SECRET = "the-key-of-the-provider"
ENV = {"MODEL_KEY": SECRET}
RULES = [
    {"match": {"tool": "write", "path": "denied.txt"}, "decision": "deny"},
    {"match": {"tool": "write", "path": "guarded.txt"}, "decision": "requireApproval"},
    {"match": {"tool": "run", "arguments": {"command": "deploy*"}}, "decision": "deny"},
    {"match": {"tool": "git", "arguments": {"operation": "stash_create"}}, "decision": "deny"},
]
TOKENS = token("ana"), token("bo"), token("viewer", ["read"], principal="ana")
TOKENS += (token("driver", ["read", "control"], principal="ana"),)


def agent():
    yield call("run", command="sed -i 's/^0$/zero/;s/^29$/end/' a.txt; ln -s /etc/passwd out.link")
    yield call("write", path=ODD, content=PAGE)
    yield call("ask_user", question="Good?")


def respond(request):
    if "Do together." in str(request):
        asks = in_order(call("ask_user", question="Good?"))
        return team(plan_of("first", "second", second=["first"]), first=writes(), second=asks)(request)
    if "Do short." not in str(request):
        return scripted(agent)(request)
    return say("Done.") if request.results else call("write", path="out/a", content="a")


@pytest.fixture(scope="module")
def gateway(start_gateway):
    approvals = [{"match": {"path": "guarded.txt"}, "from": ["cy"]}]
    files = {
        "a.txt": LINES,
        "old.txt": "old\n",
        ".gitignore": "*.log\n",
        "specs/policy.yaml": spec("Policy", "rules", rules=RULES, approvals=approvals),
        **mission(start="onDemand", artifacts=["out/**"], protect=["tests/**"]),
        **mission("together", team="dev"),
        **mission("short", start="onDemand", artifacts=["out/**"], keepFiles="1s"),
        **gateway_specs(*TOKENS, token("brief", principal="ana")),
    }
    env, provider = ENV | {"RUNNER_GATEWAY_KEY": PRIVATE}, {"apiKey": {"env": "MODEL_KEY"}}
    gateway = start_gateway(respond, files, env=env, provider=provider)
    gateway.project.env |= ENV
    submitted = (
        gateway.as_("ana").post("/v1/runs", json={"mission": each}) for each in ("job", "job", "short")
    )
    *gateway.runs, gateway.expiring = (reply.json()["run"] for reply in submitted)
    gateway.project.runner("reconcile")
    until(lambda: gateway.as_("ana").get(f"/v1/runs/{gateway.expiring}").json()["finished_at"])
    return gateway


def asking(gateway, run, name="ana"):
    def ask(method, route, status=200, key=None, body=None, **params):
        given = {"content" if isinstance(body, bytes) else "json": body}
        headers = {"Idempotency-Key": key} if key else {}
        if isinstance(body, bytes):
            headers["Content-Type"] = "application/octet-stream" if method == "PUT" else "application/json"
        url = f"/v1/runs/{run}/{route}"
        reply = gateway.as_(name).request(method, url, params=params, headers=headers, **given)
        assert reply.status_code == status, reply.text
        assert str(gateway.project.remote.parent) not in reply.text
        if reply.headers["content-type"] != "application/json":
            return reply
        return reply.json()["error"]["message"] if status >= 400 else reply.json()

    return ask


def events_of(lines):
    return (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))


def record_of(gateway, deed):
    return json.loads(gateway.project.on_remote("show", f"runner/state:{path_of(deed)}"))


def is_running(word):
    def has(file):
        try:
            return word.encode() in file.read_bytes()
        except OSError:
            return False

    return any(map(has, Path("/proc").glob("[0-9]*/cmdline")))


def test_commands_are_confined_bounded_and_recorded(gateway):
    project, run = gateway.project, gateway.runs[0]
    ask = asking(gateway, run)

    def command(script, key=None, **fields):
        reply = ask("POST", "workspace/commands", key=key, body={"command": script, **fields})
        started, *output, ended = events_of(reply.text.split("\n"))
        return "".join(each["text"] for each in output), ended, started["deed"]

    halves = f"printf {SECRET[:9]}; sleep 0.1; echo {SECRET[9:]}"
    script = f"head -1 a.txt; rm a.txt; {halves}; test -e {project.path} || echo hidden; env; exit 3"
    output, ended, deed = command(script, key="once")
    assert output.startswith(f"zero\n{REDACTED}\nhidden\n") and ended["exit_code"] == 3
    assert "MODEL_KEY" not in output and "RUNNER_" not in output
    recorded = record_of(gateway, deed)
    assert (recorded["principal"], recorded["facts"]["command"]) == ("ana", script)
    assert command(script, key="once") == ("", ended, deed)
    assert ask("GET", "workspace/file", path="a.txt").text.startswith("zero\n")

    output, ended, _ = command("yes")
    assert len(output) == 4 * 10**6 and ended["exit_code"] is None and "output limit" in ended["text"]
    assert "time limit of 1 s" in command("sleep 600", timeout_seconds=1)[1]["text"]
    refs = project.refs()
    assert "Policy forbids" in ask("POST", "workspace/commands", 403, body={"command": "deploy now"})
    assert "secret" in ask("POST", "workspace/commands", 422, body={"command": f"echo {SECRET}"})
    asking(gateway, run, "viewer")("POST", "workspace/commands", 403, body={"command": "true"})
    assert project.refs() == refs


def test_a_command_ends_with_its_caller_or_its_token(gateway):
    url, word = f"/v1/runs/{gateway.runs[0]}/workspace/commands", gateway.url.rpartition(":")[2] + ".5"
    given = {"command": f"echo begun; sleep {word}", "timeout_seconds": 900}

    def is_noted_as_stopped(deed):
        return "[stopped: its caller" in str(record_of(gateway, deed)["result"])

    for name in "ana", "brief":
        with gateway.as_(name).stream("POST", url, json=given) as reply:
            events = events_of(reply.iter_lines())
            started = next(events)
            assert next(events)["text"] == "begun\n"
            until(lambda: is_running(f"sleep\0{word}"))
            if name == "brief":
                gateway.project.commit(gateway_specs(*TOKENS))
                until(lambda: not is_running(f"sleep\0{word}"))
        until(lambda: not is_running(f"sleep\0{word}"))
        until(partial(is_noted_as_stopped, started["deed"]))


def test_a_caller_has_only_a_few_commands_at_once(gateway):
    url, given = f"/v1/runs/{gateway.runs[0]}/workspace/commands", {"command": "sleep 600"}
    with ExitStack() as stack:
        streams = (gateway.as_("ana").stream("POST", url, json=given) for _ in range(5))
        statuses = [stack.enter_context(each).status_code for each in streams]
    assert (statuses[0], statuses[-1]) == (200, 429)


def test_git_is_bound_to_previews_and_policies(gateway):
    project, (other, run) = gateway.project, gateway.runs
    ask, viewer = asking(gateway, run), asking(gateway, run, "viewer")
    assert viewer("GET", "git/status")["unstaged"] == ["M a.txt"]
    first, last = (hunk["id"] for hunk in viewer("GET", "git/hunks", paths="a.txt")["hunks"])
    assert "+zero" in viewer("POST", "git/look", body={"operation": "diff"})["patch"]
    stage, refs = {"operation": "hunk_stage", "hunks": [first]}, project.refs()
    viewer("POST", "git/look", 422, body=stage)
    viewer("POST", "git/preview", 403, body=stage)
    assert "unsafe_path" in viewer("GET", "git/hunks", 422, paths="../a.txt")
    recipe = {"operation": "bisect_run", "recipe": "pytest"}
    assert "scope exec" in asking(gateway, run, "driver")("POST", "git/preview", 403, body=recipe)
    shown = ask("POST", "git/preview", body=stage)
    assert "-0\n+zero\n" in shown["patch"] and not shown["not_allowed"]
    both = stage | {"hunks": [first, last]}
    assert "stale_preview" in ask("POST", "git/execute", 409, body=both, preview=shown["digest"])
    stash = {"operation": "stash_create", "message": "Later"}
    denied = ask("POST", "git/preview", body=stash)
    assert denied["not_allowed"] in ask("POST", "git/execute", 403, body=stash, preview=denied["digest"])
    assert project.refs() == refs

    receipt = ask("POST", "git/execute", key="k", body=stage, preview=shown["digest"])
    assert ask("POST", "git/execute", key="k", body=stage, preview=shown["digest"]) == receipt
    ask("POST", "git/execute", 409, key="k", body=both, preview=shown["digest"])
    [record] = viewer("GET", "git/receipts")["items"]
    assert (record["principal"], record["arguments"], record["receipt"]) == ("ana", stage, receipt)
    page = viewer("GET", "workspace/commits", limit=1)
    assert page["items"][0]["id"] == receipt["head"]["id"]

    project.on_remote("branch", "runner/result/theirs-1", "main")
    assert "theirs" not in viewer("POST", "git/look", 404, body={"operation": "log", "branch": "nothing"})
    viewer("POST", "git/look", 404, body={"operation": "log", "branch": "runner/result/theirs-1"})
    asking(gateway, other, "bo")("GET", "git/status", 404)


def test_a_change_to_what_a_team_has_merged_outlasts_its_subtasks(gateway):
    project, run = gateway.project, "together-1"
    project.runner("suspend", run)
    with project.start("workspace", "put", run, "f0.txt", stdin=-1) as putting:
        assert "has the new f0.txt" in putting.communicate("mine\n")[0]
    project.runner("resume", run)
    [question] = [each for each in project.json("approvals") if each["run"] == run]
    project.runner("answer", question["id"], "Yes.")
    project.runner("reconcile")
    assert project.result(run, "f0.txt") == "mine"
    assert project.json("replay", run)["divergence"] is None


def test_a_suspended_runs_files_are_changed_delivered_and_purged(gateway):
    project, run = gateway.project, gateway.runs[0]
    ask = asking(gateway, run)
    page = ask("GET", "workspace/tree", limit=2)
    assert [each["path"] for each in page["items"]] == [".gitignore", "a.txt"]
    assert "old.txt" in str(ask("GET", "workspace/tree"))
    assert ask("GET", "workspace/tree", cursor=page["next"])["items"][1]["kind"] == "link"
    assert ask("GET", "workspace/file", path="out.link").text == "/etc/passwd"
    ask("GET", "workspace/file", 404, path="../../etc/passwd")
    assert "-0\n+zero\n" in ask("GET", "workspace/diff").text
    assert "suspended" in ask("PUT", "workspace/file", 409, body=b"x", path="new.txt")

    project.runner("suspend", run)
    refs = project.refs()
    for path, status in {
        **dict.fromkeys(["../x", "out.link", ".git/config", "a.log", "a.txt/b"], 422),
        **dict.fromkeys(["tests/new.py", "./denied.txt", "guarded.txt"], 403),
    }.items():
        ask("PUT", "workspace/file", status, body=b"x", path=path)
    assert "secret" in ask("PUT", "workspace/file", 422, body=SECRET.encode(), path="new.txt")
    asking(gateway, run, "viewer")("DELETE", "workspace/file", 403, path="old.txt")
    asking(gateway, run, "bo")("DELETE", "workspace/file", 404, path="old.txt")
    assert project.refs() == refs

    written = ask("PUT", "workspace/file", 202, "w", b"\xffnew\n", path="new.txt")
    assert ask("PUT", "workspace/file", 202, "w", b"\xffnew\n", path="new.txt") == written
    ask("DELETE", "workspace/file", 202, path="old.txt")
    assert "old.txt" not in str(ask("GET", "workspace/tree"))
    ask("POST", "workspace/snapshots", 202, body={"name": "good"})
    project.runner("workspace", "rm", run, "a.txt")
    backup = ask("POST", "workspace/rollback", 202, body={"to": "good"})["backup"]
    assert [each["at"] for each in ask("GET", "workspace/snapshots")["items"]] == ["good", backup]
    ask("GET", "workspace/file", 404, path="a.txt", at=backup)
    assert [each["what"] for each in ask("GET", "workspace/checkpoints")["items"]].count("edited by ana") == 2
    changes = {each["path"]: each["change"] for each in ask("GET", "files")["items"]}
    assert changes.items() >= {"a.txt": "modified", "new.txt": "added", "old.txt": "deleted"}.items()

    elsewhere = project.another()
    elsewhere.env |= ENV
    elsewhere.runner("resume", run)
    [question] = [each for each in elsewhere.json("approvals") if each["run"] == run]
    elsewhere.runner("answer", question["id"], "Yes.")
    elsewhere.runner("reconcile")
    assert project.changed(run) == ["a.txt", "new.txt", "old.txt", "out.link"]
    assert any("A person wrote the file" in str(each) for each in gateway.models.requests)
    elsewhere.runner("verify")
    assert elsewhere.json("replay", run)["divergence"] is None
    elsewhere.git("pull", "-q", "origin", f"runner/result/{run}")
    assert [elsewhere.json("why", f"{name}:1")["by"] for name in ("a.txt", "new.txt")] == ["agent", "person"]

    [listed] = until(lambda: ask("GET", "artifacts")["items"])
    reply, digest = ask("GET", "artifacts/content", path=ODD), hashlib.sha256(PAGE.encode())
    assert (reply.text, listed["path"], listed["digest"]) == (PAGE, ODD, f"sha256:{digest.hexdigest()}")
    assert reply.headers["repr-digest"] == f"sha-256=:{base64.b64encode(digest.digest()).decode()}:"
    name = "%C3%A9%22%3B%0D%0ASet-Cookie%3A%20a%3Db.svg"
    assert reply.headers["content-disposition"] == f"attachment; filename*=UTF-8''{name}"
    assert reply.headers["content-type"] == "application/octet-stream"
    assert "sandbox" in reply.headers["content-security-policy"]
    ask("GET", "artifacts/content", 404, path="out/none")
    asking(gateway, run, "bo")("GET", "artifacts/content", 404, path=ODD)

    with elsewhere.start("purge", "--reason", "Leaked", stdin=-1) as purging:
        assert purging.communicate("to-be-purged-later") and purging.returncode == 0
    until(lambda: ask("GET", "artifacts")["items"] != [listed])
    ask("GET", "artifacts/content", 410, path=ODD, digest=listed["digest"])
    for route in "artifacts/content", "workspace/file":
        assert ask("GET", route, path=ODD).text == PAGE.replace("to-be-purged-later", REDACTED)

    Editor(project).push({layout.artifact(run, ODD): "<svg/>"})
    gateway.as_("ana").get("/v1/runs/none")  # so that it looks again
    assert "is not what" in ask("GET", "artifacts/content", 410, path=ODD)


def test_expired_files_are_gone(gateway):
    ask = asking(gateway, gateway.expiring)
    until(lambda: ask("GET", "artifacts")["items"][0]["is_expired"])
    for route in "artifacts/content", "workspace/file":
        assert "expired" in ask("GET", route, 410, path="out/a")
    ask("GET", "git/status", 410)
    ask("POST", "workspace/commands", 410, body={"command": "true"})


def test_no_command_runs_without_a_sandbox(gateway):
    gateway.project.commit(gateway_specs(*TOKENS, settings={"sandbox": "unconfined"}))
    ask = asking(gateway, gateway.runs[1])
    assert "no sandbox" in ask("POST", "workspace/commands", 403, body={"command": "true"})
    recipe = {"operation": "bisect_run", "recipe": "pytest"}
    assert "no sandbox" in ask("POST", "git/execute", 403, body=recipe, preview="sha256:" + "0" * 64)


def test_a_secret_is_hidden_wherever_the_stream_is_cut():
    redactor, text = Redactor(), f"the {SECRET} and the-key"
    redactor.add([SECRET])
    for cut in range(len(text)):
        first, held = redactor.so_far(text[:cut])
        assert first + "".join(redactor.so_far(held + text[cut:])) == f"the {REDACTED} and the-key"
