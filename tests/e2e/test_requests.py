"""What a person can add to a decision: a plan, an answer that fits, a file."""

import pytest

from tests.support.deploying import only_request, policy
from tests.support.model_server import call
from tests.support.models import in_order, plan_of, team, writes
from tests.support.project import mission, until

WANTS_FILE = in_order(call("request_file", path="data/prices.bin", description="The price list."))


def test_an_edited_plan_takes_the_place_of_the_leads(project, ready):
    ready(team(plan_of("a"), mine=writes()), mission(team="dev"), planMode="manual")
    project.runner("reconcile")
    id, plan = only_request(project)["id"], project.home / "plan.yaml"
    plan.write_text("- {id: mine, goal: Do it my way., role: wizard}")
    assert "nobody has the role 'wizard'" in project.runner("approve", id, "--plan", plan, exits=2).stderr

    plan.write_text(plan.read_text().replace("wizard", "implementer"))
    project.runner("approve", id, "--plan", plan)
    project.runner("reconcile")

    assert [event["data"]["subtask"] for event in project.events("job-1", "merged")] == ["mine"]


def test_an_answer_must_fit_the_questions_schema(project, ready):
    schema = {"type": "object", "properties": {"replicas": {"type": "integer", "maximum": 5}}}
    asks = [
        call("ask_user", question="How many?", schema=each) for each in ({"$ref": "urn:elsewhere"}, schema)
    ]
    server = ready(in_order(*asks), mission())
    project.runner("reconcile")
    assert "not a JSON Schema" in server.requests[-1].results[0]
    request = only_request(project)
    assert "maximum of 5" in project.runner("answer", request["id"], '{"replicas": 9}', exits=2).stderr
    assert (
        "is for a request of type effect"
        in project.runner("approve", request["id"], "--happened", exits=2).stderr
    )

    project.git("pull", "-q", "origin", request["branch"])
    file = project.path / f"specs/approvals/{request['id']}.yaml"
    file.write_text(file.read_text().replace("  answer: ", "  answer: {replicas: 9}"))
    project.commit()
    assert "maximum of 5" in project.runner("reconcile", exits=1).stderr
    file.write_text(file.read_text().replace("replicas: 9", "replicas: 3"))
    project.commit()
    project.runner("reconcile")

    assert server.requests[-1].results[-1] == '{"replicas":3}'


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_supplied_file_reaches_the_workspace(project, ready, by_hand):
    ready(WANTS_FILE, mission())
    assert "NeedsFile" in project.runner("reconcile").stdout
    request, content = only_request(project), b"kind: Policy\n\0\xff"
    if by_hand:
        project.git("pull", "-q", "origin", request["branch"])
        project.commit()
        assert "supplies no file" in project.runner("reconcile", exits=1).stderr
        project.commit({f"specs/approvals/{request['id']}/list.yaml": content})
    else:
        assert "--file" in project.runner("approve", request["id"], exits=2).stderr
        (project.home / "list.yaml").write_bytes(content)
        project.runner("approve", request["id"], "--file", project.home / "list.yaml")

    project.another().runner("reconcile")

    supplied = project.on_remote("rev-parse", f"main:specs/approvals/{request['id']}/list.yaml")
    assert project.on_remote("rev-parse", "runner/result/job-1:data/prices.bin") == supplied
    project.commit()
    project.runner("validate")


def test_a_file_can_be_refused_or_expire(project, ready):
    server = ready(WANTS_FILE, mission())
    project.runner("reconcile")
    project.runner("reject", only_request(project)["id"], "--reason", "It is confidential.")
    project.runner("reconcile")
    assert "It is confidential." in server.requests[-1].results[0]

    project.commit(mission(rerun="2") | policy(approvals=[{"match": {"type": "file"}, "expires": "1s"}]))
    until(lambda: "Succeeded" in project.runner("reconcile").stdout)

    assert "Nobody decided in time" in server.requests[-1].results[0]
    assert not [ref for ref in project.refs() if "approve" in ref]
