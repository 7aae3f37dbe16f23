"""Budgets that run low, and Queries that hold."""

from datetime import UTC, datetime

from runner.reconcile.observer import Observer
from runner.reconcile.plan import next_wake
from runner.reconcile.site import Site
from tests.support.model_server import say
from tests.support.project import mission, spec

BUSY = "SELECT count(*) > 0, max(run) AS latest FROM runs WHERE phase = 'Succeeded'"


def watching(sql, **fields):
    return {"specs/busy.yaml": spec("Query", "busy", sql=sql, alert=True, **fields)}


def test_each_alert_is_told_once_while_it_holds(project, ready, hook, store):
    def low(percents):
        budget = {"per": "month", "tokens": 1_000_000, "alertAt": percents}
        return {"specs/policy.yaml": spec("Policy", "house", budgets=[budget])}

    def respond(request):
        return say("Done.").with_usage(600_000)

    ready(
        respond,
        mission()
        | hook.channel(events=["budget.*", "query.*", "spec.*"])
        | low([30, 50, 80])
        | watching(BUSY),
    )
    project.runner("reconcile")
    [threshold], [alert] = hook.data("budget.threshold"), hook.data("query.alert")
    assert (threshold["percent"], threshold["ceiling"]) == (50, {"tokens": 1_000_000})
    assert threshold["message"].startswith("Runs have spent 600,0")
    assert (alert["query"], alert["row"]) == ("busy", {"latest": "job-1"})

    refs = project.refs()
    project.runner("reconcile")
    assert project.refs() == refs
    with Site(project.path) as site:
        wake = next_wake(Observer(site).observe(), datetime(2027, 1, 1, 0, 1, tzinfo=UTC))
    assert wake == datetime(2027, 1, 1, 0, 5, tzinfo=UTC)

    # A failure is told, and is no recovery. Neither are other percentages.
    project.commit(watching("SELECT error('It broke.')::BOOLEAN") | low(50))
    assert "The alert busy failed" in project.runner("reconcile", exits=3).stderr
    assert hook.data("spec.stalled")[0]["reason"] == "QueryFailed"
    assert len([path for path in project.state_files() if path.startswith("alerts/")]) == 3

    project.commit(watching("SELECT false"))
    project.runner("reconcile")
    assert len([path for path in project.state_files() if path.startswith("alerts/")]) == 1
    assert len(hook.messages) == 3

    project.write(watching("SELECT 1"))
    assert "cannot be an alert" in project.runner("validate", exits=1).stderr
