"""Tokens, delegations and idempotency keys, on two replicas."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.model_server import call
from tests.support.models import in_order
from tests.support.project import mission, spec, until
from tests.support.serving import Gateway, gateway_specs, token
from tests.support.streaming import frames

TOKENS = [
    *(token(name) for name in ("ana", "bo", "cy", "leaked")),
    token("ana-too", principal="ana"),
    token("reader", ["read"]),
    token("old", expires="2020-01-01"),
    token("root", ["admin"]),
]


@pytest.fixture(scope="module")
def gateway(start_gateway):
    files = gateway_specs(*TOKENS) | mission(start="onDemand", signals=["go"])
    return start_gateway(in_order(call("ask_user", question="Which?")), files)


@pytest.fixture(scope="module")
def replica(gateway):
    with Gateway(gateway.project.another()) as other:
        yield other


def post(gateway, who, path, key=None, **body):
    return gateway.as_(who).post(f"/v1{path}", json=body, headers={"Idempotency-Key": key} if key else {})


def test_one_key_does_one_thing_once(gateway, replica):
    def at_once(path, key, *bodies):
        """Each body goes to both replicas, by two tokens of one principal."""
        places = [(gateway, "ana"), (replica, "ana-too")]
        calls = [(*place, path, key, body) for body in bodies for place in places]
        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda each: post(*each[:4], **each[4]), calls))

    submitted = at_once("/runs", "start", {"mission": "job"}, {"mission": "job"})
    assert {(each.status_code, each.text) for each in submitted} == {(202, submitted[0].text)}
    run = submitted[0].json()["run"]
    told = at_once(f"/runs/{run}/messages", "tell", {"text": "Left."}, {"text": "Right."})
    assert [each.status_code for each in told] in ([202, 202, 409, 409], [409, 409, 202, 202])
    first, text = (told[0], "Left.") if told[0].is_success else (told[2], "Right.")
    assert [each["data"]["text"] for each in gateway.project.events(run, "messaged")] == [text]

    with Gateway(gateway.project) as restarted:
        assert post(restarted, "ana", f"/runs/{run}/messages", "tell", text=text).text == first.text
        refused = post(restarted, "ana", f"/runs/{run}/cancel", "start").json()
        assert refused["error"]["code"] == "idempotency_conflict"
    # A signal that has come already writes nothing, and still uses up its key.
    sent = [post(gateway, "ana", f"/runs/{run}/signals/go", key, value=1) for key in ("go", "again")]
    assert [each.status_code for each in sent] == [202, 202]
    assert "idempotency_conflict" in post(replica, "ana", f"/runs/{run}/signals/go", "again", value=2).text
    # A key is one principal's, and a refused request does not use it up.
    assert post(gateway, "bo", "/runs", "start", mission="none").status_code == 403
    assert post(gateway, "bo", "/runs", "start", mission="job").json()["run"] != run
    assert post(gateway, "bo", "/runs", mission="job", inputs={"n": 2**70}).status_code == 422


def test_a_delegation_gives_one_right_to_one_run_for_a_while(gateway, replica):
    project = gateway.project
    run, other = (post(gateway, "ana", "/runs", mission="job").json()["run"] for _ in range(2))
    path = f"/runs/{run}/delegations"
    project.runner("reconcile")
    [asked] = until(lambda: gateway.as_("ana").get(f"/v1/approvals?run={run}").json()["items"])

    def sees(who, run=run, at=gateway):
        return at.as_(who).get(f"/v1/runs/{run}").is_success

    def decides(who):
        return post(gateway, who, f"/approvals/{asked['id']}/decision", decision="approved").status_code

    assert post(gateway, "ana", path, to="bo", hours=169).status_code == 422
    assert (sees("bo"), post(gateway, "bo", path, to="bo").status_code) == (False, 404)
    reading = post(gateway, "ana", path, to="bo", hours=168).json()
    assert (sees("bo"), sees("bo", other), sees("cy"), decides("bo")) == (True, False, False, 403)
    assert post(gateway, "bo", path, to="cy").status_code == 403
    assert post(gateway, "bo", f"/runs/{run}/cancel").status_code == 403
    post(gateway, "ana", path, to="reader", right="approve")
    assert (sees("reader"), decides("reader")) == (True, 403)
    assert [each["to"] for each in gateway.as_("ana").get(f"/v1{path}").json()["items"]] == ["bo", "reader"]
    assert gateway.as_("bo").get(f"/v1{path}").json()["items"] == [reading]

    assert until(lambda: sees("bo", at=replica))
    assert gateway.as_("bo").delete(f"/v1{path}/{reading['id']}").status_code == 403
    with frames(gateway.as_("bo"), f"/v1/runs/{run}/events/stream") as stream:
        assert next(stream).data["type"] == "run_started"
        assert gateway.as_("ana").delete(f"/v1{path}/{reading['id']}").is_success
        post(gateway, "ana", f"/runs/{run}/messages", text="Not for bo.")
        *told, last = stream
    assert (last.event, "Not for bo." in str(told)) == ("refused", False)
    assert not sees("bo") and until(lambda: not sees("bo", at=replica))
    post(gateway, "ana", path, to="bo", hours=1e-6)
    assert not sees("bo")

    # One ends with the token that gave it.
    post(gateway, "ana-too", path, to="cy", right="approve")
    assert decides("cy") == 202
    assert post(gateway, "root", "/tokens/ana-too/revoke").is_success
    assert not sees("cy")
    project.runner("verify")


def test_a_secret_is_shown_once_and_a_revocation_reaches_every_replica(gateway, replica):
    project = gateway.project

    def calls(at, secret):
        headers = {"Authorization": f"Bearer {secret}"}
        return httpx.get(f"{at.url}/v1/identity", headers=headers, trust_env=False, verify=False)

    wanted = {"name": "ci", "scopes": ["submit"], "missions": ["job"], "budget": {"usd": 2.5}}
    assert post(gateway, "ana", "/tokens", **wanted).status_code == 403
    assert "Did you mean" in post(gateway, "root", "/tokens", **wanted | {"missions": ["jobb"]}).text
    assert post(gateway, "root", "/tokens", **wanted, expires="0001-01-01T00:00+05:00").status_code == 422
    made = post(gateway, "root", "/tokens", "mint", **wanted).json()
    assert post(replica, "root", "/tokens", "mint", **wanted).json() == made | {"secret": None}
    assert post(gateway, "root", "/tokens", **wanted).status_code == 409
    assert calls(gateway, made["secret"]).json()["missions"] == ["job"]

    project.git("pull", "-q", "origin", "main")
    typed = project.runner("token", "create", "no", "--scope", "read,approve", "--expires", "2099-01-31")
    scaffolded = project.runner("new", "token", "plain").stdout.split()[-1]
    project.commit()
    assert until(lambda: calls(replica, typed.stdout.strip()).json().get("scopes")) == ["approve", "read"]
    assert calls(replica, scaffolded).json()["principal"] == "plain"
    objects = ["git", "-C", project.remote, "cat-file", "--batch-all-objects", "--batch"]
    stored = subprocess.check_output(objects, env=project.env).decode(errors="replace") + gateway.log
    assert not any(secret in stored for secret in (made["secret"], typed.stdout.strip(), scaffolded))

    assert gateway.as_("old").get("/v1/identity").status_code == 401
    assert replica.as_("leaked").get("/v1/identity").is_success
    assert post(gateway, "root", "/tokens/leaked/revoke", reason="It was in a log.").is_success
    assert post(replica, "leaked", "/runs", mission="job").status_code == 401
    assert until(lambda: replica.as_("leaked").get("/v1/identity").status_code == 401)
    listed = {each["name"]: each for each in project.json("token", "list")}
    assert [listed[name]["status"] for name in ("ci", "old", "leaked")] == ["active", "expired", "revoked"]
    assert (listed["no"]["expires"], listed["leaked"]["revoked_by"]) == ("2099-01-31T00:00:00.000Z", "root")
    assert gateway.as_("root").get("/v1/tokens").json()["items"] == list(listed.values())


def test_a_token_is_checked_against_the_other_specs_and_a_broken_one_lifts_no_ceiling(gateway):
    project = gateway.project
    run = post(gateway, "cy", "/runs", mission="job").json()["run"]
    unpriced = [spec("Agent", "free", model="local/free"), spec("Mission", "gratis", agent="free", goal="G")]
    unpriced[1]["spec"]["start"] = "onDemand"
    broken = [token("cy", budget={"usd": "1O"}) if each == token("cy") else each for each in TOKENS]
    others = [
        token("twin") | {"spec": token("bo")["spec"]},
        token("lost", teams=["devs"]),
        token("dollars", budget={"usd": 1}),
    ]
    project.commit(gateway_specs(*broken, *others) | {"specs/free.yaml": unpriced})

    done = project.runner("reconcile", exits=1)

    for complaint in ("has the same hash", "no team named 'devs'", "local/free has no known price"):
        assert complaint in done.stderr
    assert gateway.as_("root").get(f"/v1/runs/{run}").json()["phase"] == "Pending"
    assert f"{run}: Pending" in done.stdout
    assert until(lambda: gateway.as_("bo").get("/v1/identity").status_code == 401)
