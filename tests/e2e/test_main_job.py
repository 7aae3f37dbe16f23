import pytest

from tests.support.model_server import WIRES, call, say
from tests.support.project import mission

CHECK = "python3 -c 'import a, b; assert a.A + b.B == 3'"


def team_that_needs_two_rounds(request):
    prompt = request.prompts[0]
    if "submit_plan" in request.tools:
        ids = ["mend"] if "# Round 1" in prompt else ["a", "b"]
        return call(
            "submit_plan", subtasks=[{"id": id, "goal": f"Do {id}.", "role": "implementer"} for id in ids]
        )
    if "submit_review" in request.tools:
        return call("submit_review", verdict="approve")
    if request.step == 2:
        return say("Done.")
    if request.step == 1:
        return call("run", command="git status --short")
    if "Do mend." in prompt:
        return call("edit", path="b.py", old="B = 5", new="B = 2")
    return (
        call("write", path="a.py", content="A = 1\n")
        if "Do a." in prompt
        else call("write", path="b.py", content="B = 5\n")
    )


@pytest.mark.parametrize("wire", WIRES)
def test_a_team_delivers_checked_work_that_a_fresh_clone_can_read(project, ready, wire):
    server = ready(team_that_needs_two_rounds, mission(team="dev", checks=[CHECK]), wire)

    done = project.runner("reconcile")

    assert "job-1: Succeeded (ChecksPassed)" in done.stdout
    assert project.changed("job-1") == ["a.py", "b.py"]
    assert project.result("job-1", "b.py") == "B = 2"
    fresh = project.another()
    assert fresh.status("job") == ("Succeeded", "ChecksPassed", "job-1")
    assert [event["data"]["exit_code"] for event in fresh.events("job-1", "checked")] == [1, 0]
    assert len(server.requests) == 12
    assert fresh.json("show", "job")["cost_usd"] == pytest.approx(12 * (100 * 2 + 20 * 10) / 1e6)
    assert "AssertionError" in project.state_file("report.md")
