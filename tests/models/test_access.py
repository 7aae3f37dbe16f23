"""Which server is reached, how, and with whose credentials."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest
from pydantic import ValidationError

from runner.spec.kinds import Provider
from tests.models.talking import ask, failure
from tests.support.model_server import raw
from tests.support.needs import need

every_sdk = pytest.mark.parametrize("wire", ["chat", "messages", "gemini"])

USUAL = {
    "chat": ("openai", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "messages": ("anthropic", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "gemini": ("google", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
}


def key_of(request):
    return request.headers.get("x-goog-api-key") or request.headers.get("authorization", "").removeprefix(
        "Bearer "
    )


def secrets(**spec):
    return [secret.env for secret in Provider.model_validate(spec).secrets()]


@every_sdk
@pytest.mark.parametrize("own_key", [False, True])
def test_a_custom_address_gets_nothing_of_the_vendors(wire, own_key, serve, monkeypatch):
    for name in (
        *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Extra: ambient\nAuthorization: Bearer ambient\nx-team: ambient")
    monkeypatch.setenv("OWN", "own")
    server = serve()
    key = {"apiKey": {"env": "OWN"}} if own_key else {}
    ask({**server.provider_spec(wire), **key, "headers": {"X-Team": "web", "X-Gate": {"env": "OWN"}}})
    (request,) = server.requests
    assert "ambient" not in str(request.headers)
    assert (request.headers["x-team"], request.headers["x-gate"]) == ("web", "own")
    assert key_of(request) == ("own" if own_key else "none" if wire == "gemini" else "")


@every_sdk
def test_the_usual_variables_move_a_built_in_provider(wire, serve, monkeypatch):
    kind, url_variable, key_variable = USUAL[wire]
    server = serve()
    assert secrets(type=kind) == [key_variable]
    monkeypatch.setenv(url_variable, server.provider_spec(wire)["baseUrl"])
    assert secrets(type=kind) == []
    monkeypatch.setenv(key_variable, "usual")
    assert secrets(type=kind) == [key_variable]
    assert Provider.model_validate({"type": kind, "apiKey": {"env": "OTHER"}}).url() is None
    ask({"type": kind})
    assert key_of(server.requests[0]) == "usual"


def test_secrets(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "set")
    assert secrets(type="google") == ["GOOGLE_API_KEY"]
    assert secrets(type="openai", baseUrl="http://localhost/v1", headers={"A": {"env": "A"}, "B": "b"}) == [
        "A"
    ]
    assert secrets(type="anthropic", cloud="bedrock", region="us-east-1") == []
    assert secrets(type="scripted", script="replies.txt") == []


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"baseUrl": "localhost:8080"}, "not an HTTP address"),
        ({"baseUrl": "https://me:secret@host/v1"}, "has a login"),
        ({"headers": {"Two words": "x"}}, "not a header name"),
        ({"headers": {"A": "two\nlines"}}, "cannot be sent"),
        ({"prices": {"m": {"input": -1, "output": 1}}}, "greater than or equal to 0"),
        ({"type": "scripted"}, "has no script"),
        ({"script": "replies.txt"}, "script is for"),
        ({"type": "anthropic", "api": "chat"}, "api is for"),
        ({"cloud": "azure"}, "add baseUrl"),
        ({"cloud": "bedrock"}, "add region"),
        ({"cloud": "bedrock", "region": "r", "baseUrl": "http://localhost"}, "add apiKey"),
        ({"cloud": "vertex", "region": "r"}, "add project"),
        ({"type": "google", "cloud": "bedrock"}, "does not serve"),
    ],
)
def test_invalid_providers(spec, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Provider.model_validate({"type": "openai", **spec})


VERTEX = {"cloud": "vertex", "project": "p", "region": "global"}
BEDROCK = {"cloud": "bedrock", "region": "us-east-1"}
MODELS = "projects/p/locations/global/publishers"


@pytest.mark.parametrize(
    ("wire", "cloud", "path"),
    [
        ("chat", {"cloud": "azure"}, "/v1/chat/completions"),
        ("responses", BEDROCK, "/v1/responses"),
        ("responses", VERTEX, "/v1/responses"),
        ("messages", {"cloud": "azure"}, "/v1/messages"),
        ("messages", BEDROCK, "/v1/messages"),
        ("messages", VERTEX, f"/v1/{MODELS}/anthropic/models/small:streamRawPredict"),
        ("gemini", VERTEX, f"/v1/{MODELS}/google/models/small:generateContent"),
    ],
)
def test_clouds_with_a_key(wire, cloud, path, serve, monkeypatch):
    monkeypatch.setenv("KEY", "cloud-key")
    server = serve()
    ask({**server.provider_spec(wire), **cloud, "baseUrl": f"{server.url}/v1", "apiKey": {"env": "KEY"}})
    (request,) = server.requests
    assert (request.path, request.model) == (path, "small")
    assert (key_of(request) or request.headers["api-key"]) == "cloud-key"
    assert ("max_completion_tokens" in request.body) == (wire == "chat")


@every_sdk
def test_redirects_are_not_followed(wire, serve):
    elsewhere = serve()
    server = serve(raw(b"", 307, {"Location": f"{elsewhere.url}/moved"}))
    assert failure(server.provider_spec(wire)).fault == "lasting"
    assert elsewhere.unserved == []


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need("openssl")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -days 2"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem"


@pytest.fixture
def tls_server(serve, certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    return serve(tls=context)


@pytest.fixture
def proxy(tls_server):
    """Tunnels to `tls_server` alone, and records what it was asked."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            self.server.asked.append(self.request.recv(65536).decode())
            self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with socket.create_connection(("127.0.0.1", tls_server.port)) as upstream:
                other = {upstream: self.request, self.request: upstream}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.asked, server.daemon_threads = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@every_sdk
def test_an_unknown_authority_is_lasting_until_it_is_named(wire, tls_server, certificate, monkeypatch):
    error = failure(tls_server.provider_spec(wire))
    assert (error.fault, error.maybe_billed) == ("lasting", False)
    assert "SSL_CERT_FILE" in str(error)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert ask(tls_server.provider_spec(wire)).text == "Done."


@every_sdk
def test_proxy_variables(wire, tls_server, proxy, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:pass@127.0.0.1:{proxy.server_address[1]}")
    ask(tls_server.provider_spec(wire))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    ask(tls_server.provider_spec(wire))
    (asked,) = proxy.asked
    assert asked.startswith(f"CONNECT 127.0.0.1:{tls_server.port} ")
    assert "Basic bWU6cGFzcw==" in asked
    assert len(tls_server.requests) == 2
