"""Workspaces with an image, through the command line and the gateway. test_rootless.py has the rest."""

import asyncio
import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from runner.api import sandboxing
from runner.api.installing import Installs
from runner.core.errors import UsageError
from runner.sandbox.command import Command, Image, Outcome
from runner.sandbox.containers import records
from runner.sandbox.containers.engine import Engine
from runner.sandbox.containers.limits import Limits
from runner.sandbox.containers.records import Records
from runner.sandbox.containers.sandbox import Containers
from runner.spec import coherence
from runner.spec.catalog import load
from tests.docs.generate import ROOT
from tests.docs.test_manual import blocks
from tests.sandbox.test_reaping import DAEMON, is_locked
from tests.support.containers import IMAGE, new_record
from tests.support.model_server import call
from tests.support.models import Gate, in_order
from tests.support.project import PATIENCE_SECONDS, mission, spec, until
from tests.support.serving import Gateway, gateway_specs, token
from tests.support.versioning import WAIVED, WITH_GIT, commit_all, scripted

SECRET = "the-token-of-the-index"
SETUP = {
    "setup": ["echo $OF_IMAGE > made"],
    "setupEnv": {"TOKEN": {"env": "INDEX_TOKEN"}},
    "image": IMAGE,
}
TOKENS = token("ana"), token("bo"), token("root", ["admin"])


@contextmanager
def reconciling(project, *options):
    with project.start("reconcile", *options) as process:
        try:
            yield process
        finally:
            process.kill()


def cache_of(project):
    [cache] = (each.parent for each in project.cache.glob("*/own.git"))
    return cache


def listed(project, state):
    """Without a command, since it is asked again and again."""
    return [each for each in Records(cache_of(project)).all() if each.state == state]


def waiting(project):
    """The container whose command has come to its long sleep."""

    def asleep():
        return [each for each in listed(project, "running") if "asleep" in output_of(each)]

    return until(asleep, PATIENCE_SECONDS)[0]


def output_of(record):
    return sandboxing.evidence_of(record).output


def test_a_run_works_in_its_image_and_people_can_look_in(project, ready, podman, tmp_path):
    def agent():
        yield call("write", path="a.txt", content="new\n")
        yield from commit_all("Add a")
        yield call("run", command="cat made; git log -1 --format=%s; echo $OF_IMAGE > result; absent")
        yield call("run", command="cat key > copy; cat key; echo '<b>asleep'; sleep 120")

    files = {
        ".gitignore": "made\ncopy\n",
        "key": f"{SECRET}\n",
        "specs/app.yaml": spec("Workspace", "app", **SETUP),
        **WAIVED,
        **mission(start="onDemand", workspace="app", checks=["grep -q $OF_IMAGE result"]),
        **gateway_specs(*TOKENS, settings={"sandbox": "unconfined"}),
    }
    project.env |= podman.env | {"INDEX_TOKEN": SECRET}
    server = ready(scripted(agent), files, agent=WITH_GIT)
    (bare := tmp_path / "bin").mkdir()
    for program in "git", "sh", "rm":
        (bare / program).symlink_to(shutil.which(program))

    with Gateway(project) as gateway:
        ana, bo = gateway.as_("ana"), gateway.as_("bo")
        run = ana.post("/v1/runs", json={"mission": "job"}).json()["run"]
        said = project.runner("reconcile", env={"PATH": str(bare)}).stderr
        assert f"{run} is left to another runner" in said and "podman is not on PATH" in said
        assert not server.requests

        with reconciling(project) as reconciler:
            id = waiting(project).id
            [shown, failed] = ana.get("/v1/sandboxes").json()["items"]
            assert (shown["id"], shown["state"], failed["exit_code"]) == (id, "running", 127)
            assert bo.get("/v1/sandboxes").json()["items"] == []
            assert bo.post(f"/v1/sandboxes/{id}/stop").status_code == 404
            assert ana.post(f"/v1/sandboxes/{id}/reclaim").status_code == 409
            assert project.json("sandboxes", "reclaim")["leaked"] == []
            assert project.json("sandboxes", "preserve", id)["state"] == "running"
            order = {"key": "once", "verb": "stop", "reason": "It hangs."}
            assert ana.post(f"/sandboxes/{id}", data=order, headers={"Origin": gateway.url}).is_redirect
            assert reconciler.wait(120) == 0, reconciler.stderr.read()

        page = ana.get(f"/sandboxes/{id}").text
        assert "&lt;b&gt;asleep" in page and "Reclaim" in page and id in ana.get("/sandboxes").text
        # As a rehearsal leaves it, which has the same id and is no caller's.
        with new_record(cache_of(project), run) as rehearsed:
            rehearsed.note("removed")
        assert ana.get(f"/v1/sandboxes/{rehearsed.id}").status_code == 404

    assert project.result(run, "result") == "yes"
    *_, first, second = server.requests[-1].results
    assert first.startswith("Exit code 127.\nyes\nAdd a\n")
    assert second.endswith("asleep\n[stopped: by ana: It hangs.]")
    found = project.json("sandboxes", "logs", id)
    events = ["created", "started", "preserved", "stopping", "kept", "ended"]
    assert ([each["event"] for each in found["timeline"]], found["state"]) == (events, "stopped")
    assert [each["path"] for each in found["files"]] == ["copy"]
    assert found["inspection"].items() >= {"NetworkMode": "none", "ReadonlyRootfs": True}.items()
    assert not any(SECRET in each.read_text() for each in project.cache.glob("*/sandboxes/*/*.*"))
    assert podman.containers() == [found["container"]]
    assert "is removed" in project.runner("sandboxes", "reclaim", id).stdout
    assert podman.containers() == []
    assert "It hangs." in project.runner("sandboxes", "logs", id).stdout
    project.runner("sandboxes", "logs", "../own.git", exits=2)
    project.runner("verify")


def test_the_manuals_example_works_or_is_left_where_its_limits_would_be_ignored(project, ready, podman):
    [example] = blocks(ROOT / "docs/containers.md", "yaml")
    podman("tag", IMAGE, "docker.io/library/python:3.12")
    project.env |= podman.env
    looking = "cd /sys/fs/cgroup; cat /workspace/.venv/bin/pip.asked; cat pids.max || cat pids/pids.max"
    files = {"specs/app.yaml": example, ".gitignore": ".venv\n"} | mission(workspace="app")
    server = ready(in_order(call("run", command=f"({looking}) 2>/dev/null")), files)
    said = project.runner("reconcile").stderr
    if os.geteuid() and "would ignore these limits" in said:
        assert not server.requests
    else:
        assert "install -r requirements.txt\n512" in server.requests[-1].results[0]


def test_the_timeline_gives_the_limit_as_the_reason_and_no_host_that_the_command_named(tmp_path):
    async def timed_out():
        sandbox = Containers(Engine("podman"), Image(IMAGE, ""), Limits(), "0:0", Records(tmp_path))
        async with sandbox._stay(Command("", tmp_path / "none", 1, hosts=["listed.test"])) as stay:
            stay._is_launched = True
            stay._pipes.mkdir()
            stay._record.note("removed")
            stay._proxy.remarks.refused(f"{SECRET}.test")
            stay.end(Outcome(None, "\n[stopped: over the time limit of 1 s]"))

    asyncio.run(timed_out())
    assert Records(tmp_path).all()[0].last("ended")["reason"] == "over the time limit of 1 s"


def test_a_leak_runs_nothing_and_is_reported_and_reclaimed(project, ready, podman, hook):
    """Without root and cgroups v2, podman drops limits."""
    limits = {"limits": {"memory": "64MiB", "cpus": 1, "processes": 64}} if os.geteuid() == 0 else {}
    hungry = "python3 -S -c 'b\"a\" * 2**28'" if limits else "true"
    steps = in_order(call("run", command=hungry), call("run", command=f"{DAEMON}echo asleep; sleep 120"))
    project.env |= podman.env
    channels = hook.channel() | hook.channel("others", match={"team": "other"})
    server = ready(steps, mission(workspace={"image": IMAGE} | limits) | gateway_specs(*TOKENS) | channels)
    with reconciling(project) as reconciler:
        record = waiting(project)
        [lock] = (each.with_name("lock") for each in project.cache.glob("*/scratch/**/started"))
        assert is_locked(lock)
        reconciler.send_signal(signal.SIGSTOP)  # so that neither can tidy up after the other
        os.kill(record.last("started")["supervisor"], signal.SIGKILL)
    until(lambda: not is_locked(lock))
    assert ("over the memory limit" in str(server.requests[-1].body)) == bool(limits)

    label = Records(cache_of(project)).label
    for name, its_label in ("runner-stray", label), ("runner-another", "runner.cache=0"):
        podman("create", "--name", name, "--label", its_label, IMAGE, "true")
    assert f"warning: {record.id} has lost its runner" in project.runner("sandboxes", "list").stderr
    findings = {each["check"]: each["status"] for each in project.json("doctor")}
    assert findings.items() >= {f"image {IMAGE}": "ok", "leaked sandbox": "warning"}.items()
    with Gateway(project) as gateway:
        assert "runner_leaked_sandboxes 1.0" in gateway.as_("root").get("/metrics").text

    project.runner("cancel", "job")
    assert f"{record.id} had lost its runner, and is ended" in project.runner("reconcile").stderr
    [told] = hook.data("sandbox.leaked")
    assert told.items() >= {"sandbox": record.id, "run": "job-1", "image": IMAGE, "is_ended": True}.items()
    assert hook.heard("others") == []
    events = [each["event"] for each in project.json("sandboxes", "logs", record.id)["timeline"]]
    assert events == ["created", "started", "leaked", "reclaimed"]
    assert "stray had lost its record" in project.runner("sandboxes", "reclaim").stdout
    assert podman.containers() == ["runner-another"]
    podman("rm", "runner-another")


def test_a_watcher_tells_once_of_each_stuck_one_at_work_and_at_rest(project, ready, hook):
    def stuck():
        return new_record(cache_of(project), "elsewhere-1", timeout=-records.SPARE_SECONDS - 1)

    def told():
        return [each["sandbox"] for each in hook.data("sandbox.stuck")]

    settings = {"specs/settings.yaml": spec("Settings", "default", lease="3s")}
    ready(gate := Gate(in_order(), 0), mission() | hook.channel() | settings)
    with reconciling(project, "--watch", "--poll", "1s") as watcher:
        gate.reached()
        with stuck() as first:
            until(told)
            gate.open()
            next(line for line in watcher.stderr if "Waiting for a commit" in line)
            with stuck() as second:
                until(lambda: told()[1:])
                watcher.terminate()
                watcher.wait(60)
                refs = project.refs()
                assert f"{second.id} should have ended" in project.runner("reconcile").stderr
    assert (told(), project.refs()) == ([first.id, second.id], refs)
    project.runner("verify")


def test_one_past_its_time_is_stuck_and_evidence_is_bounded(tmp_path):
    with new_record(tmp_path, "late", timeout=-records.SPARE_SECONDS - 1) as late:
        assert "should have ended" in sandboxing.described(late).alert
        with pytest.raises(UsageError, match="runner that lives"):
            sandboxing.order(late, "reclaim", "me", None)
        for number in range(records.KEPT + 3):
            with new_record(tmp_path, f"job-{number}") as record:
                record.note("removed")
            if not number:
                sandboxing.order(record, "preserve", "me", None)
        Records(tmp_path).prune(Records(tmp_path).all())
        kept = [each.run for each in sandboxing.listed(tmp_path)]
    assert (len(kept), kept[-3:]) == (records.KEPT + 2, ["job-3", "job-0", "late"])


def test_a_limit_that_the_kernel_does_not_show_counts_as_ignored():
    limits = Limits(2**26, 0.5, 64)
    assert limits.ignored("67108864\n50000\n64\n") == []
    assert limits.ignored("9223372036854771712\n-1\nmax\n") == ["memory", "cpus", "processes"]
    assert limits.ignored("\n50000\n2048\n") == ["memory", "processes"]


@pytest.mark.parametrize(
    ("workspace", "cause"),
    [
        ("{image: --privileged}", "not the name of an image"),
        ("{image: 'a --volume=/:/host'}", "not the name of an image"),
        ("{image: a, limits: {memory: '1GiB --privileged'}}", "not a size"),
        ("{image: a, limits: {memory: }}", "empty"),
        ("{limits: {cpus: 1}}", "only a container"),
    ],
)
def test_spec_text_adds_no_option_and_drops_no_confinement(workspace, cause):
    catalog = catalog_with(workspace)
    assert cause in str([*catalog.problems, *coherence.faults(catalog)])


def test_a_ci_job_must_fetch_the_image_itself():
    installs = Installs(catalog_with("{image: 'python:3.12'}"))
    [(lacking, _)] = installs.unknown("image: python:3.12\nscript: podman pull python:3.12-slim")
    assert (lacking, installs.unknown("run: docker pull python:3.12")) == ("the image python:3.12", [])


def catalog_with(workspace):
    head = "---\napiVersion: runner/v1\nmetadata: {name: a}\n"
    agent = f"{head}kind: Agent\nspec: {{model: openai/gpt-5}}\n"
    job = f"{head}kind: Mission\nspec: {{agent: a, goal: Go., workspace: {workspace}}}\n"
    return load({"specs/a.yaml": (agent + job).encode()})
