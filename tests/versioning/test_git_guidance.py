"""What people and models read about the `git` tool is true."""

import json
import re
from typing import get_args

from runner.versioning.faults import Code
from runner.versioning.protocol import REQUESTS
from tests.support.following import ROOT, follow
from tests.support.model_server import WIRES, call, say
from tests.support.models import team
from tests.support.project import PRICES, crew, mission, spec
from tests.support.versioning import WAIVED, WITH_GIT, commit_all, git, parsed, scripted

MANUAL = ROOT / "docs/git.md"


def by_the_skill(name, **for_diff):
    """Loads it, and sends each request that it spells out."""
    skill = yield call("skill", name=name)
    for request in map(json.loads, re.findall(r'`(\{"operation".*?\})`', skill)):
        yield git(**request | (for_diff if request["operation"] == "diff" else {}))


def reviewer(request):
    def steps():
        start = re.search(r"start at commit (\w+)", request.prompts[0])
        yield from by_the_skill("review", **{"commit": start[1]} if start else {})
        yield call("submit_review", verdict="approve")

    return scripted(steps)(request)


def test_every_wire_takes_the_tool_and_the_skills_show_a_team_its_whole_change(project, serve):
    def coder():
        yield call("write", path="committed", content="1\n")
        yield from commit_all("Add a file")
        yield call("write", path="loose", content="2\n")
        yield from by_the_skill("focused-checks")

    subtasks = [{"id": wire, "goal": "Test it.", "role": wire} for wire in WIRES]
    workers = dict.fromkeys(WIRES, lambda _: say("Done.")) | {"chat": scripted(coder)}
    server = serve(team(call("submit_plan", subtasks=subtasks), reviewer, **workers))
    members = [{"agent": name, "role": name} for name in WIRES] + [{"agent": "critic", "role": "reviewer"}]
    specs = crew(server, agent=WITH_GIT, members=members)
    for wire in WIRES:
        specs += [spec("Provider", wire, **server.provider_spec(wire), prices=PRICES)]
        specs += [spec("Agent", wire, model=f"{wire}/m", **WITH_GIT)]
    project.commit({"specs/crew.yaml": specs, **mission(team="dev"), **WAIVED})
    project.init()
    project.runner("reconcile")

    working = [each for each in server.requests if "write" in each.tools]
    assert {each.wire for each in working if "git" in each.tools} == set(WIRES)
    assert not re.search(r"(?i)do not (stage or )?commit", json.dumps(working[0].body))
    diff, status, hunks = map(parsed, [each for each in working if each.wire == "chat"][-1].results[-3:])
    assert (diff["files"], status["untracked"]) == (["A committed", "A loose"], ["loose"])
    assert [each["path"] for each in hunks["hunks"]] == ["loose"]
    diff, log, hunks, status = map(parsed, server.requests[-1].results[1:])
    assert diff["files"] == ["A committed", "A loose"] and "error" not in status
    assert "Add a file" in [each["subject"] for each in log["commits"]]
    assert [each["path"] for each in hunks["hunks"]] == ["loose"]


def test_a_review_at_the_terminal_is_told_where_the_changes_start(project, serve):
    server = serve(reviewer)
    project.commit({"specs/crew.yaml": crew(server, agent=WITH_GIT)})
    project.git("switch", "-qc", "topic")
    project.write({"committed": "1\n"})
    project.git("add", "-A")
    project.git("commit", "-qm", "Add a file")
    project.write({"loose": "2\n"})

    project.runner("review", "--base", "main")

    diff, *others = map(parsed, server.requests[-1].results[1:])
    assert diff["files"] == ["A committed", "A loose"]
    assert [each for each in others if "error" in each] == []


def test_the_manual_explains_each_error_and_its_examples_run(project):
    rows = re.findall(r"(?m)^\| (.*?) \|", MANUAL.read_text().partition("## Errors")[2].partition("\n## ")[0])
    assert sorted(re.findall(r"`(\w+)`", "".join(rows[1:]))) == sorted(get_args(Code))

    helped = project.runner("git", "run", "--help").stdout.partition("Operations:")[2]
    assert sorted(re.findall(r"\w+", helped)) == sorted(REQUESTS)

    (project.path / "examples").symlink_to(ROOT / "examples")
    follow(MANUAL, project, project.path)
