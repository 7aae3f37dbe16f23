from tests.support.model_server import call, malformed, say
from tests.support.project import mission, spec

TOTALS = """
    SELECT run FROM runs JOIN (
        SELECT run, sum(cost_usd) AS cost_usd, sum(input_tokens) AS input_tokens,
            sum(output_tokens) AS output_tokens
        FROM model_calls GROUP BY run
    ) USING (run, cost_usd, input_tokens, output_tokens)"""


def values(machine, query):
    return [tuple(row.values()) for row in machine.sql(query)]


def team(request):
    if "submit_plan" in request.tools:
        return call("submit_plan", subtasks=[{"id": "a", "goal": "Do a.", "role": "implementer"}])
    if "submit_review" in request.tools:
        return call("submit_review", verdict="approve")
    steps = [
        malformed("read") + call("write", path="a.txt", content="A\n"),
        say("Done.").with_usage(300, 50, cached=200),
    ]
    return steps[request.step]


def test_the_views_follow_a_run_and_a_fresh_clone_reads_them(project, ready):
    job = spec("Mission", "job", {"owner": "web"}, team="dev", goal="Do it.", checks=["test -f a.txt"])
    ready(team, {"specs/job.yaml": job}, planMode="manual")
    project.runner("reconcile")
    assert values(project, "SELECT phase, finished_at FROM runs") == [("Waiting", None)]
    [(request, decision)] = values(project, "SELECT id, decision FROM approvals")
    assert decision is None

    project.runner("approve", request, "--reason", "Fine.")
    project.runner("reconcile")
    refs, shown, fresh = project.refs(), project.json("show", "job"), project.another()

    [run] = fresh.sql("SELECT *, labels['owner'] AS owner, finished_at > started_at AS took_time FROM runs")
    same = ("run", "mission", "phase", "reason", "revision", "cost_usd", "input_tokens", "branch", "commit")
    assert {name: run[name] for name in same} == {name: shown[name] for name in same}
    assert (run["phase"], run["team"], run["schedule"]) == ("Succeeded", "dev", None)
    assert (run["labels"], run["owner"], run["took_time"]) == ({"owner": "web"}, "web", True)
    assert values(project, TOTALS) == [("job-1",)]
    assert project.sql("SELECT seq, type, task, agent, data FROM events ORDER BY seq") == [
        {name: value for name, value in event.items() if name != "time"} for event in fresh.events("job-1")
    ]
    query = "SELECT agent, model, input_tokens, cached_tokens, cost_source FROM model_calls ORDER BY seq"
    assert values(fresh, query) == [
        ("lead", "m", 100, 0, "spec"),
        ("coder", "m", 100, 0, "spec"),
        ("coder", "m", 300, 200, "spec"),
        ("critic", "m", 100, 0, "spec"),
    ]
    query = "SELECT tool, outcome, arguments, arguments->>'path' FROM tool_calls WHERE agent = 'coder'"
    assert values(fresh, f"{query} ORDER BY seq") == [
        ("read", "error", '{"path": ', None),
        ("write", "ok", {"path": "a.txt", "content": "A\n"}, "a.txt"),
    ]
    query = "SELECT id, type, decision, reason, decided_at > requested_at FROM approvals"
    assert values(fresh, query) == [(request, "plan", "approved", "Fine.", True)]
    assert values(fresh, "SELECT tool, outcome, command, commit, files FROM receipts ORDER BY seq") == [
        ("check", "passed", "test -f a.txt", None, None),
        ("delivery", "delivered", None, shown["commit"], ["a.txt"]),
    ]
    assert project.refs() == refs
    assert fresh.git("status", "--porcelain", "--ignored") == ""


def test_an_unknown_price_is_null_and_a_reply_without_usage_is_an_estimate(project, ready):
    def respond(request):
        return say("Done.") if request.model == "unheard-of" else say("Done.").without_usage()

    odd = {"specs/odd.yaml": spec("Agent", "odd", model="local/unheard-of")}
    ready(respond, odd | mission("unpriced", agent="odd") | mission("vague"))
    project.runner("reconcile")

    query = """SELECT run, runs.cost_usd > 0 AS total, model_calls.cost_usd > 0 AS call, cost_source
        FROM runs JOIN model_calls USING (run) ORDER BY run"""
    assert values(project, query) == [("unpriced-1", None, None, None), ("vague-1", True, True, "estimated")]
    assert values(project, TOTALS) == [("vague-1",)]
