"""`runner.client` against a real gateway, over a line that a test can make faulty."""

import subprocess
import sys
from itertools import islice
from typing import get_args

import httpx2
import pytest

from runner.client import Client, GatewayError, errors
from runner.shapes.approvals import Decision
from runner.shapes.base import Code
from runner.shapes.runs import Submission
from tests.docs.generate import ROOT
from tests.docs.test_manual import blocks
from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import mission
from tests.support.serving import secret_of

[EXAMPLE] = blocks(ROOT / "docs/client.md", "python")
IMPORTED = "\nimport sys; print(*sys.modules)"
HELD = Submission(mission="notes")


@pytest.fixture(scope="module")
def gateway(start_gateway):
    """It has one run, the example's."""
    agent = in_order(call("ask_user", question="Which version?"), call("write", path="out/a", content="é"))
    gateway = start_gateway(agent, mission("notes", start="onDemand", artifacts=["out/*"]), "--reconcile")
    env = {"GATEWAY_URL": gateway.url, "GATEWAY_TOKEN": secret_of("ana")}
    done = subprocess.run(
        [sys.executable, "-c", EXAMPLE + IMPORTED], env=env, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    *gateway.printed, gateway.imported = done.stdout.splitlines()
    gateway.run = gateway.as_("ana").get("/v1/runs").json()["items"][0]["id"]
    return gateway


@pytest.fixture
def pauses(monkeypatch):
    """The client's clock moves only by its own pauses."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return 1 + sum(self)

    monkeypatch.setattr("runner.client.connection.time", clock := Clock())
    return clock


class Line(httpx2.HTTPTransport):
    """Each fault is given one real reply, in turn."""

    def __init__(self, *faults):
        super().__init__(verify=False)
        self.faults = list(faults)

    def handle_request(self, request):
        response = super().handle_request(request)
        return self.faults.pop(0)(response) if self.faults else response


def lost(response):
    response.read()
    raise httpx2.ReadError("Lost.")


def replaced(status, **parts):
    return lambda response: (response.read(), httpx2.Response(status, **parts))[1]


def cut(whole_frames, *, cleanly=False):
    """In the middle of the next frame."""

    def fault(response):
        def chunks():
            text, coming = b"", response.iter_raw()
            while text.count(b"\n\n") < whole_frames:
                text += next(coming)
            response.close()
            *whole, rest = text.split(b"\n\n", whole_frames)
            yield b"\n\n".join([*whole, rest[:25]])
            if not cleanly:
                raise httpx2.ReadError("Cut.")

        return httpx2.Response(200, headers=response.headers, content=chunks())

    return fault


def client(gateway, *faults, name="ana", **options):
    return Client(gateway.url, secret_of(name), transport=Line(*faults), **options)


def test_the_example_runs_and_imports_nothing_of_the_server(gateway):
    assert gateway.printed[0] == "Succeeded"
    assert {line.rpartition("/")[2] for line in gateway.printed[1:]} == {
        "draft.md b'Faster starts.'",
        f"a {'é'.encode()}",
    }
    modules = gateway.imported.split()
    assert {each.split(".")[1] for each in modules if each.startswith("runner.")} == {"client", "shapes"}
    assert not {"fastapi", "starlette", "uvicorn", "jiter", "duckdb", "git"} & set(modules)


def test_a_script_is_checked_against_the_installed_types(tmp_path):
    wrong = "    client.get_run(run).phase + 1\n    client.list_runs(phase='Done')\n"
    (tmp_path / "script.py").write_text(EXAMPLE + wrong)
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir=/dev/null", "script.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    lines = [int(line.split(":")[1]) - EXAMPLE.count("\n") for line in said.splitlines() if "error:" in line]
    assert sorted(set(lines)) == [1, 2], said


def test_a_stream_goes_on_with_no_gap_or_repeat(gateway, pauses):
    events = list(client(gateway).list_run_events(gateway.run, page_size=3))
    assert [each.seq for each in events] == list(range(1, client(gateway).get_run(gateway.run).events + 1))
    stream = client(gateway, cut(2), replaced(502), cut(0), cut(3, cleanly=True)).stream_run_events(
        gateway.run
    )
    assert (list(stream), stream.ended.phase, len(pauses)) == (events, "Succeeded", 4)

    with client(gateway, cut(1)).stream_events(cursor="start") as first:
        assert list(islice(first, 4)) == events[:4]
    with client(gateway).stream_events(cursor=first.position) as second:
        assert list(islice(second, len(events) - 4)) == events[4:]

    for made_up in "1" * 40, "1" * 64:
        with pytest.raises(errors.Gone):
            next(client(gateway).stream_events(cursor=made_up))
    refused = 'event: refused\ndata: {"error": {"code": "gone", "message": "Purged.", "suggestion": ""}}\n\n'
    ending = replaced(200, headers={"Content-Type": "text/event-stream"}, content=refused)
    with pytest.raises(errors.Gone, match="Purged"):
        next(client(gateway, ending).stream_run_events(gateway.run))


def test_a_download_is_checked(gateway):
    def altered(response):
        return httpx2.Response(200, headers=response.headers, content=response.read()[::-1])

    with pytest.raises(errors.BadReply, match="digest"):
        client(gateway, altered).get_artifact(gateway.run, "out/a")


def test_errors_are_typed(gateway, pauses):
    assert set(get_args(Code)) == errors.BY_CODE.keys() - {"unreachable", "bad_reply"}
    with pytest.raises(errors.NotFound, match="There is no run") as raised:
        client(gateway, name="bo").get_run(gateway.run)
    assert (raised.value.status, raised.value.code) == (404, "not_found")
    for leads_elsewhere in "..", "", f"{gateway.run}/tree":
        with pytest.raises(errors.InvalidRequest, match="cannot be the `run`"):
            client(gateway).get_run(leads_elsewhere)
    for reply in replaced(200, text="<html>"), replaced(302, headers={"Location": "/v1/identity"}):
        with pytest.raises(errors.BadReply):
            client(gateway, reply).get_identity()
    later = replaced(418, json={"error": {"code": "new", "message": "New.", "suggestion": ""}})
    with pytest.raises(GatewayError) as raised:
        client(gateway, later).get_identity()
    assert (raised.value.code, pauses) == ("new", [])
    with pytest.raises(ValueError, match="The token"):
        Client(gateway.url, "rnr_a\nb")


def test_a_write_happens_once_however_often_it_is_sent(gateway, pauses):
    bo, busy = client(gateway, name="bo"), replaced(429, headers={"Retry-After": "7"})
    first = client(gateway, lost, busy, replaced(504), name="bo").submit_with_files(HELD, {"a": b"a"}).run
    assert len(pauses) == 3 and pauses[0] < 1 and 7 < pauses[1] < 8

    with pytest.raises(errors.RateLimited) as raised:
        client(gateway, lost, busy, name="bo", retry_seconds=5).submit(HELD)
    second = bo.submit(HELD, key=raised.value.key).run
    assert [each.id for each in bo.list_runs(page_size=1)] == [second, first]
    with pytest.raises(errors.IdempotencyConflict):
        bo.submit(Submission(mission="job"), key=raised.value.key)

    assert bo.wait(first, until=lambda run: run.waits_for, timeout=120).phase == "Waiting"
    with pytest.raises(TimeoutError, match="still Waiting"):
        bo.wait(first, timeout=0)


def test_decided_approvals_are_listed_apart(gateway):
    ana, bo, root = (client(gateway, name=name) for name in ("ana", "bo", "root"))
    assert list(bo.list_approvals(status="decided")) == []
    run = bo.wait(bo.submit(HELD).run, until=lambda run: run.waits_for, timeout=120)
    bo.decide(run.waits_for[0], Decision(decision="rejected"))
    bo.wait(run.id, timeout=120)
    found = [(each.run, each.outcome.decision) for each in root.list_approvals(status="decided", page_size=1)]
    assert found == [(run.id, "rejected"), (gateway.run, "approved")]
    assert [each.outcome.answer for each in ana.list_approvals(status="decided")] == ["1.4"]
    assert [*ana.list_approvals(), *ana.list_approvals(status="decided", type="plan")] == []
