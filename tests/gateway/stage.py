"""A gateway with real runs of ana's, and for each route a call that it should grant."""

from contextlib import contextmanager
from typing import get_args

from runner.channels import inbox
from runner.channels.outbox import Delivery
from runner.client import Client
from runner.shapes import approvals, authority, channels, files, history, runs, specs
from tests.docs.routes import routes
from tests.support.announcements import announced
from tests.support.containers import new_record
from tests.support.model_server import ModelServer, call, calls, say
from tests.support.project import crew, mission, new_project, spec, until
from tests.support.remembering import put
from tests.support.serving import PRIVATE, Gateway, gateway_specs, secret_of, token
from tests.support.state_editor import Editor

SCOPES = [each for each in get_args(authority.Scope) if each != "admin"]
MODEL_KEY = "the-key-of-the-provider"
SKILL = "---\ndescription: How to tidy.\n---\nTidy up.\n"
QUERY = "apiVersion: runner/v1\nkind: Query\nmetadata: {name: new}\nspec: {sql: SELECT 1}\n"
COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TOKENS = [
    token("ana", SCOPES),
    token("bo", SCOPES),
    token("root", ["admin"]),
    token("spare"),
    *(token(f"only-{scope}", [scope], principal="ana") for scope in SCOPES),
    *(token(f"all-but-{s}", [each for each in SCOPES if each != s], principal="ana") for s in SCOPES),
]
FILES = {
    "a.txt": "a\n",
    "skills/tidy/SKILL.md": SKILL,
    "specs/more.yaml": [
        spec("Query", "all", sql="SELECT * FROM events"),
        spec("Query", "spare", sql="SELECT 1"),
        spec("Channel", "hook", type="webhook", secret={"env": "MODEL_KEY"}),
        spec("Schedule", "yearly", cron="0 3 1 7 *", mission="fails"),
    ],
    **gateway_specs(*TOKENS),
    **mission(start="onDemand", artifacts=["out/**"], publish=True),
    **mission("asks", start="onDemand"),
    **mission("wants", start="onDemand", signals=["ci"]),
    **mission("lacks", start="onDemand", inputSchema=COUNT),
    **mission("fails", start="onDemand", checks=["pwd; false"], maxRounds=1),
}


@contextmanager
def staged(folder, *options):
    """The gateway has `runs` by their state, and `hidden`, which no reply may hold."""
    project = new_project(folder)

    def respond(request):
        if "Do job." in str(request.prompts) and request.step:
            return say(f"See {project.remote}, with {MODEL_KEY}.").without_usage()
        if not request.step and request.tools:
            note = put("door", f"The door is in {project.remote}")
            return calls(call("write", path="out/a", content="a"), note)
        if "Do asks." in str(request.prompts):
            return call("ask_user", question="Good?")
        if "Do wants." in str(request.prompts):
            return call("request_file", path="prices.bin", description="The price list.")
        return say("Done.")

    with ModelServer(respond) as models:
        project.commit(FILES | {"specs/crew.yaml": crew(models, provider={"apiKey": {"env": "MODEL_KEY"}})})
        project.env["MODEL_KEY"] = MODEL_KEY
        project.init()
        with Gateway(project, *options) as gateway, Client(gateway.url, secret_of("ana")) as ana:
            missions = {
                "done": "job",
                "waiting": "wants",
                "paused": "asks",
                "lacking": "lacks",
                "failed": "fails",
            }
            gateway.runs = {s: ana.submit(runs.Submission(mission=name)).run for s, name in missions.items()}
            make_a_pass(gateway)
            ana.suspend_run(gateway.runs["paused"])
            make_a_pass(gateway)
            ana.wait(gateway.runs["paused"], until=lambda run: run.phase == "Suspended", timeout=60)
            claims = project.events(gateway.runs["done"], "run_claimed")
            gateway.hidden = [str(folder), MODEL_KEY, PRIVATE.split("\n")[3], secret_of("")]
            gateway.hidden += [each["data"]["holder"] for each in claims]
            yield gateway


def make_a_pass(gateway):
    with gateway.project.start("reconcile") as process:
        assert "Traceback" not in process.communicate()[1]


def _ended_sandbox(gateway, run):
    """Only its record, which is all that the routes read. tests/sandbox has real ones."""
    [own] = gateway.project.cache.glob("*/own.git")
    with new_record(own.parent, run.id, run_started_at=run.started_at, command=f"ls {own}") as record:
        record.note("removed")
    return record.id


def _stuck_message(gateway):
    """Beside a cursor. tests/channels comes by both in the usual ways."""
    message = announced("reply")
    files = Delivery(channel="hook", message=message, status="uncertain", queued_at=message.at).files()
    Editor(gateway.project).push(files | {inbox.cursor_path("hook"): "1 1"})
    until(lambda: gateway.as_("root").get("/v1/channels/hook").json()["uncertain"])
    return message.id


def rightful_calls(gateway):
    """The arguments of each route's method, in an order in which all succeed."""
    done, waiting, paused, lacking, failed = gateway.runs.values()
    with Client(gateway.url, secret_of("ana")) as ana, Client(gateway.url, secret_of("root")) as root:
        asked = {each.type: each.id for run in (waiting, paused) for each in ana.list_approvals(run=run)}
        card = next(ana.list_cards()).id
        seq = int(next(each for each in ana.list_pending_costs() if each.run == done).id.partition(":")[2])
        given = ana.delegate(done, authority.NewDelegation(to="cy")).id
        stage = {"operation": "hunk_stage", "hunks": [ana.get_git_hunks(paused).hunks[0].id]}
        preview = ana.git_preview(paused, stage).digest
        point = next(ana.list_checkpoints(paused)).at
        package = specs.Import(content=root.export_team("dev").content, rename={"dev": "copy"})
        sandbox = _ended_sandbox(gateway, ana.get_run(done))
    stuck = _stuck_message(gateway)
    job, yes = runs.Submission(mission="job"), approvals.Decision(decision="approved", answer="Yes.")
    special = {
        "get_approval": {"id": asked["question"]},
        "get_artifact": {"run": done, "path": "out/a"},
        "get_file": {"run": done, "path": "a.txt"},
        "get_git_status": {"run": paused},
        "get_git_hunks": {"run": paused},
        "get_kind_schema": {"kind": "Agent"},
        "get_spec": {"kind": "Provider", "name": "local"},
        "get_persona": {"name": "coder"},
        "get_skill": {"name": "tidy"},
        "get_schedule": {"name": "yearly"},
        "get_card": {"id": card},
        "search_cards": {"query": "door"},
        "estimate_cost": {"mission": "job"},
        "export_team": {"name": "dev"},
        "stream_events": {"cursor": "start"},
        "run_sql": {"body": history.Sql(sql="SELECT * FROM runs")},
        "run_query": {"name": "all"},
        "git_look": {"run": paused, "body": {"operation": "diff"}},
        "git_preview": {"run": paused, "body": stage},
        "git_execute": {"run": paused, "body": stage, "preview": preview},
        "run_command": {"run": paused, "body": files.Command(command="pwd; env; git remote -v; cat a.txt")},
        "write_file": {"run": paused, "path": "b.bin", "body": b"\0\xff"},
        "delete_file": {"run": paused, "path": "a.txt"},
        "create_snapshot": {"run": paused, "body": files.NewSnapshot(name="kept")},
        "roll_back": {"run": paused, "body": files.Rollback(to=point)},
        **{f"{verb}_sandbox": {"id": sandbox} for verb in ("get", "stop", "preserve", "reclaim")},
        "resume_run": {"run": paused},
        "decide": {"id": asked["question"], "body": yes},
        "supply_file": {"id": asked["file"], "body": b"\0\xff"},
        "send_signal": {"run": waiting, "name": "ci", "body": runs.Value(value=None)},
        "send_message": {"run": waiting, "body": runs.Message(text="Hurry.")},
        "suspend_run": {"run": waiting},
        "give_input": {"run": lacking, "name": "count", "body": runs.Value(value=1)},
        "cancel_run": {"run": lacking, "body": runs.Order(reason="Not needed.")},
        "retry_run": {"run": failed},
        "resolve_cost": {
            "run": done,
            "seq": seq,
            "body": history.Bill(usd=0.1, reason="Billed", receipt="7"),
        },
        "delegate": {"run": done, "body": authority.NewDelegation(to="di")},
        "revoke_delegation": {"run": done, "id": given},
        "approve_card": {"id": card},
        "forget_card": {"id": card},
        "submit": {"body": job},
        "submit_with_files": {"body": job, "materials": {"é.bin": b"\0\xff"}},
        "submit_published": {"mission": "job", "body": {}},
        "run_schedule": {"name": "yearly"},
        **{name: {"name": "hook"} for name, route in routes().items() if "/channels/" in route.path},
        "resolve_deliveries": {
            "name": "hook",
            "body": channels.Resolution(ids=[stuck], status="sent", reason="Seen."),
        },
        "test_provider": {"name": "local"},
        "test_agent": {"name": "coder"},
        "validate_specs": {"body": specs.Draft(yaml=QUERY)},
        "propose_specs": {"body": specs.Proposal(yaml=QUERY)},
        "put_spec": {"kind": "Query", "name": "spare", "body": specs.SpecChange(spec={"sql": "SELECT 2"})},
        "delete_spec": {"kind": "Query", "name": "spare"},
        "preview_import": {"body": package},
        "import_team": {"body": package},
        "change_persona": {"name": "coder", "body": specs.FilesChange(files={"SOUL.md": "Be kind."})},
        "change_skill": {"name": "tidy", "body": specs.FilesChange(files={"more.md": "More."})},
        "delete_skill": {"name": "tidy"},
        "create_token": {"body": authority.NewToken(name="new")},
        "revoke_token": {"name": "spare"},
    }
    plain = {name: route for name, route in routes().items() if name not in special}
    return {name: {"run": done} if "{run}" in route.path else {} for name, route in plain.items()} | special
