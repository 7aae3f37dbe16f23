"""The server's life: starting, a repository that goes wrong under it, its reconciler, and its end."""

import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from runner.reconcile.reconciler import PUSH_INTERVAL_SECONDS
from tests.support.model_server import call
from tests.support.models import Gate, in_order
from tests.support.project import mission, until
from tests.support.serving import PRIVATE, Gateway, gateway_specs, token

JOB = {"mission": "job"}


def children(pid):
    listed = subprocess.run(["ps", "-o", "pid=,args=", "--ppid", str(pid)], capture_output=True, text=True)
    return {int(line.split()[0]): line for line in listed.stdout.splitlines()}


def test_it_says_what_it_lacks_and_writes_once_a_new_key_is_merged(project):
    project.commit({"specs/ana.yaml": token("ana")})
    assert "runner init" in project.runner("serve", "--port", "0", exits=3).stderr
    project.runner("init")
    with Gateway(project, "--no-link", env={}) as gateway:
        ana, browser = gateway.as_("ana"), gateway.signed_in("ana")
        assert gateway.url.startswith("http://127.0.0.1:")
        assert "runner serve --new-key" in gateway.log
        assert ana.get("/v1/identity").json()["read_only"]
        assert "is in use" in project.runner("serve", "--port", gateway.url.split(":")[2], exits=3).stderr
        copy = gateway.browser(dict(browser.cookies))
        browser.post("/signout")
        assert copy.get("/v1/identity").status_code == 401

        made = project.runner("serve", "--new-key")
        file = project.home / yaml.safe_load(made.stdout)["spec"]["gateway"]["key"]["file"].removeprefix("~/")
        assert file.stat().st_mode & 0o777 == 0o600
        assert "PRIVATE" not in made.stdout + made.stderr
        project.commit({"specs/settings.yaml": made.stdout})
        until(lambda: not ana.get("/v1/identity").json()["read_only"])


def test_it_names_the_extra_that_is_missing():
    program = "import sys; sys.modules['fastapi'] = None; from runner.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "serve"], capture_output=True, text=True)
    assert (done.returncode, "gitops-runner[serve]" in done.stderr) == (3, True)


def test_no_ci_job_is_given_the_key(project):
    project.commit(gateway_specs(settings={"webSearch": {"type": "brave", "apiKey": {"env": "SEARCH_KEY"}}}))
    project.runner("init", "--github", "--install", f"git+https://example.com/runner@{'0' * 40}")
    written = "".join(path.read_text() for path in project.path.glob(".github/workflows/*"))
    assert ("SEARCH_KEY" in written, "RUNNER_GATEWAY_KEY" in written) == (True, False)


def test_a_supervised_watch_wakes_at_any_input_and_stops_at_its_end(project, ready, tmp_path):
    ready(in_order(), {})
    log, words = tmp_path / "log", ("reconcile", "--watch", "--supervised")
    with log.open("w") as file, project.start(*words, stdin=subprocess.PIPE, stderr=file) as watch:
        try:
            until(lambda: "Waiting for" in log.read_text())
            project.write(mission())  # which moves no ref, so that no poll leads to a pass
            print(file=watch.stdin, flush=True)
            until(lambda: "so they do not count" in log.read_text())
            watch.stdin.close()
            assert watch.wait(120) == 0
        finally:
            watch.kill()


def test_it_fails_safe_and_recovers(gateway):
    project, ana = gateway.project, gateway.as_("ana")

    def becomes(status):
        until(lambda: ana.get("/v1/runs").status_code == status)
        reply = ana.get("/ready")
        assert reply.status_code == (503 if status == 503 else 200)
        assert ana.get("/health").status_code == 200
        assert str(project.remote.parent) not in reply.text
        return reply.text

    before = project.refs()["refs/heads/runner/state"]
    assert ana.post("/v1/runs", json=JOB).status_code == 202
    after = project.refs()["refs/heads/runner/state"]
    becomes(200)
    files = len(os.listdir(f"/proc/{gateway.process.pid}/fd"))  # noqa: PTH208

    project.remote.rename(away := project.remote.with_name("away"))
    becomes(503)
    away.rename(project.remote)
    shutil.rmtree(project.cache)
    becomes(200)
    assert gateway.log.count("tries again") == gateway.log.count("can be read again") == 1

    for tip, status in ((before, 503), (after, 200)):
        for ref in ("refs/heads/runner/state", "refs/runner/guard"):
            project.on_remote("update-ref", ref, tip)
        becomes(status)

    project.commit(gateway_specs(settings={"stateRemot": "elsewhere"}))
    assert "Settings is invalid" in becomes(503)
    project.commit(gateway_specs(token("ana", expire="2020-01-01"), token("bo")))
    becomes(401)
    assert gateway.as_("bo").get("/v1/revision").json()["problems"] == 1
    project.commit(gateway_specs())
    becomes(200)

    assert len(ana.get("/v1/runs").json()["items"]) == 1
    until(lambda: len(children(gateway.process.pid)) <= 1)
    until(lambda: len(os.listdir(f"/proc/{gateway.process.pid}/fd")) <= files + 1)  # noqa: PTH208


def test_a_purge_leaves_the_secret_in_no_reply_and_no_cache(gateway):
    project, ana, secret = gateway.project, gateway.as_("ana"), "leaked-0123456789abcdef"
    run = ana.post("/v1/runs", json=JOB | {"inputs": {"note": secret}}).json()["run"]
    ana.post(f"/v1/runs/{run}/cancel")
    assert secret in ana.get(f"/v1/runs/{run}").text

    with project.another().start("purge", "--reason", "A leak", stdin=subprocess.PIPE) as purging:
        said = purging.communicate(secret)
    assert purging.returncode == 0, said
    until(lambda: (reply := ana.get(f"/v1/runs/{run}")).status_code == 200 and secret not in reply.text)
    [cache] = project.cache.glob("*/own.git")
    objects = subprocess.run(
        ["git", "cat-file", "--batch", "--batch-all-objects"], cwd=cache, capture_output=True
    )
    assert b"tree" in objects.stdout
    assert secret.encode() not in objects.stdout
    assert run in ana.get("/v1/runs").text
    assert ana.post("/v1/runs", json=JOB).status_code == 202


def test_writes_and_streams_are_limited_and_a_stream_ends_with_its_session_or_the_server(gateway):
    gateway.project.commit(gateway_specs(limits={"writes": 1, "streams": 1, "requests": 10**6}))
    bo, browser, root = gateway.as_("bo"), gateway.signed_in("root"), gateway.as_("root")
    replies = [bo.post("/v1/runs", json=JOB) for _ in range(2)]
    assert [(each.status_code, "retry-after" in each.headers) for each in replies] == [
        (202, False),
        (429, True),
    ]

    with bo.stream("GET", "/v1/events/stream") as lasting:
        with browser.stream("GET", "/v1/events/stream") as ending:
            assert (lasting.status_code, ending.status_code) == (200, 200)
            assert "open streams" in bo.get("/v1/events/stream").json()["error"]["message"]
            follow = {"jsonrpc": "2.0", "id": 1, "method": "tasks/resubscribe"}
            follow["params"] = {"id": replies[0].json()["run"]}
            with bo.stream("POST", "/a2a", json=follow) as unannounced:  # its Accept names no stream
                assert unannounced.status_code == 429
            assert "runner_open_streams 2.0" in root.get("/metrics").text
            browser.post("/signout")
            run = gateway.project.runner("submit", "job").stdout.split()[0].rstrip(":")
            assert not any(run in line for line in ending.iter_lines())
        assert "runner_open_streams 1.0" in root.get("/metrics").text
        logged = gateway.log
        gateway.process.terminate()
        lasting.read()  # which raises if it is cut off
    assert (gateway.process.wait(120), gateway.log) == (0, logged)


@pytest.fixture
def gate():
    gate = Gate(in_order(call("ask_user", question="Which?"), call("write", path="f.txt", content="")), 2)
    yield gate
    gate.open()


def test_its_reconciler_is_woken_followed_restarted_and_never_left_behind(start_gateway, gate):
    gateway = start_gateway(gate, mission(start="onDemand"), "--reconcile")
    ana, root = gateway.as_("ana"), gateway.as_("root")

    def reconciler():
        return next((pid for pid, line in children(gateway.process.pid).items() if "--watch" in line), None)

    first = until(reconciler)
    os.kill(first, signal.SIGKILL)
    second = until(lambda: (pid := reconciler()) != first and pid)
    assert PRIVATE.splitlines()[3] not in Path(f"/proc/{second}/environ").read_text()
    until(lambda: root.get("/v1/revision").json()["applied"], 240)
    now = root.get("/v1/operations").json()
    assert (now["reconciler"], now["reconciler_restarts"]) == ("running", 1)
    assert root.post("/v1/reconcile").status_code == 202

    run = ana.post("/v1/runs", json=JOB).json()["run"]
    [request] = until(lambda: ana.get("/v1/approvals").json()["items"], 240)
    ana.post(f"/v1/approvals/{request['id']}/decision", json={"decision": "approved", "answer": "That."})
    gate.reached()
    until(lambda: "f.txt" in ana.get(f"/v1/runs/{run}/events").text, PUSH_INTERVAL_SECONDS - 5)
    assert ana.get(f"/v1/runs/{run}").json()["phase"] == "Running"

    ending = os.pidfd_open(second)
    gateway.process.kill()
    gate.open()
    assert select.select([ending], [], [], 120)[0]
    os.close(ending)
