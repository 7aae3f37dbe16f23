"""Workers and dispatchers on a real Temporal server."""

import re
import socket
import threading
from collections import Counter

import pytest

from tests.docs.generate import ROOT
from tests.docs.test_manual import blocks
from tests.support.clocks import Clock
from tests.support.deploying import WITH_DEPLOY, only_request
from tests.support.fleet import Processes, Temporal, behind_tls
from tests.support.model_server import call, http_error, say
from tests.support.project import crew, new_project, spec, until

DISPATCH = ("reconcile", "--engine", "temporal")
PRIVATE = "confidential"


@pytest.fixture
def temporal(tmp_path_factory):
    with Temporal(tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def processes():
    with Processes() as started:
        yield started


def job(name, queue=None, **fields):
    usual = {"agent": "coder", "goal": f"Ship {name}, which is {PRIVATE}."}
    return spec("Mission", name, queue and {"runner/queue": queue}, **usual | fields)


def name_in(request):
    return re.search(r"Ship (\w+)", request.prompts[0])[1]


def beside(project, **env):
    machine = project.another()
    machine.env |= {"TEMPORAL_ADDRESS": project.env["TEMPORAL_ADDRESS"], **env}
    return machine


def has(project, run, text):
    paths = [path for path in project.state_files() if path.endswith(f"/{run}/run.yaml")]
    return paths and text in project.on_remote("show", f"runner/state:{paths[0]}")


def test_runs_go_to_their_queues_and_temporal_learns_only_ids(
    project, serve, outside, temporal, processes, tmp_path
):
    is_down = threading.Event()

    def respond(request):
        if name_in(request) == "flaky" and is_down.is_set():
            return http_error(401, f"A {PRIVATE} complaint.")
        return say(f"A {PRIVATE} answer.")

    is_down.set()
    server = serve(respond)
    vault = server.provider_spec() | {"apiKey": {"env": "VAULT_KEY"}}
    specs = [
        *crew(server),
        spec("Provider", "vault", **vault),
        spec("Agent", "keeper", model="vault/m"),
        spec("Settings", "default", fleet={"patience": "1s"}),
    ]
    jobs = [job("plain"), job("flaky"), job("locked", agent="keeper"), job("heavy", "gpu")]
    project.env |= temporal.env
    project.commit({"specs/crew.yaml": specs, "specs/jobs.yaml": jobs})
    project.runner("init")
    usual = processes.start(beside(project), "worker").says("8 slots for the queue default")

    # Another repository in the namespace, with a run of the same name, gets none of these workers.
    other = new_project(tmp_path / "other")
    other.env |= temporal.env
    other.commit({"specs/crew.yaml": specs, "specs/jobs.yaml": job("plain")})
    other.runner("init")
    assert "No worker serves the queue default, which has plain-1." in other.runner(*DISPATCH, exits=3).stderr

    first = project.runner(*DISPATCH, exits=3)
    assert "plain-1: Succeeded (Unchecked)" in first.stdout
    assert "flaky-1: Waiting (ProviderUnavailable)" in first.stdout
    assert "Left to another runner: locked-1." in first.stdout
    assert "No worker of the queue default has taken locked-1." in first.stderr
    assert "No worker serves the queue gpu, which has heavy-1." in first.stderr
    assert "locked-1 is left to a runner that has VAULT_KEY." in usual.log

    # With no dispatcher about, the run that waited in Temporal starts once its worker comes.
    with behind_tls(temporal, tmp_path) as tls:
        keys = {"VAULT_KEY": f"{PRIVATE}-key", "TEMPORAL_API_KEY": f"{PRIVATE}-token"}
        special = processes.start(beside(project, **tls, **keys), "worker", "--queue", "gpu", "--slots", "1")
        until(lambda: has(project, "heavy-1", "phase: Succeeded") or not special.is_alive)
        assert special.is_alive, special.log

        jobs[2] = job("locked", "gpu", agent="keeper")
        project.commit({"specs/jobs.yaml": jobs})
        is_down.clear()
        second = project.runner(*DISPATCH, "--now")
        assert sorted(re.findall(r"(\S+): Succeeded", second.stdout)) == ["flaky-1", "locked-1"]
        special.stop()
    usual.stop()
    assert "heavy-1" not in usual.log and "plain-1" not in special.log
    # The first try after an outage came from Temporal's timer, and the second from `--now`.
    assert Counter(map(name_in, server.requests)) == {"plain": 1, "flaky": 3, "locked": 1, "heavy": 1}

    histories = until(lambda: len(found := temporal.histories()) >= 5 and found)
    stored = b"".join(event.SerializeToString() for events in histories.values() for event in events)
    assert b'"run":"locked-1"' in stored and b'"setback":"left"' in stored
    for word in (PRIVATE, "VAULT_KEY", "Ship", str(tmp_path), "Traceback"):
        assert word.encode() not in stored


def test_kills_and_a_lost_database_repeat_no_effect_and_lose_no_run(
    project, ready, outside, temporal, processes
):
    reached, gates = set(), {name: threading.Event() for name in ("thinking", "staying", "stopped")}

    def respond(request):
        name = name_in(request)
        if request.step and name in gates and name not in reached:
            reached.add(name)
            gates[name].wait(120)
        return say("Done.") if request.step else call("deploy", version=name)

    hangs = f"case $given in *acting*) while [ ! -e {outside.folder}/go ]; do sleep 0.2; done;; esac; echo ok"
    files = outside.tool(hangs, approval="never") | {
        "specs/settings.yaml": spec("Settings", "default", lease="1h"),
        "specs/first.yaml": [job("thinking"), job("acting")],
    }
    project.env |= temporal.env
    server = ready(respond, files, agent=WITH_DEPLOY)
    watcher, survivor = beside(project), beside(project)
    clocks = [Clock(machine) for machine in (project, watcher, survivor)]
    doomed = processes.start(beside(project), "worker", "--slots", "2")
    watch = processes.start(watcher, *DISPATCH, "--watch", "--poll", "1s")

    # One dies during a model call, and the other during its effect. Their leases have an hour to go.
    until(lambda: "thinking" in reached and "acting" in outside.versions)
    doomed.kill()
    (outside.folder / "go").touch()
    gates["thinking"].set()
    clocks[2].advance(minutes=1)  # for the renewal that must be missed first
    worker = processes.start(survivor, "worker", "--slots", "1")
    worker.says("thinking-1 Succeeded")
    until(lambda: has(project, "acting-1", "reason: EffectInFlight"))
    [history] = [events for id, events in temporal.histories().items() if id.endswith("/thinking-1")]
    keys = [each.activity_task_scheduled_event_attributes.priority.priority_key for each in history]
    assert [*filter(None, keys)][:2] == [3, 2], "A run that has begun goes ahead of new ones."

    # Temporal forgets one run that is in hand, and two that wait for the slot.
    project.commit({"specs/second.yaml": job("staying")})
    until(lambda: "staying" in reached)
    project.commit({"specs/third.yaml": [job("queued1"), job("queued2")]})
    watch.says("Handed 2 runs")
    temporal.kill()
    assert "queued1-1 starts" not in worker.log
    temporal.start()
    gates["staying"].set()
    until(lambda: all(has(project, f"{name}-1", "Succeeded") for name in ("staying", "queued1", "queued2")))

    # Nobody knows what became of the effect, so a person is asked, by the dispatcher.
    for clock in clocks:
        clock.advance(hours=2)
    until(lambda: any("runner/approve/" in ref for ref in project.refs()))
    request = only_request(project)
    assert (request["type"], request["run"]) == ("effect", "acting-1")
    project.runner("approve", request["id"], "--happened")
    watch.says("acting-1: Succeeded")

    # A plain pass leaves a worker's run alone. When that worker stops, the next needs no dispatcher.
    project.commit({"specs/fourth.yaml": job("stopped")})
    until(lambda: "stopped" in reached)
    assert "Another runner holds it" in project.runner("reconcile").stdout
    watch.stop()
    worker.stop()
    gates["stopped"].set()
    last = processes.start(survivor, "worker").says("stopped-1 Succeeded")
    temporal.kill()
    last.stop()

    assert sorted(outside.versions) == ["acting", "queued1", "queued2", "staying", "stopped", "thinking"]
    calls = Counter(map(name_in, server.requests))
    assert calls == dict.fromkeys(outside.versions, 2) | {"thinking": 3, "stopped": 3}
    project.runner("verify")


def test_what_is_missing_is_named(project, ready, tmp_path):
    ready(lambda request: say("Done."), {"specs/jobs.yaml": job("plain")})
    assert "Set TEMPORAL_ADDRESS" in project.runner("worker", exits=3).stderr
    with socket.socket() as taken:  # bound, so that it is nobody else's, but not listening
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        project.env["TEMPORAL_ADDRESS"] = address
        refused = project.runner(*DISPATCH, exits=3)
        assert "They have: dev." in project.runner("worker", "--team", "deb", exits=2).stderr
    assert f"Temporal at {address} cannot be used" in refused.stderr
    assert "is not the name of a queue" in project.runner("worker", "--queue", "a,b", exits=2).stderr
    [example] = blocks(ROOT / "docs/fleet.md", "yaml")
    project.write({"specs/jobs.yaml": example})
    project.runner("validate")
    project.write({"specs/jobs.yaml": example.replace("gpu", "Big GPU")})
    assert "runner/queue is not the name of a queue" in project.runner("validate", exits=1).stderr
