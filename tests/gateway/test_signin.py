"""A browser's ways in and out, on two servers that share only the remote and the key."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiosmtpd.smtp import AuthResult

from runner.channels.services.mail import smtp as mailing
from runner.core.errors import RunnerError
from runner.spec.kinds.mail import Smtp
from tests.support.clocks import Clock
from tests.support.git_servers import self_signed
from tests.support.mail import smtp_server
from tests.support.project import until
from tests.support.serving import Gateway, gateway_specs, secret_of, token

ANA = "ana@example.com"


@pytest.fixture(scope="module")
def mailbox():
    with smtp_server() as box:
        yield box


def specs(mailbox, *tokens, **more):
    smtp = {"host": "127.0.0.1", "port": mailbox.port, "security": "none", "sender": "runner@example.com"}
    more = {"addresses": {ANA.title(): "ana"}, "urls": ["https://runner.example.com"]} | more
    return gateway_specs(*tokens, settings={"smtp": smtp}, **more)


@pytest.fixture(scope="module")
def gateway(start_gateway, mailbox):
    return start_gateway(files=specs(mailbox))


@pytest.fixture(scope="module")
def replica(gateway):
    clock = Clock(machine := gateway.project.another())
    with Gateway(machine) as server:
        server.clock = clock
        yield server


def who(browser):
    reply = browser.get("/v1/identity")
    return reply.json()["principal"] if reply.status_code == 200 else reply.status_code


def mailed_code(gateway, mailbox):
    assert gateway.browser().post("/signin", data={"address": ANA}).status_code == 200
    return code_in(mailbox)


def code_in(mailbox):
    recipients, letter = mailbox.next()
    assert (recipients, letter["From"]) == ([ANA], "runner@example.com")
    return re.search(r"\d{4}( \d{4}){3}", letter.get_content())[0]


def tried(server, code):
    return server.browser().post("/signin", data={"address": ANA, "code": code}).status_code


def test_the_printed_link_works_once_and_not_for_long(gateway, replica):
    page, secret = gateway.link.split("#")
    browser = gateway.browser()
    assert "/signin/script.js" in browser.get(page).text
    assert "location.hash" in browser.get("/signin/script.js").text
    assert browser.post("/signin", data={"link": "é"}).status_code == 401
    assert browser.post("/signin", data={"link": secret}).status_code == 303
    assert "admin" in browser.get("/v1/identity").json()["scopes"]
    assert browser.post("/v1/runs", json={"mission": "job"}).status_code == 202
    assert gateway.browser().post("/signin", data={"link": secret}).status_code == 401
    assert secret not in gateway.log

    replica.clock.advance(minutes=16)
    assert replica.browser().post("/signin", data={"link": replica.link.split("#")[1]}).status_code == 401
    replica.clock.advance(minutes=-16)


def test_a_session_holds_on_any_server_until_it_is_signed_out_or_old(gateway, replica):
    def sign_in(next, **headers):
        return gateway.browser().post(
            "/signin", data={"token": secret_of("ana"), "next": next}, headers=headers
        )

    places = (
        "/runs?a=b",
        "//other.example",
        "/\\other.example",
        "https://other.example",
        "/\t/other.example",
    )
    assert [sign_in(place).headers["location"] for place in places] == ["/runs?a=b", "/", "/", "/", "/"]
    assert "<b>" not in gateway.browser().get("/signin", params={"next": '/"><b>'}).text
    cookie = sign_in("/", Origin="https://runner.example.com").headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(cookie.split("; "))
    assert secret_of("ana") not in cookie

    browser, other = gateway.signed_in("ana"), gateway.signed_in("bo")
    copy = replica.browser(dict(browser.cookies))
    assert who(browser) == who(copy) == "ana"
    mixed = (
        other.cookies["runner_session"].split(".")[0] + "." + browser.cookies["runner_session"].split(".")[1]
    )
    assert who(gateway.browser({"runner_session": mixed})) == 401

    kept = gateway.browser(dict(browser.cookies))
    assert browser.post("/signout").status_code == 303
    assert (dict(browser.cookies), who(kept)) == ({}, 401)
    until(lambda: who(copy) == 401)

    other = replica.browser(dict(other.cookies))
    assert who(other) == "bo"
    replica.clock.advance(hours=12)
    assert who(other) == 401
    replica.clock.advance(hours=-12)


def test_a_code_works_once_between_all_servers_and_no_stranger_spoils_it(gateway, replica, mailbox):
    asked = [gateway.browser().post("/signin", data={"address": each}) for each in ("eve@example.com", ANA)]
    assert asked[0].text.replace("eve@", "ana@") == asked[1].text
    code, refs = code_in(mailbox), gateway.project.refs()

    replica.browser().post("/signin", data={"address": ANA})
    until(lambda: "which still works" in replica.log)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(tried, [gateway, replica] * 4, ["0"] * 8)) == [401] * 8
        assert gateway.project.refs() == refs
        assert sorted(pool.map(tried, [gateway, replica], [code] * 2)) == [303, 401]
    kept = gateway.log + replica.log + gateway.project.on_remote("log", "-p", "runner/state")
    assert code.replace(" ", "") not in kept.replace(" ", "")
    gateway.project.runner("verify")


def test_sessions_end_with_their_token_or_address_and_failures_are_limited(gateway, replica, mailbox):
    code, mailed, pasted = mailed_code(gateway, mailbox), gateway.browser(), gateway.signed_in("ana")
    replica.clock.advance(minutes=11)
    assert tried(replica, code) == 401
    mailed.post("/signin", data={"address": ANA.upper(), "code": code})
    expiring, removed = gateway.signed_in("bo"), gateway.signed_in("root")
    assert list(map(who, (mailed, pasted, expiring, removed))) == ["ana", "ana", "bo", "root"]

    tokens = token("ana"), token("bo", expires="2020-01-01")
    gateway.project.commit(specs(mailbox, *tokens, addresses={}, limits={"requests": 10**6}))
    until(lambda: who(removed) == 401)
    assert list(map(who, (mailed, pasted, expiring))) == [401, "ana", 401]

    replies = [pasted.post("/signin", data={"token": "wrong"}) for _ in range(21)]
    assert (replies[-1].status_code, "retry-after" in replies[-1].headers) == (429, True)
    assert pasted.post("/signin", data={"token": secret_of("ana")}).status_code == 429


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Requiring AUTH")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_goes_only_to_a_server_that_proves_its_name(tmp_path, monkeypatch, security):
    tls, certificate = self_signed(tmp_path)
    options = {"ssl": tls, "auth_require_tls": False} if security == "tls" else {"tls_context": tls}

    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"me", b"a-password"), handled=False)

    monkeypatch.setenv("SMTP_PASSWORD", "a-password")
    with smtp_server(authenticator=check, auth_required=True, **options) as box:
        login = {"username": "me", "password": {"env": "SMTP_PASSWORD"}}
        smtp = Smtp(host="127.0.0.1", port=box.port, security=security, sender="runner@example.com", **login)
        with pytest.raises(RunnerError, match="certificate"):
            mailing.send(smtp, ANA, "First", "")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        mailing.send(smtp, ANA, "Grüße", "Hello.")
        assert box.next()[1]["Subject"] == "Grüße"
