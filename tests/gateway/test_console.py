"""The console, in Chromium. With SCREENSHOTS set, the whole story is taken in each way."""

import html
import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import HOSTILE, PHONE, Person, Typist, chromium
from tests.support.deploying import Outside, policy
from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, team
from tests.support.project import mission, spec, until
from tests.support.serving import gateway_specs, token
from tests.support.versioning import commit_all, git, scripted

INPUTS = {
    "type": "object",
    "properties": {
        "topic": {"type": "string", "description": HOSTILE},
        "pages": {"type": "integer", "maximum": 5, "default": 2},
        "tone": {"enum": ["plain", HOSTILE]},
        "draft": {"type": "boolean"},
        "tags": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["topic"],
}
COUNT = {"type": "object", "properties": {"replicas": {"type": "integer", "description": "To 5\u200b."}}}
LEAD = in_order(
    call("ask_user", question=f"Who reads it? {HOSTILE}"),
    call(
        "submit_plan",
        subtasks=[
            {"id": "outline", "goal": "Outline it.", "role": "implementer"},
            {
                "id": "write up",
                "goal": f"Write\u00a0it. {HOSTILE}",
                "role": "implementer",
                "after": ["outline"],
            },
        ],
    ),
)
ERRAND = in_order(
    call("ask_user", question="How many?", schema=COUNT),
    call("request_file", path="prices.bin", description=HOSTILE),
    call("deploy", version=HOSTILE),
)
WAYS = {"ana": (Typist, PHONE), "bo": (Typist, PHONE | {"java_script_enabled": False}), "cy": (Person, {})}
TOKENS = [token(name, teams=["dev"]) for name in WAYS]
TOKENS += [token("root", ["admin"]), token("viewer", ["read"], principal="ana")]


def writes(path):
    return in_order(call("write", path=path, content=f"{HOSTILE}\n"), say(f"Written. {HOSTILE}"))


def historian():
    """Leaves a cherry-pick that conflicts."""
    commits = []
    for text in ("one", HOSTILE, "three"):
        yield call("write", path="a.txt", content=f"{text}\n")
        commits.append((yield from commit_all(f"Say {text}"))["head"]["id"])
    yield git("cherry_pick_start", commits=[commits[1]])
    yield call("ask_user", question="Which side?")


def respond(request):
    own = {"errand": ERRAND, "history": scripted(historian), "shared": team(plan_of("a"))}
    usual = team(LEAD, index=writes("index.md"), **{"write up": writes("out/guide.md")})
    return next((each for name, each in own.items() if f"Do {name}." in request.prompts[0]), usual)(request)


@pytest.fixture(scope="module")
def gateway(start_gateway, tmp_path_factory):
    outside = Outside(tmp_path_factory.mktemp("outside"))
    least = {"type": "object", "properties": {"word": {"type": "string"}}}
    files = gateway_specs(*TOKENS) | outside.tool("sleep 60", timeout="1s")
    files |= policy(
        rules=[{"match": {"tool": "git"}, "decision": "allow"}],
        approvals=[{"match": {"labels": {"kind": "shared"}}, "from": ["ana", "bo"], "count": 2}],
    )
    files |= mission("guide", team="dev", start="onDemand", inputSchema=INPUTS, artifacts=["out/**"])
    files |= mission("errand", start="onDemand") | mission("history", start="onDemand")
    files |= mission("tight", start="onDemand", budget={"tokens": 100})
    files |= mission("shared", team="dev", start="onDemand") | mission("nightly", start="onDemand")
    files["specs/shared.yaml"]["metadata"]["labels"] = {"kind": "shared"}
    files["specs/more.yaml"] = [
        spec("Query", "echo", sql="SELECT $word AS word", parameters=least, description=HOSTILE),
        spec("Schedule", "yearly", cron="0 3 1 7 *", timeZone="Europe/Paris", mission="nightly"),
    ]
    return start_gateway(respond, files, agent={"tools": ["deploy", "git"]}, planMode="manual")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def read(gateway, path, **params):
    return gateway.as_("root").get(f"/v1/{path}", params=params).json()


def submit(gateway, name):
    return gateway.as_("ana").post("/v1/runs", json={"mission": name}).json()["run"]


def next_request(gateway, run, type):
    gateway.project.runner("reconcile")
    [found] = until(lambda: read(gateway, "approvals", run=run, type=type)["items"])
    return found


def fields_in(page, form):
    """The hidden ones."""
    inside = page.text.partition(f'<form id="{form}"')[2].partition("</form>")[0]
    return {
        name: html.unescape(value)
        for name, value in re.findall(r'"hidden" name="(.*?)" value="(.*?)"', inside)
    }


@pytest.mark.parametrize("who", list(WAYS) if os.environ.get("SCREENSHOTS") else ["ana"])
def test_a_person_takes_a_mission_from_start_to_result(gateway, browser, who):
    kind, options = WAYS[who]
    with kind(browser, gateway, **options) as person:
        page, has_script = person.page, options.get("java_script_enabled", True)

        def after_a_pass(phase):
            gateway.project.runner("reconcile")
            if not has_script:
                until(
                    lambda: (now := read(gateway, f"runs/{run}"))["phase"] == phase and now["events"] > events
                )
                page.reload()

        person.sign_in(who)
        person.sees("Nothing waits for you")
        person.press("New run")
        person.sees("Give a team a goal")
        person.check("choice")
        person.press("guide")
        person.type("topic", f"\n{HOSTILE}\nTwo lines")
        person.type("pages", "9")
        person.choose("draft", "true")
        person.type("tags", "[a, '<b>']")
        person.attach("Files", "<img src=x class=hostile>.txt", b"notes")
        person.press("Start")
        person.sees("maximum of 5", "[role=alert]")
        expect(person.field("topic")).to_have_value(f"\n{HOSTILE}\nTwo lines")
        person.check("start")
        person.type("pages", "3")
        if not has_script:
            person.attach("Files", "<img src=x class=hostile>.txt", b"notes")
        person.press("Start")
        person.sees("Pending", "#heading")
        [run] = (each["id"] for each in read(gateway, "runs", owner=who, mission="guide")["items"])
        given = {"topic": f"\n{HOSTILE}\nTwo lines", "pages": 3, "draft": True, "tags": ["a", "<b>"]}
        assert read(gateway, f"runs/{run}")["inputs"] == given
        assert [each["size"] for each in read(gateway, f"runs/{run}/materials")["items"]] == [5]

        events = 0
        after_a_pass("Waiting")
        person.press("Who reads it?")
        person.type("Your answer", f"Beginners. {HOSTILE}")
        person.check("question")
        person.press("Answer")
        person.sees("Your decision is recorded.")
        events = read(gateway, f"runs/{run}")["events"]
        next_request(gateway, run, "plan")
        assert f"Beginners. {HOSTILE}" in gateway.models.requests[-1].results[0]

        person.press("Waiting")
        person.sees("Approve a plan of 2 subtasks", "#mine")
        person.check("waiting")
        person.press("Approve a plan")
        person.press("Remove subtask 1")
        expect(page.locator("fieldset")).to_have_count(1)
        person.press("Add a subtask")
        person.sees("Subtask 2")
        person.type("Name", "index")
        person.type("After", "nowhere")
        person.type("Goal", f"Index it. {HOSTILE}")
        person.type("Done when", "a\n\nb")
        person.press("Approve the plan")
        person.sees("nowhere", "[role=alert]")
        assert person.field("Done when").get_attribute("rows") == "3"
        person.check("plan")
        person.type("After", "write up")
        person.press("Approve the plan")
        person.sees("Your decision is recorded.")

        person.type("Tell the agents", HOSTILE)
        after_a_pass("Succeeded")
        person.sees("Succeeded", "#heading")
        assert not has_script or page.evaluate("document.activeElement.value") == HOSTILE
        person.check("run")
        steps = [(each["goal"], each["after"]) for each in read(gateway, f"runs/{run}")["steps"]]
        assert steps == [(f"Write\u00a0it. {HOSTILE}", []), (f"Index it. {HOSTILE}", ["write up"])]
        assert person.fetch("out/guide.md") == f"{HOSTILE}\n".encode()
        assert b"+++ b/index.md" in person.fetch(f"{run}.patch")
        person.press("Transcript")
        person.sees(f"Written. {HOSTILE}", "#steps")
        person.check("transcript")
        person.press("Diff")
        person.sees(f"+{HOSTILE}", "#changes")
        person.check("diff")
        person.press("Sign out")
        person.sees("Sign in", "h1")


def test_each_other_request_is_decided_and_each_order_given(gateway, browser):
    errand, tight = submit(gateway, "errand"), submit(gateway, "tight")
    with Person(browser, gateway) as person:
        page = person.page

        def decide(request, button):
            person.check(request["type"])
            person.press(button)
            person.sees("Your decision is recorded.")
            return read(gateway, f"approvals/{request['id']}")["outcome"]

        def open_next(run, type):
            page.goto(f"/approvals/{(request := next_request(gateway, run, type))['id']}")
            return request

        asked = next_request(gateway, errand, "question")
        person.sign_in("ana", f"/approvals/{asked['id']}")
        person.sees("To 5\\u200b.", ".field:has([name^=field-])")
        person.type("replicas", "3")
        page.evaluate("document.querySelector('[name=digest]').value = 'sha256:' + '0'.repeat(64)")
        person.press("Answer")
        person.sees("is not what you saw", "[role=alert]")
        page.context.set_offline(True)
        person.press("Answer")
        person.sees("The server did not answer", "[role=alert]")
        page.context.set_offline(False)
        assert decide(asked, "Answer")["answer"] == '{"replicas":3}'

        asked = open_next(errand, "file")
        person.attach("File", "prices.bin", b"\0\xff")
        assert decide(asked, "Supply the file")["decision"] == "approved"
        asked = open_next(errand, "action")
        person.sees("class=hostile", "#decision")
        assert decide(asked, "Allow once")["principal"] == "ana"
        asked = open_next(errand, "effect")
        person.field("Record it as done").check()
        person.type("Evidence", HOSTILE)
        person.type("Output", '{"ok": true}')
        outcome = decide(asked, "Record it")
        assert (outcome["happened"], outcome["receipt"], outcome["output"]) == (True, HOSTILE, '{"ok":true}')

        asked = open_next(tight, "budget")
        assert (
            gateway.as_("ana").get(f"/v1/runs/{errand}/workspace/file?path=prices.bin").content == b"\0\xff"
        )
        person.type("Comment", HOSTILE)
        assert decide(asked, "Refuse")["reason"] == HOSTILE
        gateway.project.runner("reconcile", exits=1)
        person.press("Retry")
        person.sees("told to try again")
        person.type("Tell the agents", HOSTILE)
        person.press("Suspend")
        person.press("Resume")
        person.sees("told to go on")
        person.control("Send").dblclick()
        person.sees(HOSTILE, "#messages")
        expect(person.field("Tell the agents")).to_have_value("")
        person.press("Cancel…")
        person.type("Reason", HOSTILE)
        person.check("cancel")
        person.press("Cancel the run")
        person.sees("Cancelled", "#heading")
        assert [each["text"] for each in read(gateway, f"runs/{tight}/messages")["items"]] == [HOSTILE]


def test_a_git_operation_is_previewed_and_confirmed(gateway, browser):
    next_request(gateway, run := submit(gateway, "history"), "question")
    with Person(browser, gateway) as person:

        def confirm(button, shown):
            person.press(button)
            person.sees("Nothing has changed yet.")
            person.sees(shown)
            person.check("preview")
            person.press("Do exactly this")
            person.sees("It is done.")

        person.sign_in("ana", f"/runs/{run}/git")
        person.sees(HOSTILE, "#sequence")
        person.check("conflict")
        person.choose("Take", "theirs")
        confirm("Continue…", f"+{HOSTILE}")
        commits = read(gateway, f"runs/{run}/workspace/commits")["items"]
        assert commits[0]["subject"] == f"Say {HOSTILE}"

        person.press("Another operation")
        person.type("Request", f'{{"operation": "bisect_start", "good": "{commits[4]["id"]}"}}')
        confirm("Preview…", "suspects: 4")
        confirm("Good…", "verdict: good")
        person.sees("2 suspects left", "#sequence")
        expect(person.page.locator("progress")).to_have_attribute("value", "1")
        confirm("End the bisection…", "Confirm bisect_reset")

        ana = gateway.as_("ana")
        ana.post(f"/v1/runs/{run}/suspend")
        ana.put(f"/v1/runs/{run}/workspace/file?path=b.txt", content=HOSTILE).raise_for_status()
        person.field("b.txt").check()
        person.press("Another operation")
        person.type("Message", HOSTILE)
        person.page.set_viewport_size(PHONE["viewport"])
        held = """() => [
            document.activeElement.value, message.selectionStart, other.open,
            Math.round(message.getBoundingClientRect().top / 5),
        ]"""
        person.page.evaluate("message.setSelectionRange(2, 5); message.scrollIntoView()")
        before = person.page.evaluate(held)
        ana.put(f"/v1/runs/{run}/workspace/file?path=a2.txt", content="2\n" * 20).raise_for_status()
        person.sees("a2.txt", "#hunks")
        assert person.page.evaluate(held) == before == [HOSTILE, 2, True, before[3]]
        person.check("hunks")
        confirm("Stage…", "Stages 1 hunk")
        person.type("Message", HOSTILE)
        person.press("Commit…")
        person.sees("Confirm commit")
        person.page.evaluate("document.querySelector('[name=digest]').value = 'sha256:' + '0'.repeat(64)")
        person.press("Do exactly this")
        person.sees("stale_preview", "[role=alert]")
        assert read(gateway, f"runs/{run}/git/status")["staged"] == ["A b.txt"]
        person.sees("hunk_stage", "#receipts")


def test_the_other_pages_fit_a_phone_and_a_desk(gateway, browser):
    with Person(browser, gateway) as person:
        page = person.page

        def check(name, text):
            person.sees(text, "main")
            for size in (PHONE["viewport"], {"width": 1200, "height": 800}):
                page.set_viewport_size(size)
                person.check(name)

        page.goto(gateway.link)
        person.press("Teams")
        check("teams", "critic")
        person.press("Give it a goal")
        person.type("Goal", HOSTILE)
        person.press("Start")
        person.sees(HOSTILE, "#goal")
        person.press("Schedules")
        check("schedules", "Europe/Paris")
        person.press("Run now")
        person.sees("yearly-", "#found")
        for run in read(gateway, "runs", phase="Pending")["items"]:
            gateway.as_("root").post(f"/v1/runs/{run['id']}/cancel")

        page.goto("/runs?limit=1")
        person.press("Older")
        person.sees("dev-goal", "#found")
        person.press("More filters")
        person.type("Label", HOSTILE.replace("=", ""))
        person.press("Filter")
        person.sees("label", "[role=alert]")
        expect(person.field("Label")).to_have_value(HOSTILE.replace("=", ""))
        person.press("Runs")
        check("runs", "Cancelled")
        person.press("Costs")
        check("costs", "Spending")
        person.press("Quality")
        check("quality", "No-go")

        person.press("SQL")
        person.type("Query", f"SELECT {HOSTILE}")
        page.locator("#ask").click()
        expect(page.get_by_role("alert")).to_be_focused()
        expect(person.field("Query")).to_have_value(f"SELECT {HOSTILE}")
        person.type("Query", f'SELECT $${HOSTILE}$$ AS "<img class=hostile>", 0.12345, NULL, * FROM runs')
        page.keyboard.press("Control+Enter")
        check("sql", "0.12345")
        person.press("echo")
        person.type("word", HOSTILE)
        page.locator("#ask").click()
        person.sees(HOSTILE, "#result")

        person.press("Specs")
        check("specs", "Provider")
        person.press("echo")
        typed = person.field("YAML").input_value()
        person.type("YAML", typed + "  unknown: 1\n")
        person.press("Save")
        check("spec", "unknown")
        person.type("YAML", typed.replace("AS word", "AS said"))
        person.press("Save")
        person.sees("It is committed.")
        assert "AS said" in gateway.project.on_remote("show", "main:specs/more.yaml")


def test_forms_act_once_and_callers_see_only_their_own(gateway):
    ana, bo, viewer = map(gateway.signed_in, ("ana", "bo", "viewer"))
    form = fields_in(ana.get("/start/mission/shared"), "start")
    [address] = {ana.post("/start/mission/shared", data=form).headers["location"] for _ in range(2)}
    [run] = (each["id"] for each in read(gateway, "runs", mission="shared")["items"])
    for tab in ("", "/transcript", "/transcript/1", "/diff", "/git"):
        assert bo.get(address + tab).status_code == 404
        assert ana.get(address + tab, follow_redirects=True).status_code == 200
    lost = bo.get("/no/such/page", headers={"Accept": "text/html"})
    assert (lost.status_code, "<h1>Not found</h1>" in lost.text) == (404, True)
    assert run not in bo.get("/runs").text + bo.get("/").text + bo.get("/costs").text

    asked = f"/approvals/{next_request(gateway, run, 'plan')['id']}"
    for path in ("/", address, f"{address}/git", asked, "/teams", "/schedules", "/specs/Team/dev"):
        page = viewer.get(path)
        assert page.status_code == 200 and "script-src 'self';" in page.headers["content-security-policy"]
        assert re.findall("<button[^>]*>([^<]+)", page.text) == ["Sign out"] and "/start" not in page.text
    assert "Suspend" not in bo.get(address).text
    assert viewer.post(address, data={"key": "k", "verb": "cancel"}).status_code == 403
    assert viewer.get("/start").status_code == 403
    bar = re.search(f'href="({address}/transcript/[0-9]+)"', ana.get(address).text)[1]
    path, _, step = ana.get(bar).headers["location"].partition("#")
    assert f'id="{step}"' in ana.get(path).text
    assert "Steps 3 to 3 of 3" in ana.get(f"{address}/transcript?from=2").text
    version = html.unescape(re.search('data-version="(.*?)"', ana.get(address).text)[1])
    assert ana.get(address, headers={"If-None-Match": version}).status_code == 304

    row = {
        "id": "b",
        "role": "implementer",
        "goal": HOSTILE,
        "doneWhen": "",
        "after": "",
        "decision": "approved",
    }
    unbound = fields_in(ana.get(asked), "decision") | row
    assert ana.post(asked, data=unbound | {"digest": ""}).status_code == 422
    assert ana.post(asked, data=unbound).status_code == 303
    assert bo.post(asked, data=fields_in(bo.get(asked), "same-1")).status_code == 303
    outcome = read(gateway, asked[1:])["outcome"]
    assert (outcome["approvers"], outcome["plan"][0]["goal"]) == (["ana", "bo"], HOSTILE)
    assert "by ana, bo" in ana.get(asked).text
    assert ana.post(address, data={"key": "k", "verb": "cancel"}).status_code == 303

    odd = [
        "/runs/..x",
        "/runs?limit=0",
        f"{address}/transcript?from=x",
        f"{address}/git?skip=x&action=y&task=z",
    ]
    odd += ["/costs?since=x", "/quality?by=x", "/specs?kind=x", "/sql?saved=x", "/start/x/y", "/approvals/x"]
    for path in odd:
        assert (page := ana.get(path)).status_code < 500 and page.text.startswith("<!doctype"), path
    for path in (address, f"{address}/git", asked, "/sql", "/schedules", "/specs/Team/dev"):
        assert ana.post(path, files={"verb": (None, b"\0")}).status_code == 422
        assert 400 <= ana.post(path, data={"key": "k", "verb": "x", "operation": "x"}).status_code < 500
    assert "error" not in gateway.log
