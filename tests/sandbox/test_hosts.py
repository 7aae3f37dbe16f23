"""Every server here is the test's own, and no name is looked up for real."""

import asyncio
import base64
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from runner.core.errors import RunnerError
from runner.sandbox import gate, network
from runner.sandbox.command import SERVICE_ADDRESS, Outcome
from runner.sandbox.proxy import allowance, server, visit
from runner.sandbox.proxy.allowance import Allowance, Refused, Target, is_public
from runner.sandbox.proxy.upstream import upstream_for
from runner.sandbox.supervision import NeverStarted
from tests.support.needs import need

ADVICE = "`network` in the workspace lists what may be reached]"
CONNECT = f"import socket\ndef connect(): return socket.create_connection({tuple(server.ADDRESS)})\n"


class Site(SimpleHTTPRequestHandler):
    """Serves files, echoes uploads, and as a proxy tunnels every CONNECT to `server.tunnel_to`."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def log_request(self, *_):
        self.server.seen.append((self.requestline, dict(self.headers)))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))

    def do_PUT(self):
        self.send_error(503, explain=str(self.headers))

    def do_CONNECT(self):
        def copy(source, sink):
            while chunk := source.recv(65536):
                sink.sendall(chunk)

        self.send_response(200)
        self.end_headers()
        with socket.create_connection(("127.0.0.1", self.server.tunnel_to)) as far:
            threading.Thread(target=copy, args=(self.connection, far), daemon=True).start()
            copy(far, self.connection)
        self.close_connection = True


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """Every name leads to 127.0.0.1, and the machine's own network settings are gone."""
    asked = []

    def look_up(host, port, *_, **__):
        asked.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(network, "PIP_FILES", ())
    for name in list(os.environ):
        if name.upper() in {*network.VARIABLES, "PIP_CONFIG_FILE"}:
            monkeypatch.delenv(name)
    return asked


@pytest.fixture
def machine(make_machine):
    return make_machine("bubblewrap")


@pytest.fixture
def serve(machine, monkeypatch):
    need("curl", "openssl")
    folder, started = machine.file("site/page", "hello\n").parent, []

    def start(tls=False):
        started.append(site := ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=folder)))
        site.seen, site.folder, site.port = [], folder, site.server_port
        if tls:
            key, certificate = machine.home / "key.pem", machine.home / "certificate.pem"
            make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=site.test"
            names = ["-addext", "subjectAltName=DNS:site.test", "-keyout", key, "-out", certificate]
            subprocess.run([*make.split(), *names], check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            site.socket = context.wrap_socket(site.socket, server_side=True)
            for name in "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "NPM_CONFIG_CAFILE":
                monkeypatch.setenv(name, str(certificate))
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        return site

    yield start
    for site in started:
        site.shutdown()
        site.server_close()


def test_curl_git_pip_and_npm_reach_a_listed_host(machine, serve):
    need("npm")
    site = serve(tls=True)
    git = "git init -q r && cd r && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m cloned"
    subprocess.run(f"{git} && git update-server-info", shell=True, cwd=site.folder, check=True)
    (site.folder / "tiny").write_text(
        json.dumps({"name": "tiny", "versions": {"1.2.3": {"version": "1.2.3"}}})
    )
    with zipfile.ZipFile(site.folder / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    script = """set -e
    curl -sS $URL/page
    git clone -q $URL/r/.git && git -C r log --format=%s
    python3 -m pip -q download --no-index -f $URL/ tiny && ls *.whl
    npm view --no-update-notifier --fetch-retries 0 --registry $URL tiny@1.2.3 version
    """
    host = f"site.test:{site.port}"
    outcome = machine.run(script, hosts=[host], env={"URL": f"https://{host}"}, timeout=120)
    assert outcome == Outcome(0, "hello\ncloned\ntiny-1-py3-none-any.whl\n1.2.3\n")


def test_plain_http_reaches_what_is_listed_and_the_rest_is_named(machine, serve, lookups):
    listed, other = serve(), serve()
    lookups.clear()
    script = f"""
    head -c 3000000 /dev/urandom >big
    curl -sS --data-binary @big -H 'Host: other.test' http://Site.test.:{listed.port}/ | cmp - big
    curl -sS http://site.test:{listed.port}/page
    curl -sf http://site.test:{other.port}/page; echo $?
    curl -sp http://other.test:{listed.port}/page; echo $?
    curl -s --noproxy '*' http://127.0.0.1:{listed.port}/page; printf $?
    """
    outcome = machine.run(script, hosts=[f"site.test:{listed.port}"])
    refused = f"[refused: site.test:{other.port}, other.test:{listed.port}; {ADVICE}"
    assert outcome == Outcome(0, f"hello\n22\n56\n7\n{refused}")
    assert [headers["Host"] for _, headers in listed.seen] == [f"site.test:{listed.port}"] * 2
    assert (other.seen, set(lookups)) == ([], {"site.test"})


def test_a_listed_loopback_port_is_the_machines_and_the_others_are_the_commands(machine, serve):
    listed, other = serve(), serve()
    script = f"""
    echo own >page; python3 -m http.server -b 127.0.0.1 {other.port} >/dev/null 2>&1 &
    until curl -s localhost:{other.port}/page; do sleep 0.05; done
    curl -sS 127.0.0.1:{listed.port}/page
    """
    assert machine.run(script, hosts=[f"127.0.0.1:{listed.port}"]) == Outcome(0, "own\nhello\n")


def test_hosts_and_a_service_are_all_that_a_network_of_its_own_reaches(namespaced, serve):
    async def greet(connection):
        with connection:
            connection.sendall(b"served")

    listed, other = serve(), serve()
    code = f"""
def ask(address, words):
    with socket.create_connection(address) as line:
        line.sendall(words.encode())
        return line.recv(12).decode()
print(ask({SERVICE_ADDRESS}, ""), ask(("127.0.0.1", {listed.port}), "GET /page HTTP/1.0\\r\\n\\r\\n"))
print(ask({tuple(server.ADDRESS)}, "CONNECT 127.0.0.1:{other.port} HTTP/1.0\\r\\n\\r\\n"))
print(socket.socket().connect_ex(("127.0.0.1", {other.port})) != 0)
"""
    outcome = namespaced.python(CONNECT + code, hosts=[f"127.0.0.1:{listed.port}"], service=greet)
    assert outcome.output.startswith("served HTTP/1.1 200\nHTTP/1.1 403\nTrue\n[refused: 127.0.0.1:")
    assert not other.seen


def test_the_machines_proxy_is_used_and_its_login_stays_outside(machine, serve, monkeypatch):
    site, proxy = serve(tls=True), serve()
    proxy.tunnel_to = site.port
    for name in "http_proxy", "HTTPS_PROXY":
        monkeypatch.setenv(name, f"http://me:de%40coy@127.0.0.1:{proxy.port}")
    script = """
    env | grep coy; curl -sS https://site.test/page; curl -sS -d sent http://site.test/
    curl -sS -X PUT http://site.test/; curl -sS -X TRACE http://site.test/
    python3 -S -c "$TWO_AT_ONCE"
    """
    requests = b"".join(
        b"GET http://%b.test/ HTTP/1.1\r\nHost: a\r\n\r\n" % host for host in (b"site", b"other")
    )
    code = f"{CONNECT}s = connect(); s.sendall({requests}); s.makefile().read()"
    outcome = machine.run(script, hosts=["site.test"], env={"TWO_AT_ONCE": code})
    assert outcome == Outcome(0, "hello\nsentError\nNot a request for a proxy\n")
    asked = ["CONNECT site.test:443", *(f"{method} http://site.test/" for method in ("POST", "PUT", "GET"))]
    login = "Basic " + base64.b64encode(b"me:de@coy").decode()
    assert [(line, headers["Proxy-Authorization"]) for line, headers in proxy.seen] == [
        (f"{line} HTTP/1.1", login) for line in asked
    ]
    assert "Proxy-Authorization" not in site.seen[0][1]

    monkeypatch.setenv("HTTPS_PROXY", f"socks5://me:decoy@127.0.0.1:{proxy.port}")
    reason = "this machine's proxy setting is not an http:// or https:// address"
    outcome = machine.run("curl -s https://site.test", hosts=["site.test"])
    assert outcome == Outcome(56, f"[could not reach site.test:443: {reason}]")


@pytest.mark.parametrize(
    ("host", "direct"),
    [
        ("a.corp.test", True),
        ("xcorp.test", False),
        ("10.1.2.3", True),
        ("localhost", True),
        ("b.test", False),
    ],
)
def test_exceptions_to_the_machines_proxy(host, direct):
    settings = {"https_proxy": "proxy.test:3128", "NO_PROXY": ".corp.test, 10.0.0.0/8,b.test:8443"}
    assert (upstream_for(Target(host, 443), True, settings) is None) == direct


def test_a_wildcard_covers_public_subdomains_on_its_ports(monkeypatch):
    async def resolve(_, target):
        return ["10.0.0.1"] if target.host.startswith("inner") else ["127.0.0.1", "8.8.8.8"]

    def decide(authority):
        allowed = Allowance(["*.a.test", "*.b.test:8443", "inner.a.test"])
        try:
            return " ".join(map(str, asyncio.run(allowed.destinations(Target.parse(authority, 80)))))
        except Refused:
            return None

    monkeypatch.setattr(Allowance, "resolve", resolve)
    reached = {
        "x.y.a.test": "8.8.8.8:80",
        "x.b.test:8443": "8.8.8.8:8443",
        "inner.a.test:443": "inner.a.test:443",
    }
    assert {authority: decide(authority) for authority in reached} == reached
    assert not any(
        map(decide, ["a.test", "xa.test", "x.a.test:22", "x.b.test", "inner2.a.test", "x.a.test.c"])
    )


def test_which_addresses_are_public():
    private = """127.0.0.2 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 ::1 ::
    fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"""
    public = ["8.8.8.8", "2606:4700::1", "64:ff9b::8.8.8.8"]
    assert list(filter(is_public, private.split() + public)) == public


def test_a_wildcard_connects_to_the_address_that_was_checked(machine, serve, monkeypatch, lookups):
    site = serve()
    script, hosts = f"curl -sf http://a.site.test:{site.port}/page", [f"*.site.test:{site.port}"]
    assert "a private address" in machine.run(script, hosts=hosts).output and not site.seen
    lookups.clear()
    monkeypatch.setattr(allowance, "is_public", lambda _: True)
    assert machine.run(script, hosts=hosts) == Outcome(0, "hello\n")
    assert lookups.count("a.site.test") == 1


def test_heads_connections_and_silence_are_bounded(machine, monkeypatch):
    monkeypatch.setattr(server, "CONNECTIONS", 1)
    monkeypatch.setattr(visit, "IDLE_SECONDS", 0.5)
    code = r"""
def status(request):
    s = connect(); s.sendall(request); print(s.recv(12).decode())
silent = connect()
status(b"CONNECT \x1b[2J:443 HTTP/1.0\r\n\r\n")
print(silent.recv(1, socket.MSG_DONTWAIT))  # closed before the next had its turn
status(b"GET http://site.test/ HTTP/1.1\r\nLong: " + b"a" * 40_000)
"""
    before = set(Path("/proc/self/fd").iterdir())
    outcome = machine.python(CONNECT + code, hosts=["site.test"])
    assert outcome == Outcome(0, "HTTP/1.1 400\nb''\nHTTP/1.1 431\n")
    assert len(set(Path("/proc/self/fd").iterdir())) <= len(before) + 1  # the launcher's


def test_without_its_proxy_a_command_never_starts(machine, monkeypatch):
    def fail(*_):
        raise OSError("not permitted")

    monkeypatch.setattr(gate, "listen_beside", fail)
    with pytest.raises(NeverStarted, match="not permitted"):
        machine.run("touch ran", hosts=["site.test"])
    assert machine.run("ls; env | grep -i proxy") == Outcome(1, "")


def test_a_back_end_that_cannot_filter_runs_nothing(make_machine):
    machine = make_machine("seatbelt" if sys.platform == "darwin" else "landlock")
    with pytest.raises(RunnerError, match="cannot limit") as raised:
        machine.run("touch ran", hosts=["site.test"])
    assert "bubblewrap" in raised.value.suggestion
    assert machine.run("ls", hosts=["site.test"], network=True) == Outcome(0, "")
