"""The files in deploy/. Their commands and probes are run here as a container would run them."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from runner.api.deploying.duty import SPARE_SECONDS
from runner.spec.kinds import Tool
from tests.support.git_servers import PASSWORD, TELLTALE, https_server
from tests.support.models import writes
from tests.support.needs import find, need
from tests.support.project import RUNNER, Machine, mission, until

FOLDER = Path(__file__).parents[2] / "deploy"
GRACE_SECONDS = Tool.model_fields["timeout"].default + SPARE_SECONDS


def pod(name):
    return next(yaml.safe_load_all((FOLDER / f"kubernetes/{name}.yaml").read_text()))["spec"]["template"][
        "spec"
    ]


def test_compose_reads_its_file_and_takes_secrets_as_they_are_written(tmp_path):
    need("docker-compose")
    (tmp_path / "watcher.env").write_text("KEY=a$b #c\n")
    (tmp_path / "gateway.env").write_text("")
    env = {"RUNNER_REPOSITORY": "https://git.example.com/a.git", "RUNNER_SECRETS": str(tmp_path)}
    command = [find("docker-compose"), "--file", FOLDER / "compose.yaml", "config", "--format", "json"]

    services = json.loads(subprocess.check_output(command, env=env | {"HOME": str(tmp_path)}))["services"]

    assert services["watcher"]["environment"]["KEY"] == "a$$b #c"  # which is how it prints a dollar
    assert "KEY" not in services["gateway"]["environment"]
    assert services["watcher"]["stop_grace_period"] == f"{GRACE_SECONDS // 60}m0s"
    for name, service in services.items():
        assert service["command"] == pod(name)["containers"][0]["args"]
        assert service["healthcheck"]["test"][0] == "CMD-SHELL"


@pytest.mark.parametrize("name", ["watcher", "worker"])
def test_a_tool_with_the_usual_timeout_can_finish_when_a_pod_is_stopped(name):
    assert pod(name)["terminationGracePeriodSeconds"] >= GRACE_SECONDS


def test_the_watcher_starts_from_an_address_and_a_token_and_passes_its_probe(project, ready, tmp_path):
    ready(writes(), mission())
    project.on_remote("config", "http.receivepack", "true")
    [container], pulse = pod("watcher")["containers"], tmp_path / "pulse"
    probe = [word.replace("/tmp/pulse", str(pulse)) for word in container["livenessProbe"]["exec"]["command"]]
    inside = Machine(tmp_path / "container")
    (inside.home / ".gitconfig").write_text("[credential]\nhelper = store\n")

    def is_alive():
        return subprocess.run(probe, capture_output=True).returncode == 0

    with https_server(tmp_path) as server:
        env = inside.env | {
            "PATH": f"{Path(RUNNER).parent}:{os.environ['PATH']}",
            "TMPDIR": str(inside.home),
            "GIT_SSL_CAINFO": server.certificate,
            "RUNNER_REPOSITORY": f"{server.url}/remote.git",
            "RUNNER_FORGE_TOKEN": PASSWORD,
            "RUNNER_PULSE_FILE": str(pulse),
        }
        assert not is_alive()
        with subprocess.Popen([FOLDER / "start", *container["args"]], env=env) as process:
            try:
                until(lambda: is_alive() and "refs/heads/runner/result/job-1" in project.refs())
            finally:
                process.send_signal(signal.SIGTERM)

    assert process.returncode == 0
    assert subprocess.run(["grep", "-r", TELLTALE, inside.home, inside.cache]).returncode == 1
    os.utime(pulse, (0, 0))
    assert not is_alive()
