"""A pass that is limited to some teams."""

import yaml

from runner.api.deploying.orders import Service, _on_queues, name_of, require_name
from runner.cli.deploy import _work
from runner.spec.catalog import load
from tests.support.fleet import Processes
from tests.support.models import plan_of, team, writes
from tests.support.project import mission, spec


def test_a_team_s_runner_leaves_all_other_runs_alone(project, ready):
    ops = spec("Team", "ops", lead="lead", members=[{"agent": "coder", "role": "implementer"}])
    missions = mission("ours", team="dev") | mission("theirs", team="ops") | mission("lone")
    ready(team(plan_of("a"), a=writes()), missions | {"specs/ops.yaml": ops})

    assert "They have: dev, ops." in project.runner("reconcile", "--watch", "--team", "deb", exits=2).stderr
    said = project.runner("reconcile", "--team", "dev").stdout

    assert "ours-1: Succeeded" in said and "Left to another runner: lone-1, theirs-1." in said
    assert {path.split("/")[-2] for path in project.state_files() if path.endswith("run.yaml")} == {"ours-1"}

    with Processes() as processes:
        processes.start(project, "serve", "--port", "0", "--reconcile", "--team", "ops").says("theirs-1: ")
    assert not any("lone-1" in path for path in project.state_files())


def test_other_teams_get_another_service():
    def name(*teams):
        return require_name(name_of("git@example.com:acme/agents.git", "watcher", teams))

    assert name("a-b") == "agents-watcher-a-b"
    assert name("a", "b") == name("b", "a") != name("a-b")
    assert name("a-b", "c") != name("a", "b-c")


def test_a_deployed_worker_is_told_its_team_and_its_queues():
    specs = [spec("Mission", "ours", {"runner/queue": "gpu"}, team="dev", goal="Do it.")]
    specs += [spec("Mission", "lone", agent="coder", goal="Do it."), spec("Agent", "coder", model="openai/m")]
    specs += [spec("Team", "dev", lead="coder", members=[{"agent": "coder", "role": "implementer"}])]
    catalog = load({"specs/all.yaml": yaml.safe_dump_all(specs).encode()})
    service = _on_queues(Service("name", "origin", *_work("worker", ["dev"], [], [])), catalog)
    assert service.command == ["worker", "--team", "dev", "--queue", "gpu"]
