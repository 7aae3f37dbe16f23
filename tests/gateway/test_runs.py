"""Starting, reading and steering runs over REST, and following their events."""

import json

import pytest

from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, team, writes
from tests.support.project import mission
from tests.support.serving import gateway_specs, token
from tests.support.streaming import frames, pages

SCHEMA = {
    "type": "object",
    "properties": {
        "version": {"$ref": "#/$defs/version"},
        "count": {"type": "integer", "examples": [3]},
        "tone": {"type": "string"},
    },
    "required": ["version", "count", "tone"],
    "$defs": {"version": {"type": "string", "pattern": "^v"}},
    "examples": [{"version": "v1", "count": 1, "tone": "dry"}],
}
TOKENS = [
    token("ana", teams=["dev"]),
    token("bo"),
    token("cy", ["read", "submit"], missions=["job"]),
    token("poor", missions=[], teams=["dev"], budget={"tokens": 10}),
    token("root", ["admin"]),
]
NOTES = {"goal": "A private goal.", "inputs": {"tone": "private-tone"}, "inputSchema": SCHEMA}
FILES = (
    gateway_specs(*TOKENS)
    | mission("notes", start="onDemand", publish={"summary": "Drafts notes."}, **NOTES)
    | mission("gated", start="onDemand", signals=["ci"])
    | mission("fails", start="onDemand", checks=["false"], maxRounds=1)
    | mission("each", start="onDemand", forEach=["a", "b"], labels={"area": "web"})
    | mission("held", start="onDemand", suspend=True)
)
CREW = team(plan_of("a", "b", b=["a"]), a=writes(), b=in_order())


def respond(request):
    if "Do gated." in request.prompts[0]:
        return in_order(call("wait_signal", key="ci"))(request)
    return CREW(request) if "own goal" in request.prompts[0] else say("Done.")


@pytest.fixture(scope="module")
def gateway(start_gateway):
    return start_gateway(respond, FILES)


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def submit(client, **body):
    return ok(client.post("/v1/runs", json=body), 202)["run"]


def settled(gateway):
    """A pass, which the server has then seen: it looks again for a run that it does not know."""
    with gateway.project.start("reconcile") as process:
        assert "Traceback" not in process.communicate()[1]
    gateway.as_("root").get("/v1/runs/none")


@pytest.fixture(scope="module")
def runs(gateway):
    """Ana's, after one pass."""
    ana = gateway.as_("ana")
    form = {"submission": json.dumps({"mission": "job", "materials": [{"name": "a.md", "text": "é"}]})}
    uploaded = ana.post("/v1/runs/upload", data=form, files=[("materials", ("b.bin", b"\0\xff"))])
    started = {name: submit(ana, mission=name) for name in ("gated", "fails")} | {
        "job": ok(uploaded, 202)["run"],
        "team": submit(ana, team="dev", goal="My own goal."),
        "notes": submit(ana, mission="notes", inputs={"version": "v2"}),
        "poor": submit(gateway.as_("poor"), team="dev", goal="Another own goal."),
    }
    settled(gateway)
    return started


def test_a_team_works_on_a_goal_of_the_callers_own_within_the_tokens_budget(gateway, runs):
    ana, path = gateway.as_("ana"), f"/v1/runs/{runs['team']}"
    run = ok(ana.get(path))
    assert (run["phase"], run["goal"], run["owner"]) == ("Succeeded", "My own goal.", "ana")
    assert gateway.project.result(run["id"], "f0.txt") == "0"
    assert [(each["subtask"], each["after"], each["outcome"]) for each in run["steps"]] == [
        ("a", [], "merged"),
        ("b", ["a"], "merged"),
    ]
    [round] = ok(ana.get(f"{path}/tree"))["rounds"]
    assert [(each["name"], [c["name"] for c in each["children"]]) for each in round["children"]] == [
        ("plan", []),
        ("a", ["b"]),
        ("review", []),
    ]
    assert round["cost_usd"] == pytest.approx(run["cost_usd"])

    talks = pages(ana, f"{path}/conversations", limit=3)
    assert [each["agent"] for each in talks] == ["lead", "coder", "coder", "critic"]
    turns = pages(ana, f"{path}/turns", task=talks[1]["task"], limit=2)
    assert [each["title"] for each in turns] == ["Instructions", "Task", "write", ""]
    assert "My own goal." in turns[1]["text"] and turns[2]["outcome"] == "ok"
    logged = gateway.project.runner("logs", run["id"]).stdout
    lines = pages(ana, f"{path}/logs", limit=4)
    assert lines == pages(ana, f"{path}/logs", limit=200) and len(lines) > 8
    assert [each for each in lines if each["text"] not in logged] == []

    poor = ok(gateway.as_("poor").get(f"/v1/runs/{runs['poor']}"))
    assert (poor["phase"], poor["input_tokens"]) == ("Waiting", 0)
    assert "gateway" in gateway.project.runner("submit", "dev-goal", exits=2).stderr


def test_materials_reach_the_run(gateway, runs):
    ana, path = gateway.as_("ana"), f"/v1/runs/{runs['job']}"
    listed = [(each["path"], each["size"]) for each in pages(ana, f"{path}/materials")]
    assert listed == [(".materials/a.md", 2), (".materials/b.bin", 2)]
    assert gateway.project.runner("artifacts", runs["job"], ".materials/a.md").stdout == "é"


def test_steering(gateway, runs):
    ana, paths = gateway.as_("ana"), {name: f"/v1/runs/{run}" for name, run in runs.items()}
    gated, notes, job, fails = (paths[name] for name in ("gated", "notes", "job", "fails"))

    def phase(path):
        return ok(ana.get(path))["phase"]

    assert [(each["type"], each["id"]) for each in ok(ana.get(gated))["waits"]] == [("signal", "ci")]
    ok(ana.post(f"{gated}/suspend"), 202)
    assert phase(gated) == "Suspended"
    ok(ana.post(f"{gated}/resume"), 202)
    assert refusal(ana.post(f"{gated}/signals/cd", json={"value": 1})) == (409, "conflict")
    ok(ana.post(f"{gated}/signals/ci", json={"value": {"green": True}}), 202)
    assert refusal(ana.post(f"{gated}/signals/ci", json={"value": 2})) == (409, "conflict")
    assert pages(ana, f"{gated}/signals") == [
        {"key": "ci", "awaited_until": None, "principal": "ana", "value": {"green": True}}
    ]

    assert ok(ana.get(f"{notes}/inputs"))["missing"] == ["count"]
    assert [each["type"] for each in ok(ana.get(notes))["waits"]] == ["question"]
    assert refusal(ana.post(f"{notes}/inputs/tone", json={"value": "x"})) == (409, "conflict")
    assert refusal(ana.post(f"{notes}/inputs/count", json={"value": "many"})) == (422, "invalid_request")
    ok(ana.post(f"{notes}/inputs/count", json={"value": 7}), 202)

    assert refusal(ana.post(f"{job}/retry")) == (409, "conflict")
    for _ in range(2):
        ok(ana.post(f"{job}/messages", json={"text": "Once more."}, headers={"Idempotency-Key": "m"}), 202)
    assert [(each["text"], each["is_heard"]) for each in pages(ana, f"{job}/messages")] == [
        ("Once more.", False)
    ]
    assert phase(fails) == "Failed"
    ok(ana.post(f"{fails}/retry"), 202)
    assert phase(fails) == "Pending"
    ok(ana.post(f"{fails}/cancel", json={"reason": "Enough."}), 202)

    settled(gateway)
    assert list(map(phase, (gated, notes, job, fails))) == [*["Succeeded"] * 3, "Cancelled"]
    assert ok(ana.get(f"{notes}/inputs"))["values"] == {"version": "v2", "count": 7, "tone": "private-tone"}
    assert pages(ana, f"{job}/messages")[0]["is_heard"]
    gateway.project.runner("verify")


def test_nobody_else_learns_of_a_run_and_no_reply_of_the_machine(gateway, runs):
    ana, bo, path = gateway.as_("ana"), gateway.as_("bo"), f"/v1/runs/{runs['team']}"
    parts = "/tree /logs /conversations /turns /messages /signals /inputs /materials /events"
    for part in ["", *parts.split()]:
        assert refusal(bo.get(path + part)) == (404, "not_found")
        assert str(gateway.project.remote.parent) not in ana.get(path + part).text
    assert refusal(bo.get(f"{path}/events/stream")) == (404, "not_found")
    assert {each["run"] for each in pages(bo, "/v1/events")}.isdisjoint(runs.values())
    assert {each["id"] for each in pages(bo, "/v1/runs")}.isdisjoint(runs.values())
    [claimed] = gateway.project.events(runs["team"], "run_claimed")
    assert claimed["data"]["holder"] not in json.dumps(pages(ana, f"{path}/events"))

    told = f"See {gateway.project.remote} and\n{gateway.project.path}/x, not a{gateway.project.path}."
    own = submit(ana, team="dev", goal=told)
    [started, _] = pages(ana, f"/v1/runs/{own}/events")
    assert started["data"]["goal"] == f"See [hidden] and\n[hidden]/x, not a{gateway.project.path}."
    ok(ana.post(f"/v1/runs/{own}/cancel"), 202)


def test_the_list_is_filtered_and_paged(gateway, runs):
    ana, root = gateway.as_("ana"), gateway.as_("root")
    items = ok(ana.post("/v1/runs", json={"mission": "each"}), 202)["runs"]

    def ids(client=ana, **wanted):
        return [each["id"] for each in pages(client, "/v1/runs", **wanted)]

    whole = pages(ana, "/v1/runs")
    assert [each["started_at"] for each in whole] == sorted((r["started_at"] for r in whole), reverse=True)
    assert ids(limit=2) == ids() == ids(root, owner="ana") and runs["poor"] in set(ids(root)) - set(ids())
    assert sorted(ids(mission="each")) == sorted(ids(label="area=web", phase="Pending")) == items
    assert ids(mission="eac") == ids(label="area=") == ids(schedule="job") == ids(before="2020-01-01") == []
    assert ids(team="dev", phase="Succeeded") == [runs["team"]]
    moment = next(each["started_at"] for each in whole if each["id"] == runs["job"])
    assert ids(since=moment) + ids(before=moment) == ids() and ids(since=moment)[-1] == runs["job"]
    for query in "limit=0", "limit=201", "phase=Done", "cursor=x", "since=now", "colour=red":
        assert refusal(ana.get(f"/v1/runs?{query}")) == (422, "invalid_request")


def test_a_token_starts_only_what_it_names_with_what_fits(gateway):
    ana, bo, cy = map(gateway.as_, ("ana", "bo", "cy"))
    offered = {each["name"]: each for each in pages(ana, "/v1/missions", limit=2)}
    assert list(offered) == ["dev", "each", "fails", "gated", "held", "job", "notes"]
    assert [each["name"] for each in pages(cy, "/v1/missions")] == ["job"]
    assert "dev" not in [each["name"] for each in pages(bo, "/v1/missions")]
    assert offered["notes"]["input_schema"]["required"] == ["version", "count"]
    assert offered["each"]["items"] == ["each.a", "each.b"] and "suspend" in offered["held"]["obstacle"]
    assert offered["notes"]["examples"] == [{"mission": "notes", "inputs": SCHEMA["examples"][0]}]

    before, twice = gateway.project.refs(), [{"name": "a", "text": ""}] * 2
    for client, body, status in [
        (cy, {"mission": "notes"}, 403),
        (cy, {"mission": "absent"}, 403),
        (bo, {"team": "dev", "goal": "Go."}, 403),
        (bo, {"mission": "dev-goal"}, 403),
        (ana, {"mission": "dev-goal"}, 403),
        (ana, {"mission": "job", "goal": "Something else."}, 422),
        (ana, {"team": "dev"}, 422),
        (ana, {}, 422),
        (ana, {"mission": "held"}, 409),
        (ana, {"mission": "notes", "inputs": {"version": "2"}}, 422),
        (ana, {"mission": "job", "inputs": {"a": 2**70 + 1}}, 422),
        (ana, {"mission": "job", "inputs": {"a": "x" * 50_001}}, 413),
        (ana, {"mission": "job", "materials": [{"name": "../a", "text": ""}]}, 422),
        (ana, {"mission": "job", "materials": twice}, 422),
    ]:
        assert client.post("/v1/runs", json=body).status_code == status, body
    deep = '{"mission": "job", "inputs": {"a": %s}}' % ("[" * 150 + "]" * 150)
    for text in deep, "{":
        reply = ana.post("/v1/runs/upload", data={"submission": text}, files=[("materials", ("a", b""))])
        assert refusal(reply) == (422, "invalid_request")
    assert gateway.project.refs() == before


def test_a_published_mission_has_a_typed_route(gateway):
    import jsonschema_rs

    route, good = "/v1/missions/notes/runs", {"version": "v3", "count": 1}
    reply = gateway.as_(None).get("/openapi.json")
    document = reply.json()
    assert [path for path in document["paths"] if path.startswith("/v1/missions/") and "{" not in path] == [
        route
    ]
    assert "private" not in reply.text.replace("private key", "") and "gated" not in reply.text
    body = document["paths"][route]["post"]["requestBody"]["content"]["application/json"]["schema"]
    fits = jsonschema_rs.validator_for(body | {"components": document["components"]}).is_valid

    ana = gateway.as_("ana")
    for bad in {"version": "v3"}, good | {"version": "3"}, good | {"count": "1"}, good | {"other": 1}:
        assert not fits(bad) and refusal(ana.post(route, json=bad)) == (422, "invalid_request")
    run = ok(ana.post(route, json=good), 202)["run"]
    assert fits(good) and ok(ana.get(f"/v1/runs/{run}"))["inputs"] == good
    assert refusal(gateway.as_("cy").post(route, json=good)) == (403, "forbidden")
    assert refusal(ana.post("/v1/missions/job/runs", json={})) == (404, "not_found")


def test_a_runs_stream_is_its_journal_from_any_point(gateway, runs):
    ana, path = gateway.as_("ana"), f"/v1/runs/{runs['team']}/events"
    journal = [(each["seq"], each["type"]) for each in gateway.project.events(runs["team"])]
    assert [(each["seq"], each["type"]) for each in pages(ana, path, limit=7)] == journal
    with frames(ana, f"{path}/stream", last="5") as stream:
        *events, end = stream
    assert [(int(each.id), each.data["type"]) for each in events] == journal[5:]
    assert (end.event, end.data["phase"]) == ("end", "Succeeded")
    assert refusal(ana.get(f"{path}/stream", headers={"Last-Event-ID": "9999"})) == (410, "gone")
    assert refusal(ana.get("/v1/events/stream", headers={"Last-Event-ID": "0" * 40})) == (410, "gone")
    assert refusal(ana.get("/v1/events", params={"cursor": "--upload-pack=x"})) == (422, "invalid_request")
    assert {each["run"] for each in pages(ana, "/v1/events", team="dev")} == {
        each["id"] for each in pages(ana, "/v1/runs", team="dev")
    }


def test_a_broken_team_is_not_taken_for_a_deleted_one(gateway, runs):
    crew = (gateway.project.path / "specs/crew.yaml").read_text()
    gateway.project.commit({"specs/crew.yaml": crew.replace("planMode", "planMood")})
    settled(gateway)
    assert ok(gateway.as_("poor").get(f"/v1/runs/{runs['poor']}"))["phase"] == "Waiting"
    assert refusal(gateway.as_("ana").post("/v1/runs", json={"team": "dev", "goal": "Go."})) == (
        409,
        "conflict",
    )
    gateway.project.commit({"specs/crew.yaml": crew})
