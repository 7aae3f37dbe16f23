"""What every request passes, and how a server reports on itself."""

import http.client
import json
import re
import subprocess

import pytest

from tests.support.needs import need
from tests.support.serving import gateway_specs, secret_of, token

PUBLIC_URL = "https://runner.example.com"
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def gateway(start_gateway):
    tokens = [*map(token, ("ana", "reader", "writer")), token("root", ["admin"])]
    tokens.append(token("scraper", ["operations"], missions=[]))
    return start_gateway(files=gateway_specs(*tokens, urls=[f"{PUBLIC_URL.upper()}:443/"], limits={}))


def fault(reply):
    assert reply.json()["error"].keys() == {"code", "message", "suggestion"}
    return reply.status_code, reply.json()["error"]["code"]


def test_only_a_token_in_its_header_is_let_in(gateway):
    nobody, secret = gateway.as_(None), secret_of("ana")
    for path in ("/v1/identity", "/v1", "/v1/unknown", "/mcp", "/a2a", "/metrics", "/"):
        for reply in (nobody.get(path, params={"access_token": secret}), nobody.post(path, json={})):
            assert fault(reply) == (401, "unauthenticated")
            assert reply.headers["www-authenticate"] == "Bearer"
    assert [nobody.get(path).json() for path in ("/health", "/ready")] == [{"status": "ok"}] * 2
    browsing = {"Accept": "text/html"}
    assert nobody.get("/runs?a=b", headers=browsing).headers["location"] == "/signin?next=%2Fruns%3Fa%3Db"
    assert nobody.get("/v1/runs", headers=browsing).status_code == 401

    wrong = [gateway.as_("nobody").get("/v1/identity").status_code for _ in range(11)]
    assert wrong == [401] * 10 + [429]
    assert gateway.as_("ana").get("/v1/identity").json()["principal"] == "ana"
    assert fault(gateway.as_("ana").get(f"/v1/{secret}")) == (404, "not_found")
    assert fault(gateway.as_("ana").put("/v1/identity")) == (405, "method_not_allowed")
    assert gateway.log == ""


def test_other_names_and_other_sites_are_refused(gateway):
    def status(path="/v1/identity", **headers):
        return gateway.as_("root").get(path, headers=headers).status_code

    for host in ("localhost:1", "[::1]:8420", "127.0.0.1", "Runner.example.com", "runner.example.com:443"):
        assert status(Host=host) == 200
    for host in (
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example",
        "runner.example.com:1",
    ):
        assert status(Host=host) == status("/signin", Host=host, Origin=f"http://{host}") == 421
    assert status("/ready", Host="10.0.0.7") == status("/metrics", Host="10.0.0.7") == 200
    assert status(Origin=gateway.url) == status(Origin=PUBLIC_URL) == 200
    for origin in ("null", "", "https://other.example", "http://127.0.0.1:1", "http://runner.example.com"):
        assert status(Origin=origin) == 403

    browser, job = gateway.signed_in("ana"), {"mission": "job"}
    assert fault(browser.post("/v1/runs", json=job, headers={"Origin": "http://127.0.0.1:1"})) == (
        403,
        "forbidden",
    )
    assert browser.post("/v1/runs", json=job).status_code == 202
    del browser.headers["Origin"]
    assert fault(browser.post("/v1/runs", json=job)) == (403, "forbidden")
    assert len(browser.get("/v1/runs").json()["items"]) == 1

    for reply in (browser.get("/v1/identity"), gateway.as_(None).get("/v1/identity"), browser.get("/signin")):
        assert (reply.headers["x-content-type-options"], reply.headers["cache-control"]) == (
            "nosniff",
            "no-store",
        )
        [policy] = reply.headers.get_list("content-security-policy")
        assert "frame-ancestors 'none'" in policy
        assert ("sandbox" in policy) == (reply.url.path != "/signin")


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ('{"a": 1, "\\u0061": 2}', "duplicate key"),
        ('{"a": "\\ud800"}', "not plain JSON"),
        ('{"\\udc00": 1}', "not plain JSON"),
        ('{"a": "\\\\\\u0000"}', "NUL"),
        ('{"a": NaN}', "not plain JSON"),
        ('{"a": 1e999}', "64 bits"),
        ('{"a": 9223372036854775808}', "64 bits"),
        ("[" * 64 + "1" + "]" * 64, "nested"),
        ("[" * 50_000 + "]" * 50_000, "not plain JSON"),
    ],
    ids=range(9),
)
def test_doubtful_json_reaches_no_front(gateway, inputs, words):
    body = f'{{"mission": "job", "inputs": {inputs}}}'
    for path, headers in (("/v1/runs", JSON), ("/a2a", {"Content-Type": "text/plain"})):
        reply = gateway.as_("ana").post(path, content=body, headers=headers)
        assert fault(reply) == (422, "invalid_request")
        assert words in reply.json()["error"]["message"]


def test_bodies_have_limits_however_they_are_sent(gateway):
    ana, fitting = gateway.as_("ana"), json.dumps({"mission": "none", "inputs": {"a": "\\u0000 😀"}}).encode()
    fitting = fitting.ljust(5 * 10**6)
    for wrap in (bytes, lambda body: iter([body[:9], body[9:]])):
        assert fault(ana.post("/v1/runs", content=wrap(fitting), headers=JSON)) == (403, "forbidden")
        assert fault(ana.post("/v1/runs", content=wrap(fitting + b" "), headers=JSON)) == (413, "too_large")
    binary = {"Content-Type": "application/octet-stream"}
    assert fault(ana.post("/v1/runs", content=fitting + b" ", headers=binary)) == (
        415,
        "unsupported_media_type",
    )
    assert fault(ana.post("/v1/runs", content=iter([bytes(10**6)] * 101), headers=binary)) == (
        413,
        "too_large",
    )
    assert fault(gateway.as_(None).post("/signin", content=bytes(10_001))) == (413, "too_large")
    assert fault(ana.get("/v1/runs?cursor=%00")) == fault(ana.get("/v1/x%00")) == (422, "invalid_request")
    assert ana.get("/v1/runs?limit=1&phase=Failed").json()["items"] == []
    assert "It takes none" in ana.post("/v1/runs/job-1/cancel?dry_run=1").text
    assert fault(ana.get("/v1/approvals?rum=job-1")) == (422, "invalid_request")
    twice = [("Content-Type", "application/json"), ("Content-Type", "text/plain")]
    assert "twice" in ana.post("/v1/runs", content=b"{}", headers=twice).text

    # It is refused before any of it is sent.
    connection = connect(gateway)
    connection.request("POST", "/v1/runs", headers=bearer("ana") | binary | {"Content-Length": "100000001"})
    assert connection.getresponse().status == 413
    connection.close()


def connect(gateway):
    return http.client.HTTPConnection(gateway.url.removeprefix("http://"), timeout=120)


def bearer(name):
    return {"Authorization": f"Bearer {secret_of(name)}"}


def test_each_caller_has_600_requests_a_minute(gateway):
    connection, statuses = connect(gateway), []
    for _ in range(601):
        connection.request("GET", "/v1/identity", headers=bearer("reader"))
        (reply := connection.getresponse()).read()
        statuses.append(reply.status)
    connection.close()
    assert statuses == [200] * 600 + [429]
    assert 1 <= int(reply.headers["retry-after"]) <= 60
    assert gateway.as_("ana").get("/v1/identity").status_code == 200


def test_the_document_names_its_scheme_and_its_errors(gateway):
    document = gateway.as_(None).get("/openapi.json").json()
    assert document["openapi"].startswith("3.1")
    assert document["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    assert set(re.findall(r"#/components/schemas/([^']+)", str(document))) <= set(
        document["components"]["schemas"]
    )
    for path, operations in document["paths"].items():
        for each in operations.values():
            assert path.startswith("/v1/") == bool(each.get("security")), path
            assert each["responses"]["4XX"]["content"]["application/json"]["schema"]["$ref"].endswith(
                "/Failure"
            )


def test_metrics_and_operations_tell_how_it_stands(gateway):
    need("promtool")
    ana, root = gateway.as_("ana"), gateway.as_("root")
    ana.post("/v1/runs", json={"mission": "job"})
    count = len(ana.get("/v1/runs").json()["items"])
    assert fault(ana.get("/metrics")) == fault(ana.get("/v1/operations")) == (403, "forbidden")
    assert fault(ana.post("/v1/reconcile")) == (403, "forbidden")
    assert fault(root.post("/v1/reconcile")) == (409, "conflict")

    text = gateway.as_("scraper").get("/metrics").text
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert f'runner_runs{{phase="Pending"}} {count}.0\n' in text
    assert f'runner_http_requests_total{{route="submit",status="202"}} {count}.0\n' in text
    now = root.get("/v1/operations").json()
    assert (now["reconciler"], now["read_only"], now["runs"]["Pending"]) == ("off", False, count)
    assert now["revision"]["desired"] == gateway.project.git("rev-parse", "HEAD")
    assert now["revision"]["applied"] is None
    assert "Mission/job" in now["revision"]["unapplied"]
