"""Costs, SQL, knowledge and schedules. `ana` and `bo` have a run each, and must not learn of the other."""

import json

import pytest

from tests.support.model_server import say
from tests.support.project import mission, spec, until
from tests.support.remembering import put
from tests.support.serving import gateway_specs, token
from tests.support.state_editor import Editor

COUNT = {"type": "object", "properties": {"least": {"type": "integer", "default": 0}}}
SPECS = [
    spec("Query", "mine", sql="SELECT run FROM runs WHERE input_tokens >= $least", parameters=COUNT),
    spec(
        "Query",
        "open",
        sql="SELECT any_value(run) AS private, count(*) AS runs, random() AS luck FROM runs",
        public={"columns": ["runs", "luck"], "cache": "1h"},
    ),
    spec("Query", "failing", sql="SELECT run::INT AS n FROM runs", public={"columns": ["n"]}),
    spec("Query", "endless", sql="SELECT sum(hash(range)) FROM range(1e15::BIGINT)", timeout="1s"),
    spec("Schedule", "yearly", cron="0 3 1 7 *", timeZone="Europe/Paris", mission="job"),
]


@pytest.fixture(scope="module")
def gateway(start_gateway):
    tokens = token("ana"), token("bo"), token("cy", missions=[]), token("root", ["admin"])
    files = (
        {"specs/more.yaml": SPECS}
        | gateway_specs(*tokens, limits={"requests": 150})
        | mission(start="onDemand")
    )

    def respond(request):
        answer = say(f"It's in {gateway.project.remote} {gateway.project.remote}").without_usage()
        return answer if request.step else put("colour", "The door is green.")

    gateway = start_gateway(respond, files)
    gateway.runs = [
        ok(gateway.as_(name).post("/v1/runs", json={"mission": "job"}), 202)["run"] for name in ("ana", "bo")
    ]
    gateway.project.runner("reconcile")
    until(lambda: ok(gateway.as_("root").get("/v1/costs"))["total"]["succeeded"] == 2)
    return gateway


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def rows(client, sql, **parameters):
    return ok(client.post("/v1/sql", json={"sql": sql, "parameters": parameters}))["rows"]


def test_every_view_has_only_the_callers_runs(gateway):
    ana, root, (own, other) = gateway.as_("ana"), gateway.as_("root"), gateway.runs
    views = [each["name"] for each in ok(ana.get("/v1/sql/views"))["items"]]
    everything = " UNION ALL ".join(f"SELECT to_json(t)::VARCHAR FROM {view} t" for view in views)
    text, whole = (json.dumps(rows(client, everything)) for client in (ana, root))
    assert (own in text, other in text, other in whole) == (True, False, True)
    assert rows(gateway.as_("cy"), everything) == []
    [claim] = gateway.project.events(own, "run_claimed")
    assert claim["data"]["holder"] not in whole and str(gateway.project.remote.parent) not in whole
    assert rows(ana, "SELECT reverse(answer) FROM runs") == [["It's in [hidden] [hidden]"[::-1]]]
    first = "FROM events WHERE seq = 1"
    assert rows(ana, f"SELECT run {first}") == [[own]]
    assert [[rows(ana, first)[0][-1]]] == rows(ana, f"SELECT data {first}")

    # Also the files behind the views, which a query can name.
    [[where]] = rows(ana, "SELECT sql FROM duckdb_views() WHERE view_name = 'runs'")
    assert "WHERE" not in where and str(gateway.project.cache) not in where
    behind = "SELECT run FROM read_parquet(current_setting('allowed_paths')) -- runs"
    assert rows(ana, behind) == [[own]]


def test_sql_is_confined(gateway):
    ana, file = gateway.as_("ana"), gateway.project.path / "specs/job.yaml"
    assert rows(ana, "SELECT $word", word="it's; --") == [["it's; --"]]
    for sql, why in {
        f"FROM read_text('{file}')": "Permission Error",
        "DROP VIEW runs": "must be one SELECT",
        f"SELECT '{'[' * 300}{']' * 300}'::JSON": "nested too deep",
        "FROM range(10001)": "over 10,000 rows",
    }.items():
        assert why in ok(ana.post("/v1/sql", json={"sql": sql}), 422)["error"]["message"]
    assert "stopped after 1 s" in ok(ana.post("/v1/queries/endless"), 422)["error"]["message"]


def test_saved_and_public_queries(gateway):
    ana, anyone, (own, other) = gateway.as_("ana"), gateway.as_(None), gateway.runs
    assert [each["name"] for each in ok(ana.get("/v1/queries"))["items"] if each["public"]] == [
        "failing",
        "open",
    ]
    assert ok(ana.post("/v1/queries/mine"))["rows"] == [[own]]
    assert ok(ana.post("/v1/queries/mine", json={"parameters": {"least": 10**9}}))["rows"] == []
    assert ana.post("/v1/queries/mine", json={"parameters": {"least": "many"}}).status_code == 422

    table = ok(anyone.get("/public/queries/open"))
    assert (table["columns"], table["rows"][0][0], len(table["rows"][0])) == (["runs", "luck"], 2, 2)
    assert ok(anyone.get("/public/queries/open?least=1")) == table
    assert (anyone.get("/public/queries/mine").status_code, anyone.post("/v1/queries/open").status_code) == (
        404,
        401,
    )
    failures = [anyone.get("/public/queries/failing") for _ in range(2)]
    assert [(each.status_code, own in each.text or other in each.text) for each in failures] == [
        (503, False)
    ] * 2
    assert gateway.log.count("The public Query failing failed") == 1
    # A minute may end on the way.
    assert any(anyone.get("/public/queries/failing").status_code == 429 for _ in range(301))


def test_costs_quality_timeline_and_report(gateway):
    ana, root, (own, other) = gateway.as_("ana"), gateway.as_("root"), gateway.runs
    costs = ok(ana.get("/v1/costs?by=run&by=revision&since=7d&label=runner/owner=ana"))
    assert [each["keys"]["run"] for each in costs["groups"]] == [own]
    assert ok(root.get("/v1/costs"))["total"].items() <= gateway.project.json("costs")["total"].items()
    assert [ok(client.get("/v1/quality"))["total"]["runs"] for client in (ana, root)] == [1, 2]
    assert ok(ana.get("/v1/costs/budgets"))["items"] == []
    for bad in (
        "costs?by=colour",
        "costs?since=soon",
        "costs?label=a",
        "quality?by=run",
        "quality?min_success=2",
    ):
        assert ana.get(f"/v1/{bad}").status_code == 422

    spans = ok(ana.get(f"/v1/runs/{own}/timeline"))["spans"]
    [tool] = [each for each in spans if each["kind"] == "tool"]
    assert (tool["name"], spans[tool["parent"]]["kind"]) == ("memory_put", "task")
    assert spans[0]["cost_usd"] == pytest.approx(costs["total"]["cost_usd"])
    page = ok(root.get(f"/v1/runs/{own}/report"))["html"]
    assert ("The door is green." in page, other in page, str(gateway.project.remote) in page) == (
        True,
        False,
        False,
    )
    assert [ana.get(f"/v1/runs/{other}/{part}").status_code for part in ("timeline", "report")] == [404, 404]

    [pending] = ok(ana.get("/v1/costs/pending"))["items"]
    url = f"/v1/runs/{own}/costs/{pending['id'].partition(':')[2]}/resolve"
    bill = {"usd": 0.01, "input_tokens": 9, "reason": "The invoice is in.", "receipt": "Line 7"}
    assert ana.post(url, json=bill).status_code == 403
    assert root.post(f"/v1/runs/{own}/costs/1/resolve", json=bill).status_code == 422
    ok(root.post(url, json=bill), 202)
    assert [each["run"] for each in ok(root.get("/v1/costs/pending"))["items"]] == [other]
    assert rows(ana, "SELECT data->>'principal' FROM events WHERE type = 'cost_resolved'") == [["root"]]
    estimates = [gateway.as_(name).get("/v1/costs/estimate?mission=job") for name in ("ana", "bo", "cy")]
    assert (ok(estimates[0])["runs"], ok(estimates[1])["runs"], estimates[2].status_code) == ([own], [], 404)


def test_cards_go_with_their_runs(gateway):
    ana, bo, root = map(gateway.as_, ("ana", "bo", "root"))
    cards = ok(root.get("/v1/knowledge?kind=memory"))["items"]
    assert cards
    for card in cards:
        owner, other = (ana, bo) if card["run"] == gateway.runs[0] else (bo, ana)
        url = f"/v1/knowledge/{card['id']}"
        assert ok(owner.get("/v1/knowledge/search?query=door&kind=memory"))["items"] == [ok(owner.get(url))]
        assert (
            card["id"]
            not in other.get("/v1/knowledge").text + other.get("/v1/knowledge/search?query=door").text
        )
        assert {
            each.status_code for each in (other.get(url), other.delete(url), other.post(f"{url}/approve"))
        } == {404}
    key = {"Idempotency-Key": "forget"}
    editor = Editor(gateway.project)
    path = editor.path(f"/{card['id']}.yaml")
    editor.push({path: editor.read(path) + "trigger: issues\n"})
    until(lambda: ok(owner.get("/v1/knowledge?unreviewed=true"))["items"])
    ok(root.post(f"{url}/approve"))
    assert (ok(owner.get(url))["reviewed_by"], ok(owner.get(url))["unreviewed"]) == ("root", False)
    assert ok(owner.delete(url, headers=key)) == ok(owner.delete(url, headers=key))
    assert ok(root.get("/v1/knowledge?kind=memory"))["items"] == cards[:-1]


def test_a_schedule_shows_its_slots_and_runs_now(gateway):
    ana, root, key = gateway.as_("ana"), gateway.as_("root"), {"Idempotency-Key": "now"}
    assert ok(gateway.as_("cy").get("/v1/schedules"))["items"] == []
    slots = ok(ana.get("/v1/schedules/yearly?slots=2"))["next"]
    assert [each[4:] for each in slots] == ["-07-01T03:00:00+02:00"] * 2
    assert ana.post("/v1/schedules/yearly/run").status_code == 403
    started = ok(root.post("/v1/schedules/yearly/run", headers=key), 202)
    assert ok(root.post("/v1/schedules/yearly/run", headers=key), 202) == started
    assert ok(ana.get("/v1/schedules"))["items"][0]["latest_runs"] == started["runs"] == [started["run"]]
    assert [started["run"]] in rows(ana, "SELECT run FROM runs")
