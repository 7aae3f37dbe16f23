"""Reading the specs, and changing them by commits and pull requests."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.forges import forge_site
from tests.support.model_server import say
from tests.support.project import mission, new_project, spec
from tests.support.serving import Gateway, gateway_specs, token

ABOVE = """\
# What we ask each week.
apiVersion: runner/v1
kind: Query
metadata: {name: first}
spec: {sql: SELECT 1}   # as typed
--- # the middle one
# It counts.
"""
MIDDLE = "apiVersion: runner/v1\nkind: Query\nmetadata: {name: middle}\nspec:\n  sql: |\n    SELECT 2\n"
BELOW = "\n# The end is near.\n---\napiVersion: other.example/v1\nkind: Thing\n"
SKILL = "---\ndescription: How to tidy.\n---\nTidy up.\n"
TOKENS = (
    token("ana", missions=["job"]),
    token("bo", missions=[], teams=["dev"]),
    token("root", ["admin"]),
    token("ops", ["operations"]),
)


@pytest.fixture(scope="module")
def gateway(start_gateway):
    files = {
        "specs/weekly.yaml": ABOVE + MIDDLE + BELOW,
        "specs/tests/works.yaml": spec(
            "Test", "works", mission="tested", replies=[{"say": "Done."}], expect={"phase": "Succeeded"}
        ),
        **mission("tested", start="onDemand"),
        "specs/coder/SOUL.md": "Be kind.",
        "specs/lost.yaml": [
            spec(
                "Provider", "keyless", type="openai", baseUrl="http://127.0.0.1:9", apiKey={"file": "/no/key"}
            ),
            spec("Agent", "lost", model="keyless/m"),
        ],
        **mission(start="onDemand", dependsOn=["secret"], workspace={"folder": "/srv/private"}),
        **mission("secret", start="onDemand", agent="critic"),
    }
    return start_gateway(lambda request: say("OK."), files | gateway_specs(*TOKENS))


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


def text_of(*documents):
    return {"yaml": yaml.safe_dump_all(documents)}


def test_a_caller_sees_what_bears_on_its_missions_and_teams(gateway):
    ana, bo, root = map(gateway.as_, ("ana", "bo", "root"))

    def names(client):
        return {f"{each['kind']} {each['name']}" for each in ok(client.get("/v1/specs"))["items"]}

    shared = {"Agent coder", "Provider local", "Query first", "Query middle"}
    assert names(ana) == shared | {"Mission job"}
    assert names(bo) == shared | {"Team dev", "Agent lead", "Agent critic"}
    assert names(root) > {"Token ana", "Settings default", "Mission secret", "Test works"}
    for hidden in ("Token/ana", "Settings/default", "Mission/secret", "Agent/critic", "Nothing/job"):
        assert ana.get(f"/v1/specs/{hidden}").status_code == 404
    job = ok(ana.get("/v1/specs/mission/job"))
    assert (job["spec"]["goal"], job["yaml"], "/srv" in json.dumps(job)) == ("Do job.", None, False)
    assert ok(ana.get("/v1/specs/Provider/local"))["spec"] is None
    assert ok(root.get("/v1/specs/Query/middle"))["yaml"] == MIDDLE

    first = ok(root.get("/v1/specs?kind=Agent&limit=3"))
    rest = ok(root.get("/v1/specs", params={"kind": "Agent", "cursor": first["next"]}))
    assert [each["name"] for each in first["items"] + rest["items"]] == ["coder", "critic", "lead", "lost"]
    assert ok(ana.get("/v1/models"))["items"] == [
        {"name": "local/m", "provider_type": "openai", "priced": True, "agents": ["coder"]}
    ]
    assert ok(ana.get("/v1/agents/coder/persona"))["files"] == {"SOUL.md": "Be kind."}
    assert ana.get("/v1/agents/critic/persona").status_code == 404
    assert "coding" in [each["name"] for each in ok(ana.get("/v1/templates"))["items"]]
    for kind in ok(ana.get("/v1/kinds"))["items"]:
        schema = ok(ana.get(f"/v1/kinds/{kind['kind']}/schema"))["json_schema"]
        assert schema["properties"]["kind"]["const"] == kind["kind"]


def test_a_write_is_one_commit_that_leaves_the_rest_of_its_file(gateway):
    root, project, url = gateway.as_("root"), gateway.project, "/v1/specs/Query/middle"
    new, seen, before = MIDDLE.replace("2", "3"), ok(root.get(url)), project.git("rev-parse", "HEAD")
    change, key = {"yaml": new, "digest": seen["digest"]}, {"Idempotency-Key": "one"}
    assert gateway.as_("ana").put(url, json=change).status_code == 403

    done = ok(root.put(url, json=change, headers=key))
    assert (done["outcome"], done["files"]) == ("committed", ["specs/weekly.yaml"])
    assert project.on_remote("show", "main:specs/weekly.yaml") + "\n" == ABOVE + new + BELOW
    assert project.on_remote("log", "-1", "--format=%an %s %P", "main") == f"root Write Query middle {before}"
    assert json.loads(project.state_file(f"{done['deed']}.json"))["principal"] == "root"
    assert ok(root.get(url))["yaml"] == new
    assert ok(root.put(url, json=change, headers=key)) == done
    assert root.put(url, json={"yaml": MIDDLE}, headers=key).json()["error"]["code"] == "idempotency_conflict"
    assert refusal(root.put(url, json=change)) == (409, "Query middle has changed since you read it.")
    assert ok(root.put(url, json={"yaml": new}))["outcome"] == "unchanged"

    gone = ok(root.delete(url, headers={"Idempotency-Key": "two"}))
    assert project.on_remote("show", "main:specs/weekly.yaml") + "\n" == ABOVE + BELOW
    assert ok(root.delete(url, headers={"Idempotency-Key": "two"})) == gone
    assert root.delete(url).status_code == 404
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (before, "")


def test_writes_that_race_all_land_and_a_file_goes_with_its_last_spec(gateway):
    root, urls = gateway.as_("root"), [f"/v1/specs/Agent/new-{number}" for number in range(2)]
    ok(root.delete("/v1/specs/Query/first"))
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda url: ok(root.put(url, json={"spec": {"model": "local/m"}})), urls))
    assert [each["outcome"] for each in done] == ["committed"] * 2
    ok(root.delete(urls[0]))
    assert gateway.project.on_remote("ls-tree", "--name-only", "main:specs/agents") == "new-1.yaml"


def test_what_is_invalid_or_would_decide_is_not_written(gateway):
    root, before = gateway.as_("root"), gateway.project.refs()
    stray = text_of(spec("Mission", "stray", goal="Go.", agent="codre"))
    [problem] = ok(root.post("/v1/specs/validate", json=stray))["problems"]
    assert (problem["file"], problem["suggestion"]) == ("specs/missions/stray.yaml", "Did you mean 'coder'?")
    assert ok(root.post("/v1/specs/validate", json=text_of(spec("Agent", "fine", model="local/m"))))["valid"]
    assert not ok(root.post("/v1/specs/validate", json={"yaml": "kind: [Agent"}))["valid"]
    assert root.post("/v1/specs", json=stray).status_code == 422
    assert "there is no Agent named 'lead'" in refusal(root.delete("/v1/specs/Agent/lead"))[1]
    assert "specs/tests/works.yaml" in refusal(root.delete("/v1/specs/Mission/tested"))[1]
    assert root.put("/v1/specs/Mission/other", json=stray).status_code == 422
    public = {"sql": "SELECT 1 AS one", "public": {"columns": ["two"]}}
    assert "no column 'two'" in refusal(root.put("/v1/specs/Query/open", json={"spec": public}))[1]

    assert (
        root.post("/v1/specs", json=text_of(spec("Approval", "job-1-1", decision="approved"))).status_code
        == 403
    )
    for path in ("../../specs/approvals/a.yaml", "../../.github/ci.yml", ".git/config", ".gitattributes"):
        assert root.patch("/v1/skills/tidy", json={"files": {path: "x"}}).status_code == 403
    assert (
        root.patch("/v1/skills/tidy", json={"files": {"SKILL.md": "No header.", "a": "x"}}).status_code == 422
    )
    assert gateway.project.refs() == before

    ok(root.put("/v1/specs/Agent/sly", json={"spec": {"model": "local/m", "folder": "specs/coder"}}))
    assert root.patch("/v1/agents/sly/persona", json={"files": {"other.yaml": "x"}}).status_code == 422


def test_personas_skills_and_packages(gateway):
    root, project = gateway.as_("root"), gateway.project
    ok(root.patch("/v1/agents/lead/persona", json={"files": {"SOUL.md": "Lead well."}}))
    ok(root.patch("/v1/skills/tidy", json={"files": {"SKILL.md": SKILL, "notes/a.md": "More."}}))
    skill = ok(gateway.as_("ana").get("/v1/skills/tidy"))
    assert (skill["description"], skill["files"]) == ("How to tidy.", ["notes/a.md"])
    assert ok(root.delete("/v1/skills/tidy"))["files"] == ["skills/tidy/SKILL.md", "skills/tidy/notes/a.md"]

    package = ok(root.get("/v1/teams/dev/export?format=zip"))
    given = {"content": package["content"], "format": "zip", "rename": {"dev": "twin", "lead": "boss"}}
    assert ok(root.post("/v1/imports/preview", json=given))["destinations"][0]["spec"] == "Provider local"
    assert "specs/boss/SOUL.md" in ok(root.post("/v1/imports", json=given))["files"]
    assert project.on_remote("show", "main:specs/boss/SOUL.md") == "Lead well."
    assert ok(root.get("/v1/specs/Team/twin"))["spec"]["lead"] == "boss"
    policy = {"content": text_of(spec("Policy", "mine"))["yaml"]}
    status, message = refusal(root.post("/v1/imports", json=policy))
    assert (status, message.startswith("content.yaml:"), "no part of a team" in message) == (422, True, True)


def test_a_connection_test_asks_only_what_merged_specs_name(gateway):
    ops, key = gateway.as_("ops"), {"Idempotency-Key": "probe"}
    found = ok(ops.post("/v1/providers/local/test", headers=key))
    assert (found["ok"], ok(ops.post("/v1/providers/local/test", headers=key))) == (True, found)
    assert ops.post("/v1/providers/local/test?model=dear").status_code == 409
    assert gateway.as_("ana").post("/v1/agents/coder/test").status_code == 403
    lost = ok(ops.post("/v1/agents/lost/test"))
    assert (lost["ok"], "/no/key" in json.dumps(lost), len(gateway.models.requests)) == (False, False, 1)


def test_named_approvers_and_a_protected_branch_leave_it_to_a_person(tmp_path):
    policy = spec("Policy", "two", approvals=[{"from": ["ana"]}])
    with forge_site("github") as site:
        hosted = site.repository(tmp_path)
        hosted.edit("owner", "main", gateway_specs(token("root", ["admin"])) | {"specs/two.yaml": policy})
        (machine := hosted.machine()).runner("init")
        with Gateway(machine) as gateway:
            root, before = gateway.as_("root"), hosted.git("rev-parse", "main")
            as_ana = ok(root.post("/v1/specs", json=text_of(token("ana", ["approve"]))))
            removal = ok(root.delete("/v1/specs/Policy/two"))
            assert (as_ana["outcome"], removal["outcome"]) == ("pull_request", "pull_request")
            assert hosted.git("rev-parse", "main") == before
            assert ok(root.post("/v1/specs", json=text_of(token("bo", ["read"]))))["outcome"] == "committed"

            hosted.protect()
            done = ok(root.post("/v1/specs", json=text_of(token("cy", ["read"])) | {"message": "Add cy"}))
            pull = hosted.pull(done["branch"])
            assert (pull.title, "`root` proposes" in pull.body) == ("Add cy", True)
            assert root.get("/v1/specs/Token/cy").status_code == 404


def test_without_a_remote_the_checked_out_branch_stays_as_it_is(tmp_path):
    project = new_project(tmp_path, with_remote=False)
    project.git("config", "receive.denyCurrentBranch", "updateInstead")
    project.commit(gateway_specs())
    project.runner("init")
    before = project.git("rev-parse", "HEAD")
    with Gateway(project) as gateway:
        done = ok(gateway.as_("root").delete("/v1/specs/Token/bo"))
    assert (done["outcome"], project.git("rev-parse", "HEAD", done["branch"]).split()) == (
        "branch",
        [before, done["commit"]],
    )
