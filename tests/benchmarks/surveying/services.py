"""The commands and routes that need another program, which runs on loopback."""

import json
from contextlib import contextmanager
from dataclasses import asdict

from runner.api.deploying.duty import Duty
from runner.channels import inbox, outbox
from runner.sandbox.containers.records import Records
from tests.benchmarks.operating import delivery
from tests.history.synthetic import store
from tests.support.collector import collector
from tests.support.containers import IMAGE, podman_with_image
from tests.support.fleet import Temporal
from tests.support.hosts import host_in
from tests.support.mcp_puppet import Puppet
from tests.support.needs import WITH_PROGRAMS, need
from tests.support.project import spec, until
from tests.support.receiver import Receiver
from tests.support.relaying import relay_settings


@contextmanager
def having(project, files, env=None):
    """Only for the while, since they would add work to every other command."""
    before = {name: (project.path / name).read_text() for name in files if (project.path / name).exists()}
    usual, project.env = project.env, project.env | (env or {})
    project.commit(files)
    try:
        yield
    finally:
        project.env = usual
        project.commit(dict.fromkeys(files) | before)


def of_channels(survey, project, key):
    def stuck(id):
        files = delivery(f"failed_{id}", "failed").files() | delivery(id, "uncertain").files()
        files |= outbox.Standing(failures=1, is_paused=True).files("hook")
        files[inbox.cursor_path("hook")] = b"1 1"
        store(project, [{path: content for path, content in files.items() if content}])
        return id

    with Receiver() as hook, having(project, hook.channel(), hook.env):
        resolve = f"resolve hook {stuck(f'c{key}')} --as sent --reason Seen."
        for words in ("list", "test hook", "retry hook", resolve, "resume hook", "reset-cursor hook"):
            survey.command(f"channels {words}")
        resolution, name = {"ids": [stuck(f"r{key}")], "status": "sent", "reason": "Seen."}, {"name": "hook"}
        with survey.serving():
            for method, end in (("GET", ""), ("GET", "/deliveries"), ("POST", "/test"), ("POST", "/retry")):
                survey.route(f"{method} /v1/channels/{{name}}{end}", name)
            survey.route("POST /v1/channels/{name}/resolve", name, json=resolution)
            survey.route("POST /v1/channels/{name}/resume", name)
            survey.route("DELETE /v1/channels/{name}/cursor", name)


def of_fleet(survey, project, key):
    """Each until it is ready for work."""
    settings, secret = relay_settings()
    with having(project, {"specs/gateway.yaml": settings}, secret):
        survey.command("relay", ready="Relaying")
    with Temporal(project.home) as temporal:
        survey.command("worker", ready="slots", env=temporal.env)


def of_traces(survey, project, key):
    with collector() as seen:
        survey.command("otel mission-7-1", env=seen.env)


def of_sandboxes(survey, project, key):
    def running():
        started = survey.route("POST /v1/missions/{mission}/runs", {"mission": "sleeps"}, json={})
        survey.route("POST /v1/reconcile")
        records, wanted = Records(next(project.cache.glob("*/own.git")).parent), (started["run"], "running")
        return until(
            lambda: [each.id for each in records.all() if (each.created["run"], each.state) == wanted]
        )[0]

    replies = [{"call": {"run": {"command": "sleep 120"}}}, {"say": "Done."}]
    sleeps = {"agent": "sleeper", "goal": "Sleep.", "start": "onDemand", "publish": True}
    files = {
        "sleeps.yaml": json.dumps([{"replies": replies}]),
        "specs/sleeps.yaml": [
            spec("Provider", "sleepy", type="scripted", script="sleeps.yaml"),
            spec("Agent", "sleeper", model="sleepy/m"),
            spec("Mission", "sleeps", workspace={"folder": "skills", "image": IMAGE}, **sleeps),
        ],
    }
    with podman_with_image() as podman, having(project, files, podman.env), survey.serving("--reconcile"):
        id = running()
        survey.command("sandboxes list")
        for verb in ("logs", "preserve", "stop", "reclaim"):
            survey.command(f"sandboxes {verb} {id}")
        sandbox = {"id": running()}
        survey.route("GET /v1/sandboxes/{id}", sandbox)
        for verb in ("preserve", "stop", "reclaim"):
            survey.route(f"POST /v1/sandboxes/{{id}}/{verb}", sandbox)
        until(lambda: not survey.route("GET /v1/runs", name="", params={"phase": "Running"})["items"])


def of_deploying(survey, project, key):
    origin, folder = f"file://{project.remote}", project.home
    for name in ("host", "connected", "tried"):
        (folder / name).mkdir()
    survey.command(f"deploy connect {origin}", cwd=folder / "connected")
    trial, cold = (
        ["deploy", "trial", origin, json.dumps(asdict(Duty()))],
        {"RUNNER_CACHE": str(folder / "cold")},
    )
    survey.command(trial, cwd=folder / "tried", env=cold)
    with host_in(folder / "host") as host:
        for verb in ("ssh", "check", "undeploy"):
            survey.command(["deploy", verb, *host.options])


def of_secrets(survey, project, key):
    need("sops", "age-keygen")
    survey.command("secrets set key", typed="only-for-the-survey", env=WITH_PROGRAMS)
    survey.command("secrets delete key", env=WITH_PROGRAMS)
    project.git("clean", "-fdq")


def of_mcp(survey, project, key):
    project.write({"specs/it.yaml": spec("McpServer", "it", **Puppet(project.home / "puppet").stdio)})
    survey.command("mcp tools it")
    project.write({"specs/it.yaml": None})
    survey.command("mcp serve")  # it ends with its input


ANYWHERE = (of_channels, of_fleet, of_traces)
NEARBY = (of_sandboxes, of_deploying, of_secrets, of_mcp)
