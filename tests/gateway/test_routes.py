"""What holds of every route. Each comes from the OpenAPI document, so a new one cannot be left out."""

import re
from collections.abc import Iterator
from itertools import islice

import httpx2
import pytest

from runner.client import Client, GatewayError
from tests.docs.routes import METHODS, document, methods, routes
from tests.gateway.stage import SCOPES, rightful_calls, staged
from tests.support.serving import secret_of

# `reconcile` only wakes the reconciler, and the others have a question too long for a query.
POSTS_THAT_WRITE_NOTHING = {
    *("reconcile", "validate_specs", "preview_import", "run_sql", "run_query", "git_look", "git_preview")
}


def test_the_client_has_each_route():
    assert METHODS.read_text() == methods(), "Run `make docs`."


def test_the_routes_are_uniform():
    assert [path for path in document()["paths"] if not path.startswith("/v1/")] == ["/health", "/ready"]
    for name, route in routes().items():
        is_read, query = route.method == "GET", route.parameters("query")
        assert route.takes_key == (not is_read and name not in POSTS_THAT_WRITE_NOTHING), name
        assert name.startswith(("list_", "search_")) == bool(route.item), name
        assert name.startswith("list_") == ({"cursor", "limit"} <= query.keys()), name
        assert name.startswith("stream_") == (route.reply == "stream"), name
        assert is_read == name.startswith(("get_", "list_", "search_", "stream_", "export_", "estimate_")), (
            name
        )
        assert route.status in ((200,) if is_read else (200, 201, 202)), name
        assert not (route.takes_key and route.scope in (None, "read")), name
        assert re.fullmatch(r"(/([a-z0-9]+|\{[a-z]+\}))+", route.path), name
        assert all(re.fullmatch("[a-z_]+", each) for each in query), name
        if name.startswith("list_"):
            assert query["limit"]["schema"].items() >= {"default": 50, "maximum": 200}.items(), name


class Witness(httpx2.HTTPTransport):
    """Keeps the last reply as it came, with all that a shape would drop."""

    change = None

    def handle_request(self, request):
        if self.change:
            self.change(request)
        response = super().handle_request(request)
        self.status, self.text = response.status_code, str(response.headers.multi_items())
        if "event-stream" not in response.headers["content-type"]:
            self.text += response.read().decode(errors="replace")
        return response


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("routes")) as gateway:
        yield gateway


def test_each_route_lets_only_the_rightful_caller_through(gateway):
    witness, faults = Witness(verify=False), []

    def ask(name, arguments, who, change=None):
        witness.change = change
        client = Client(gateway.url, secret_of(who), retry_seconds=0, transport=witness)
        try:
            reply = getattr(client, name)(**arguments)
            said = repr(list(islice(reply, 30)) if isinstance(reply, Iterator) else reply)
        except GatewayError as error:
            said = f"{error.code}: {error}"
        faults.extend(f"{name} tells {who} {each}" for each in gateway.hidden if each in said + witness.text)
        return witness.status, said

    def expect(status, name, arguments, who, words="", change=None):
        got, said = ask(name, arguments, who, change)
        if got != status or words not in said:
            faults.append(f"{name} gives {who} {got}, not {status}: {said[:300]}")
        return said

    def drop_token(request):
        del request.headers["Authorization"]

    def misspell(request):
        request.url = request.url.copy_add_param("lmit", "1")

    anas = re.compile("|".join(rf"\b{run}\b" for run in gateway.runs.values()))
    calls = rightful_calls(gateway)
    assert calls.keys() == routes().keys()
    for name, arguments in calls.items():
        route = routes()[name]
        rightful = {None: "only-exec", "admin": "root"}.get(route.scope, f"only-{route.scope}")
        expect(401, name, arguments, "ana", "unauthenticated", drop_token)
        expect(401, name, arguments, "nobody", "unauthenticated")
        expect(422, name, arguments, rightful, "lmit", misspell)
        if route.scope:
            others = [f"only-{each}" for each in SCOPES if each != route.scope]
            for who in *others, "ana" if route.scope == "admin" else f"all-but-{route.scope}":
                expect(403, name, arguments, who, f"scope {route.scope}")

        if anas.search(str([arguments.get("run"), arguments.get("id")])):
            # Another's run looks like one that does not exist.
            unknown = {k: anas.sub("job-99", v) if k in ("run", "id") else v for k, v in arguments.items()}
            said = anas.sub("job-99", expect(404, name, arguments, "bo", "not_found"))
            assert said == expect(404, name, unknown, "bo")
        elif name == "stream_events":
            with gateway.as_("bo").stream("GET", route.path, params=arguments) as stream:
                assert next(stream.iter_lines()) == "event: heartbeat"  # which comes first if no event does
        elif route.scope == "read" or (route.method == "GET" and route.scope != "admin"):
            assert not anas.search(expect(200, name, arguments, "bo") + witness.text), name

        # It takes `--reconcile`, whose passes would move the runs on.
        status = 409 if name == "reconcile" else route.status
        # A card of a caller's run takes an admin.
        said = expect(status, name, arguments, "root" if name == "approve_card" else rightful)
        assert "bad_reply" not in said and "unreachable" not in said, (name, said)
        if route.scope == "read":
            expect(200, name, arguments, "root")
        if route.method == "GET" and arguments.keys() == {"run"}:
            expect(200, name, {"run": gateway.runs["failed"]}, rightful)
        if name in ("list_runs", "list_events", "list_approvals", "run_sql", "list_cards", "list_sandboxes"):
            assert anas.search(said), name  # so bo's reply might have had them
    assert not faults, "\n".join(faults)
    assert "Traceback" not in gateway.log
