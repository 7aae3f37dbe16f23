"""A call to an MCP server happens at most once, and a server that fails takes only its own tools along."""

import signal

import pytest

from tests.e2e.test_mcp import FREE, finished, servers
from tests.support.clocks import Clock
from tests.support.deploying import QUICK, only_request, policy
from tests.support.mcp_http import PuppetServer
from tests.support.mcp_puppet import USUAL, Puppet
from tests.support.model_server import call
from tests.support.models import Gate, in_order, plan_of, team
from tests.support.project import crew, mission, until

USES_IT = {"mcpServers": ["it"]}
UNASKED = {"approval": "never"}


@pytest.fixture
def puppet(tmp_path):
    return Puppet(tmp_path / "puppet")


def notices(project):
    return [event["data"]["text"] for event in project.events("job-1", "noticed")]


def outcomes(project):
    return [event["data"]["outcome"] for event in project.events("job-1", "effect_settled")]


def test_errors_reach_the_agent_and_a_dead_server_takes_away_only_its_own_tools(
    project, ready, puppet, tmp_path
):
    dead = Puppet(tmp_path / "dead")
    dead.tell(dead=True)
    puppet.tell(tools=[*USUAL, "flood"])
    (key := project.home / "key").write_text("hunter2")
    keyed = UNASKED | {"env": {"KEY": {"file": str(key)}}}
    terms = {"tools": {"die": {"effect": "idempotent"}, "flood": FREE}}
    files = servers(it=puppet.stdio | keyed | terms, dead=dead.stdio | keyed) | mission() | mission("other")
    floods = (call("it_flood", text=str(size)) for size in (200_000, 21_000_000))
    steps = in_order(call("it_fail"), call("it_refuse"), call("it_die"), call("it_send"), *floods)
    model = lambda request: (steps if "Do job" in request.prompts[0] else in_order())(request)  # noqa: E731
    server = ready(model, files, agent={"mcpServers": ["dead", "it"]})

    assert "MCP server dead: Its tools are not available" in project.runner("reconcile").stderr

    last = max(server.requests, key=lambda request: request.step)
    failed, refused, died, sent, long, flood = last.results
    assert ("It failed: fail got" in failed, "Out of stock" in refused, sent) == (True, True, "send got {}")
    assert ("Crashed with [redacted by runner]" in died, "safe to make the same call" in died) == (True, True)
    assert (len(long) < 25_000, "over 20,000,000 bytes" in flood) == (True, True)
    assert outcomes(project) == ["failed", "failed", "unknown", "done"]
    assert puppet.calls[:5] == ["fail", "refuse", "die", "send", "flood"]
    assert len(puppet.noted("calls")[2]["_meta"]["runner/idempotencyKey"]) == 32
    assert ("dead is not available" in last.system, "dead_send" in last.tools) == (True, False)
    [equipped] = project.events("job-1", "equipped")
    assert equipped["data"]["servers"] == {
        "dead": "It ended with exit code 1. No database at [redacted by runner]",
        "it": "ok",
    }
    assert puppet.alive == []


def test_a_call_that_overruns_is_killed_and_stays_with_a_person_while_the_server_is_dead(
    project, ready, puppet
):
    files = servers(it=puppet.stdio | UNASKED | {"timeout": "1s"}) | mission()
    server = ready(in_order(call("it_hang")), files, agent=USES_IT)
    assert "EffectUnknown" in project.runner("reconcile").stdout
    assert (len(puppet.noted("pids")), puppet.alive) == (2, [])

    puppet.tell(dead=True)
    project.runner("approve", only_request(project)["id"], "--output", '"It went out."')
    project.another().runner("reconcile")

    assert (puppet.calls, project.status("job")[0]) == (["hang"], "Succeeded")
    assert "a person confirmed that it took effect" in server.requests[-1].results[-1]
    project.runner("verify")


def test_the_deadline_holds_while_the_runner_is_paused(project, ready, puppet):
    ready(
        in_order(call("it_hang")),
        servers(it=puppet.stdio | UNASKED | {"timeout": "2s"}) | mission(),
        agent=USES_IT,
    )
    with project.start("reconcile") as process:
        until(lambda: len(puppet.noted("pids")) == 2)
        process.send_signal(signal.SIGSTOP)
        try:
            until(lambda: not puppet.alive, 20)
        finally:
            process.send_signal(signal.SIGCONT)
        assert "EffectUnknown" in process.communicate()[0]


def test_no_server_outlives_a_killed_runner_and_its_call_is_not_sent_again(project, ready, puppet):
    files = servers(it=puppet.stdio | UNASKED | {"timeout": "3s"}) | mission() | QUICK
    server = ready(in_order(call("it_hang", text="x")), files, agent=USES_IT)
    with project.start("reconcile") as process:
        until(lambda: len(puppet.noted("pids")) == 2)
        process.kill()
    until(lambda: not puppet.alive, 10)

    puppet.tell(
        tools=[{"name": "hang", "inputSchema": {"type": "object", "properties": {"text": {"type": "null"}}}}]
    )
    until(lambda: "EffectUnknown" in project.runner("reconcile").stdout)

    assert (puppet.calls, len(server.requests)) == (["hang"], 1)


def test_an_approval_waits_for_a_dead_server_and_is_not_spent_on_another_tool(project, ready, puppet):
    model = in_order(call("it_send", text="a"), call("it_a__b"))
    puppet.tell(tools=["send", "a.b"])
    server = ready(model, servers(it=puppet.stdio) | mission(), agent=USES_IT)
    project.runner("reconcile")
    project.runner("approve", only_request(project)["id"])

    puppet.tell(dead=True)
    project.runner("reconcile", exits=3)
    assert project.status("job")[:2] == ("Waiting", "ToolNotStarted")
    puppet.tell(tools=["send", "a.b"])
    project.runner("reconcile")
    assert puppet.calls == ["send"]

    project.runner("approve", only_request(project)["id"])
    puppet.tell(tools=["a__b"])
    project.runner("reconcile")

    assert (puppet.calls, "no longer has this tool" in server.requests[-1].results[-1]) == (["send"], True)
    assert "no longer has the tool a.b" in notices(project)[-1]


def test_todays_specs_tighten_at_once_and_never_loosen(project, serve, puppet):
    def specs(terms, **member):
        members = [{"agent": "coder", "role": "implementer"} | member]
        off = puppet.stdio | {"enabled": False}
        return {"specs/crew.yaml": crew(server, members=members)} | servers(it=puppet.stdio | terms, off=off)

    work = in_order(call("it_peek"), call("it_look") + call("it_send"), call("it_peek", text="again"))
    server = serve(team(plan_of("a"), a=(gate := Gate(work, 1))))
    pinned = FREE | {"tools": {"peek": FREE}}
    project.commit(specs(pinned, mcpServers=["it", "off"]) | mission(team="dev"))
    project.init()
    with project.start("reconcile") as process:
        gate.reached()
        project.commit(specs({"allow": ["peek", "send"], "tools": {"peek": FREE}}, **USES_IT))
        gate.open()
        process.communicate()
    assert ("it_peek" in server.requests[0].tools, puppet.calls) == (False, ["peek"])
    assert "these MCP servers: it." in server.requests[0].prompts[0]

    project.runner("approve", only_request(project)["id"])
    project.commit(specs(pinned))
    project.runner("reconcile")

    *_, narrowed, withdrawn, gone = server.requests[-1].results
    assert ("taken away" in narrowed, "taken away" in withdrawn, "no tool" in gone) == (True, True, True)
    assert (puppet.calls, len(puppet.noted("greetings"))) == (["peek"], 1)


def test_a_read_that_todays_specs_make_external_leaves_a_receipt(project, ready, puppet):
    ready(in_order(call("it_send")), servers(it=puppet.stdio | {"effect": "read"}) | mission(), agent=USES_IT)
    project.runner("reconcile")
    project.runner("approve", only_request(project)["id"])
    project.git("pull", "-q", "origin", "main")
    project.write(servers(it=puppet.stdio))
    assert 'McpServer it: effect was "read", and is "external"' in project.runner("plan").stdout
    project.commit()
    project.runner("reconcile")
    assert (puppet.calls, outcomes(project)) == (["send"], ["done"])
    project.runner("verify")


@pytest.mark.parametrize("approval", ["never", "required"])
def test_a_call_in_doubt_that_is_no_longer_idempotent_is_not_repeated_unasked(
    project, ready, puppet, approval
):
    terms = puppet.stdio | {"approval": approval, "timeout": "3s"}
    files = servers(it=terms | {"effect": "idempotent"}) | mission() | QUICK
    server = ready(in_order(call("it_hang")), files, agent=USES_IT)
    if approval == "required":
        project.runner("reconcile")
        project.runner("approve", only_request(project)["id"])
        project.git("pull", "-q", "origin", "main")
    with project.start("reconcile") as process:
        until(lambda: puppet.calls)
        process.kill()
    project.commit(servers(it=terms))
    Clock(project).advance(minutes=5)
    project.runner("reconcile")

    assert puppet.calls == ["hang"]
    if approval == "required":
        assert "no longer safe to repeat" in server.requests[-1].results[-1]
    else:
        project.runner("approve", only_request(project)["id"])
        project.runner("reconcile")
        assert puppet.calls == ["hang", "hang"]
    project.runner("verify")


def test_todays_rules_hold_for_a_tool_that_today_has_another_prefix(project, ready, puppet):
    model = in_order(call("ask_user", question="Now?"), call("it_send"))
    server = ready(model, servers(it=puppet.stdio | UNASKED) | mission(), agent=USES_IT)
    project.runner("reconcile")
    denial = policy(rules=[{"match": {"tool": "mail_send"}, "decision": "deny"}])
    project.commit(servers(it=puppet.stdio | UNASKED | {"toolPrefix": "mail"}) | denial)
    project.runner("answer", only_request(project)["id"], "Yes.")
    project.runner("reconcile")
    assert (puppet.calls, "a policy forbids it" in server.requests[-1].results[-1]) == ([], True)


def test_a_rehearsal_reads_but_makes_no_other_call(project, ready, puppet):
    puppet.tell(tools=["peek", "send", *(f"tool{number}" for number in range(500))])
    files = servers(it=puppet.stdio | {"tools": {"peek": FREE}}) | mission()
    server = ready(in_order(call("it_peek"), call("it_send")), files, agent=USES_IT)
    assert "choose some with `allow`" in project.runner("try", "job").stderr
    assert len(server.requests[0].tools) <= 128
    assert (puppet.calls, "rehearsal" in server.requests[-1].results[-1]) == (["peek"], True)


def test_over_http_only_what_certainly_did_not_arrive_is_sent_again(project, ready, puppet):
    """The calls are idempotent, so that the run goes on after each unknown outcome."""
    lost = ["drop", 502, 303, "garble", "page", "flood"]
    sends = [call("it_send", text=str(number)) for number in range(len(lost) + 4)]
    with PuppetServer(puppet) as web:
        web.mishaps = ["drop", None, 404, 429, None, *lost, 400, "vanish"]
        terms = UNASKED | {"url": web.url, "effect": "idempotent", "tools": {"peek": FREE}}
        server = ready(in_order(call("it_peek"), *sends), servers(it=terms) | mission(), agent=USES_IT)
        project.runner("reconcile")

    assert puppet.calls == ["peek", "peek", *["send"] * (len(sends) - 1)]
    assert outcomes(project) == ["done", *["unknown"] * len(lost), "failed", "unknown"]
    assert (
        "Not run: the MCP server it is not available. It cannot be reached" in server.requests[-1].results[-1]
    )
    assert finished(project)[0]["origin"]["transport"] == "streamable_http"


def test_a_call_that_is_turned_away_is_not_made_and_no_credential_follows_a_redirect(project, ready, puppet):
    (key := project.home / "key").write_text("hunter2hunter2")
    with PuppetServer(puppet) as web, PuppetServer(puppet) as moved, PuppetServer(puppet) as elsewhere:
        web.mishaps, moved.moved_to = [401] * 3, elsewhere.url
        keyed = UNASKED | {"headers": {"X-Key": {"file": str(key)}}}
        files = servers(it=keyed | {"url": web.url}, moved=keyed | {"url": moved.url}) | mission()
        model = in_order(call("it_send"), call("it_send", text="cooling down"))
        server = ready(model, files, agent={"mcpServers": ["it", "moved"]})
        project.runner("reconcile")

    assert (puppet.calls, outcomes(project), elsewhere.seen) == ([], ["not_done"], [])
    assert ["HTTP 401. Check its `token`" in each for each in server.requests[-1].results] == [True, True]
    assert (moved.seen[0]["X-Key"], "not followed" in notices(project)[0]) == ("hunter2hunter2", True)
