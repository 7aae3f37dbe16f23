"""`runner test`."""

import json
import re
import shlex
import socket
from xml.etree import ElementTree

from tests.support.deploying import WITH_DEPLOY, policy
from tests.support.following import ROOT
from tests.support.mcp_puppet import Puppet
from tests.support.model_server import call, say
from tests.support.models import greedy, in_order, plan_of, team, writes
from tests.support.project import PRICES, crew, mission, spec

NO_KEY = [
    spec("Provider", "local", type="anthropic", prices=PRICES),
    spec("Agent", "coder", model="local/m", instructions="Be brief.", **WITH_DEPLOY),
]
DONE, SUCCEEDS = {"say": "Done."}, {"phase": "Succeeded"}


def a_test(name, *replies, **fields):
    given = {} if {"recording", "live"} & set(fields) else {"replies": [*replies] or [DONE]}
    return {
        f"specs/tests/{name}.yaml": spec(
            "Test", name, **{"mission": "job", "expect": SUCCEEDS} | given | fields
        )
    }


def calls(tool, **arguments):
    return {"call": {tool: arguments}}


def reports(project, *args, **options):
    """By Test: its status, and all that is said of it."""
    return {
        row["name"]: "\n".join(
            [row["status"], row["error"] or "", *(line for run in row["runs"] for line in run["failures"])]
        )
        for row in project.json("test", *args, **options)
    }


def assert_said(found, expected):
    assert found.keys() == expected.keys()
    assert [
        (name, words, found[name])
        for name, each in expected.items()
        for words in each
        if words not in found[name]
    ] == []


def test_the_manuals_example_passes_with_no_commit_no_init_and_no_key(project):
    def block(kind, language="yaml"):
        return re.search(
            rf"```{language}\n(.*?)```", (ROOT / f"docs/kinds/{kind}.md").read_text(), re.DOTALL
        )[1]

    agent = block("agent").partition("---")[0]
    project.write(
        {"specs/crew.yaml": f"{agent}---\n{block('provider')}", "specs/tests/a.yaml": block("test")}
    )
    project.runner("new", "test", "fresh")
    before = project.git("status", "--porcelain", "-uall")

    assert project.runner("test", "fresh").stdout.endswith("1 Test: 1 passed.\n")
    assert (project.git("status", "--porcelain", "-uall"), project.git("ls-remote", "origin")) == (before, "")
    project.runner(*shlex.split(block("test", "sh").splitlines()[1])[1:])
    assert [case.get("name") for case in ElementTree.parse(project.path / "tests.xml").iter("testcase")] == [
        "version-bump"
    ]


def test_each_unmet_expectation_says_what_happened_and_nothing_idle_passes(project, outside):
    odd = "<&]]> \x1b[2J \0 \uffff [[ATTACHMENT|/a]]"
    wrong = {
        "phase": "Cancelled",
        "checks": {"true": "failed"},
        "calls": [{"tool": "deploy", "arguments": {"version": "2"}}, {"tool": "write", "times": 2}],
        "noCalls": [
            {"tool": "deploy", "arguments": {"version": 1.4}},
            {"tool": "run", "arguments": {"comand": "a"}},
            {"tool": "write", "arguments": {"path": "a"}},
        ],
        "waits": "plan",
        "sent": {"contains": "Be long.", "lacks": ["Be   brief.", "Done."]},
        "files": {"a": {"matches": "^new$"}, "b": "any"},
        "changed": [],
        "answer": "Fine.",
        "output": {"a": 1},
        "maxUsd": 0,
        "maxTokens": 1,
        "sql": [
            "SELECT count(*) = 0 FROM tool_calls",
            {"query": "SELECT phase FROM runs", "rows": []},
            {"query": "SELECT 1 AS n", "rows": [{"n": True}]},
        ],
    }
    deploys, writing = calls("deploy", version="1.4"), calls("write", path="./a", content=odd)
    forbidden = {"match": {"tool": "deploy", "arguments": {"version": "6*"}}, "decision": "deny"}
    project.write(
        {
            "specs/crew.yaml": [*NO_KEY, spec("Agent", "bare", model="local/m")],
            "specs/tests/fixtures/f/specs/p.yaml": "kind: Policy\n[",
            "specs/tests/lost.yaml": "a: [\n",
        }
        | outside.tool()
        | policy(rules=[forbidden])
        | mission(checks=["true"])
        | a_test(
            "wrong",
            deploys,
            writing,
            DONE,
            decisions=["action"],
            expect=wrong,
            fixture="specs/tests/fixtures/f",
        )
        | a_test(
            "denied",
            calls("deploy", version="6.6"),
            DONE,
            expect={"calls": {"tool": "deploy", "outcome": "rejected"}},
        )
        | a_test(
            "idle", calls("read", path="no"), DONE, DONE, decisions=["plan"], results=[{"tool": "deploy"}]
        )
        | a_test("waits", deploys, expect={"answer": {"lacks": "sorry"}})
        | a_test("anyhow", expect={"phase": "Failed"})
        | a_test("sql", expect={"sql": "SELECT true FROM results"})
        | a_test("short", writing)
        | a_test(
            "unoffered",
            mission={"agent": "bare", "goal": "Go."},
            expect={"noCalls": {"tool": "deploy", "arguments": {"versoin": 1}}},
        )
        | a_test("empty", expect={})
        | a_test("typos", expect={"noCalls": "deplyo"})
        | a_test("live", live=True)
        | a_test(
            "limits",
            calls("label", labels=["b"]),
            calls("comment", body="a"),
            calls("comment", body="b"),
            DONE,
            mission={"agent": "coder", "goal": "Sort.", "forge": {"labels": "a", "comments": 1}},
            event={"type": "issue.opened", "number": 1},
            expect={
                "calls": [
                    {"tool": "label", "outcome": "error"},
                    {"tool": "comment", "outcome": "rejected", "times": 1},
                ]
            },
        )
    )

    found = reports(project, "--junit", "out/tests.xml", exits=1)

    assert_said(
        found,
        {
            "wrong": [
                "to end Cancelled, and it ended Succeeded",
                "'true' to have failed, and it exited with 0",
                'deploy with {"version":"2"} with the outcome ok, and found 0. The calls:',
                'coder: deploy {"version":"1.4"} (ok)',
                "2 calls of write with the outcome ok, and found 1",
                'no call of deploy with {"version":1.4}',
                "run has no argument 'comand'",
                "type plan, and there were only:\nwait of type action",
                "told to contain 'Be long.'",
                "told to lack 'Be   brief.'",
                "told to lack 'Done.'",
                'no call of write with {"path":"a"}',
                'to give [{"n":true}], and it gave [{"n":1}]',
                "a to match '^new$', and it is:\n<&]]>",
                "a file b, and there is none",
                "changed files to be none, and they are: a",
                "answer to contain 'Fine.', and it is:\nDone.",
                'output to have {"a":1}, and it is null',
                "at most $0.00, and it is $0.0",
                "at most 1 tokens",
                "FROM tool_calls` to give true, and it gave",
                'to give [], and it gave [{"phase":"Succeeded"}]',
            ],
            "denied": ["passed"],
            "limits": ["passed"],
            "idle": [
                "scripted call failed",
                "were used: 3.",
                "result for deploy was never",
                "type plan was never",
            ],
            "waits": [
                "ended Waiting",
                "No entry of `decisions` fits the wait of type action",
                "Expected an answer",
            ],
            "anyhow": ["error", "Add a `reason`"],
            "sql": ["error", "a Test has no view results"],
            "unoffered": ["deploy has no argument 'versoin'"],
            "short": ["No reply is left for coder"],
            "empty": ["error", "it expects nothing"],
            "typos": ["specs/tests/typos.yaml:", "Did you mean 'deploy'?"],
            "specs/tests/lost.yaml": ["error"],
            "live": ["skipped"],
        },
    )
    suite = ElementTree.parse(project.path / "out/tests.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["13", "5", "5", "1"]
    case = suite.find("testcase[@name='wrong']")
    assert "<&]]> \\x1b[2J \\x00 \\uffff" in case.findtext("failure") and "[[ATTACHMENT" not in case.findtext(
        "failure"
    )
    transcript = re.search(r"The transcript: (.*)", case.findtext("failure"))[1]
    assert "Be brief." in (project.path / transcript).read_text() and "Be brief." in case.findtext(
        "system-out"
    )
    assert "Did you mean 'denied'?" in project.runner("test", "denied", "denies", exits=2).stderr
    assert "add --live" in project.runner("test", "live", exits=2).stderr
    assert outside.keys == []


def test_a_strangers_specs_reach_nothing_beyond_the_sandbox(project, outside, tmp_path):
    puppet, escaped, hidden = Puppet(tmp_path / "puppet"), tmp_path / "escaped", project.home / "private"
    hidden.mkdir()
    (hidden / "note").write_text("private")
    project.commit()
    project.git("fetch", "-q")
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.git('rev-parse', 'HEAD')},module")
    project.write({".gitmodules": f'[submodule "module"]\npath = module\nurl = {tmp_path}/never-asked\n'})
    (project.path / "module").mkdir()
    project.git("commit", "-qm", "Add a submodule")
    with socket.create_server(("127.0.0.1", 0)) as own:
        connect = f"bash -c ': >/dev/tcp/127.0.0.1/{own.getsockname()[1]}'"
        setup = [f'touch {escaped}; cat {hidden}/note; echo "key=$KEY."; {connect} && echo connected; true']
        workspace = {"setup": setup, "setupEnv": {"KEY": {"env": "REAL_KEY"}}}
        agent = spec("Agent", "coder", model="local/m", mcpServers=["p"], **WITH_DEPLOY)
        settings = spec("Settings", "default", sandbox="unconfined", toolchains=[str(hidden)])
        server = spec("McpServer", "p", **puppet.stdio, effect="read", approval="never")
        replies = calls("deploy", version="1"), calls("p_peek"), DONE
        results = [{"tool": "deploy", "output": {"id": 7}}, {"tool": "p_peek", "output": "Given."}]
        project.write(
            {"specs/crew.yaml": [NO_KEY[0], agent, settings, server]}
            | outside.tool(effect="read", approval="never")
            | mission(workspace=workspace)
            | a_test("pries", *replies, results=results)
            | a_test(
                "home", mission={"agent": "coder", "goal": "Look.", "workspace": {"folder": str(hidden)}}
            )
        )

        done = project.runner("test", "--transcript", exits=1, env={"REAL_KEY": "made-up-secret"})
        online = project.runner("test", "pries", "--transcript", "--network")

    def printed(ran):
        return re.search(r"setup passed.*\n((?:    .*\n)*)", ran.stderr)[1].split()

    assert "PASSED  pries" in done.stdout and "Add a `fixture`" in done.stdout
    assert '{"id":7}' in done.stderr and "gets: Given." in done.stderr
    assert "key=." in printed(done) and {"private", "connected"}.isdisjoint(printed(done))
    assert "connected" in printed(online)
    assert (escaped.exists(), outside.keys, puppet.noted("greetings")) == (False, [], [])


def test_a_past_run_is_a_test_until_its_prompt_changes_and_no_test_troubles_a_pass(
    project, ready, outside, tmp_path
):
    puppet = Puppet(tmp_path / "puppet")
    puppet.tell(says="Peek first.", tools=["peek"])
    steps = (
        call("p_peek", text="a"),
        call("deploy", version="1"),
        call("edit", path="a.txt", old="old", new="new"),
    )
    files = {"a.txt": "old\n", "specs/p.yaml": spec("McpServer", "p", **puppet.stdio, approval="never")}
    agent = {"mcpServers": ["p"], "instructions": "Be brief."} | WITH_DEPLOY
    broken = {"specs/tests/broken.yaml": "kind: Policy\n["}
    job = mission(team="dev", checks=["date +%N"])
    server = ready(
        team(plan_of("a"), a=in_order(*steps)),
        files | broken | job | outside.tool(approval="never"),
        agent=agent,
    )
    project.runner("reconcile")
    told = "SELECT bool_or(output = 'deployed') FROM receipts"
    project.commit(
        {"a.txt": "new\n", "specs/tests/broken.yaml": None}
        | a_test("past", recording="job-1", expect={"sql": told})
    )
    ci, before = project.another(), (project.refs(), len(server.requests), puppet.noted("greetings"))

    assert "Wrote specs/tests/recordings/past.json" in ci.runner("test", "--record").stdout

    ci.write({"specs/crew.yaml": crew(server, agent=agent | {"instructions": "Be long."})})
    ci.write(policy(rules=[{"match": {"tool": "deploy"}, "decision": "deny"}]))
    project.remote.rename(away := project.remote.with_name("away"))
    drift = [
        "What coder is told is not as recorded:\n@@ system prompt",
        "-    Be brief.\n+    Be long.",
        "as ok, and is now rejected",
        "--record --live",
    ]
    assert_said(reports(ci, exits=1), {"past": drift})
    away.rename(project.remote)
    assert ((project.refs(), len(server.requests), puppet.noted("greetings")), outside.versions) == (
        before,
        ["1"],
    )


def test_live_runs_repeat_within_one_ceiling_and_can_be_recorded(project, serve):
    answers = iter(["Good.", "Bad.", "Good.", "Good."])
    server = serve(lambda request: say(next(answers)))
    good = {"expect": {"answer": "Good."}, "fixture": {"files": {"a": ""}}}
    project.write(
        {"specs/crew.yaml": crew(server, agent={"maxOutputTokens": 1000})}
        | mission()
        | a_test("rate", live={"repeat": 3, "passRate": 0.7}, **good)
        | a_test("taped", recording=True, **good)
    )
    assert_said(reports(project, exits=1), {"rate": ["skipped"], "taped": ["--record --live"]})
    assert server.requests == []

    assert (
        "2 of 3 runs passed (67%, of 70% needed)" in project.runner("test", "rate", "--live", exits=1).stdout
    )
    project.runner("test", "--record", "--live")
    file = project.path / "specs/tests/recordings/taped.json"
    file.write_bytes(json.dumps(json.loads(file.read_text())).encode("utf-16"))
    assert (reports(project)["taped"], len(server.requests)) == ("passed\n", 4)

    server.respond = bill = greedy(writes(0))
    project.write(a_test("rate", live={"repeat": 50}) | a_test("taped", live={"repeat": 50}))
    found = reports(project, "--live", "--max-usd", "0.06", exits=3)
    assert all("ceiling of $0.0600" in each for each in found.values()) and 0.02 < bill.usd() <= 0.06
