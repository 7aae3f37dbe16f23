"""Each route once. Those that only read come from the OpenAPI document."""

import json

import yaml

from tests.benchmarks.surveying.commands import waiting
from tests.benchmarks.surveying.repositories import FILE
from tests.support.project import spec

_OF_SERVICES = ("/v1/channels/", "/v1/sandboxes/")
_NAMES = {"agents": "surveyor", "skills": "tidy", "teams": "crew", "schedules": "yearly", "specs": "surveyor"}
_QUERIES = {
    "/artifacts/content": {"path": "out.txt"},
    "/workspace/file": {"path": FILE},
    "/knowledge/search": {"query": "accents"},
    "/costs/estimate": {"mission": "job1"},
}


def prepare(project, key):
    """The runs that the routes work on, by mission."""
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    lacks = spec("Mission", "lacks", agent="surveyor", goal="Nothing.", start="onDemand", inputSchema=schema)
    project.commit({"specs/lacks.yaml": lacks})
    missions = ("edits", "asks", "uploads", "fails", "lacks")
    runs = {name: project.runner("submit", name, "--key", f"r{key}").stdout.split()[0] for name in missions}
    project.runner("reconcile", exits=1)
    return runs | {"question": waiting(project, runs["asks"]), "file": waiting(project, runs["uploads"])}


def of_reads(do, paths, runs):
    card = do("GET /v1/knowledge")["items"][0]["id"]
    do("GET /v1/runs", name="GET /v1/runs, the first")
    do("GET /v1/approvals", params={"status": "decided"}, name="GET /v1/approvals, decided")
    for path in (path for path in paths if "get" in paths[path] and not path.startswith(_OF_SERVICES)):
        section = path.split("/")[2]
        query = next((each for ending, each in _QUERIES.items() if path.endswith(ending)), {})
        id = card if section == "knowledge" else runs["question"]
        places = {"run": runs["edits"], "kind": "Agent", "name": _NAMES.get(section), "id": id}
        do(f"GET {path}", places, params=query)
    do("POST /v1/sql", json={"sql": "SELECT count(*) FROM events"})
    do("POST /v1/queries/{name}", {"name": "count"}, json={})
    return card


def of_runs(do, runs):
    run, stash = {"run": runs["asks"]}, {"operation": "stash_create", "message": "m"}
    do("POST /v1/runs", json={"mission": "edits"})
    form = {"submission": json.dumps({"mission": "edits"})}
    do("POST /v1/runs/upload", data=form, files=[("materials", ("a.txt", b"a"))])
    do("POST /v1/approvals/{id}/decision", {"id": runs["question"]}, json={"decision": "rejected"})
    do("POST /v1/runs/{run}/suspend", run, json={})
    do("POST /v1/runs/{run}/workspace/snapshots", run, json={"name": "kept"})
    do("PUT /v1/runs/{run}/workspace/file", run, params={"path": "new.txt"}, content=b"new")
    do("DELETE /v1/runs/{run}/workspace/file", run, params={"path": "new.txt"})
    do("POST /v1/runs/{run}/workspace/rollback", run, json={"to": "kept"})
    do("POST /v1/runs/{run}/workspace/commands", run, json={"command": "true"})
    do("POST /v1/runs/{run}/git/look", run, json={"operation": "diff"})
    preview = do("POST /v1/runs/{run}/git/preview", run, json=stash)
    do("POST /v1/runs/{run}/git/execute", run, params={"preview": preview["digest"]}, json=stash)
    given = do("POST /v1/runs/{run}/delegations", run, json={"to": "bo"})
    do("DELETE /v1/runs/{run}/delegations/{id}", run | {"id": given["id"]})
    do("POST /v1/runs/{run}/messages", run, json={"text": "Hello."})
    do("POST /v1/runs/{run}/signals/{name}", run | {"name": "ci"}, json={"value": 1})
    do("POST /v1/approvals/{id}/file", {"id": runs["file"]}, content=b"given")
    do("POST /v1/runs/{run}/inputs/{name}", {"run": runs["lacks"], "name": "count"}, json={"value": 7})
    for order in ("resume", "cancel"):
        do(f"POST /v1/runs/{{run}}/{order}", run, json={})
    do("POST /v1/runs/{run}/retry", {"run": runs["fails"]}, json={})
    do("POST /v1/runs/{run}/cancel", {"run": runs["fails"]}, json={}, name="")
    do("POST /v1/schedules/{name}/run", {"name": "yearly"})
    for each in do("GET /v1/costs/pending", name="")["items"][:1]:
        bill = {"usd": 0.01, "reason": "Billed.", "receipt": "r2"}
        do("POST /v1/runs/{run}/costs/{seq}/resolve", each | {"seq": each["id"].split(":")[1]}, json=bill)


def of_specs(do, key):
    draft = {"yaml": yaml.safe_dump(spec("Agent", f"a-{key}", model="fake/m"))}
    agent, skill = {"kind": "Agent", "name": f"a-{key}"}, {"name": f"s-{key}"}
    do("POST /v1/specs/validate", json=draft)
    do("POST /v1/specs", json=draft)
    do("PUT /v1/specs/{kind}/{name}", agent, json={"spec": {"model": "fake/other"}})
    do("PATCH /v1/agents/{name}/persona", agent, json={"files": {"SOUL.md": "Be brief."}})
    do("DELETE /v1/specs/{kind}/{name}", agent)
    text = f"---\nname: s-{key}\ndescription: Sort.\n---\nSort.\n"
    do("PATCH /v1/skills/{name}", skill, json={"files": {"SKILL.md": text}})
    do("DELETE /v1/skills/{name}", skill)
    package = {"content": do("GET /v1/teams/{name}/export", {"name": "crew"}, name="")["content"]}
    for path in ("/v1/imports/preview", "/v1/imports"):
        do(f"POST {path}", json=package | {"rename": {"Team/crew": f"crew-{key}"}})
    do("POST /v1/providers/{name}/test", {"name": "fake"})
    do("POST /v1/agents/{name}/test", {"name": "surveyor"})
    do("POST /v1/tokens", json={"name": f"r-{key}", "missions": ["edits"]})
    do("POST /v1/tokens/{name}/revoke", {"name": f"r-{key}"}, json={})


def of_all(survey, project, key):
    do, runs = survey.route, prepare(project, key)
    project.runner("costs")
    with survey.serving(name="serve") as paths:
        card = of_reads(do, paths, runs)
        do("POST /v1/knowledge/{id}/approve", {"id": card})
        do("DELETE /v1/knowledge/{id}", {"id": card})
        of_runs(do, runs)
        of_specs(do, key)
    project.runner("reconcile")
    project.git("pull", "-q", "--ff-only", "origin", "main")


ANYWHERE, NEARBY = (of_all,), ()
