"""A loopback server that speaks all four wires to the real SDKs, and is as strict as the vendors.

    with ModelServer(lambda request: say("Done.") if request.step else call("read", path="a")) as server:
        spec = server.provider_spec("chat")

A request that a vendor would refuse gets a 400 and a line in `server.rejections`; `respond` never sees it.
Each wire streams its answer when the request asks for that.
An exception in `respond` is raised again when the `with` block ends.
"""

import hashlib
import json
import re
import socket
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.listening import listen
from tests.support.wire_anthropic import Messages
from tests.support.wire_google import Gemini
from tests.support.wire_media import check_attachments
from tests.support.wire_model import (
    Answer,
    Events,
    HttpError,
    Invalid,
    Raw,
    Request,
    call,
    calls,
    hang_up,
    http_error,
    malformed,
    overflow,
    raw,
    refusal,
    require,
    say,
    truncated,
)
from tests.support.wire_openai import Chat, Responses

__all__ = [
    "WIRES",
    "Events",
    "ModelServer",
    "call",
    "calls",
    "hang_up",
    "http_error",
    "malformed",
    "overflow",
    "raw",
    "refusal",
    "say",
    "truncated",
]

DIALECTS = {"chat": Chat, "responses": Responses, "messages": Messages, "gemini": Gemini}
WIRES = tuple(DIALECTS)
ROUTES = {
    "chat": r"/v1/chat/completions",
    "responses": r"/v1/responses",
    "messages": r"/v1/messages(\?beta=true)?|/v1/projects/.+:streamRawPredict",
    "gemini": r"/v1\w*/(projects/.+/)?models/.+:(generateContent|streamGenerateContent\?alt=sse)",
}
ISSUED = "issued_"  # starts the id of every call that the server makes


class ModelServer:
    def __init__(self, respond, *, wires=WIRES, tls=None):
        self.respond = respond
        self.wires = wires
        self.requests = []  # those that reached `respond`
        self.rejections = []
        self.unserved = []  # paths that got a 404
        self._crashes = []
        self._listener = Listener(("127.0.0.1", 0), Handler)
        self._listener.answer = self._answer
        if tls:
            self._listener.socket = tls.wrap_socket(self._listener.socket, server_side=True)
        self.port = self._listener.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        self._stop = listen(self._listener)
        return self

    def __exit__(self, *_):
        self._stop()
        if self._crashes:
            raise self._crashes[0]

    def provider_spec(self, wire="chat"):
        """The `spec` of a Provider that reaches this server over one of `WIRES`, or with `auto`."""
        if wire in ("messages", "gemini"):
            return {"type": "anthropic" if wire == "messages" else "google", "baseUrl": self.url}
        return {"type": "openai", "api": wire, "baseUrl": f"{self.url}/v1"}

    def _answer(self, path, headers, body):
        wire = next((wire for wire in self.wires if re.fullmatch(ROUTES[wire], path)), None)
        if wire is None:
            self.unserved.append(path)
            return raw(b"404 page not found", 404)
        dialect = DIALECTS[wire]
        try:
            require(headers.get("content-type") == "application/json", "the body must be JSON")
            request = Request(wire, path, headers, json.loads(body))
            dialect.read(request)
            check_calls(request.turns)
            check_attachments(request, len(body))
            signature = check_signatures(request)
        except (Invalid, LookupError, TypeError, ValueError) as error:
            self.rejections.append(repr(error))
            return raw(dialect.error(400, repr(error), "invalid_request_error"), 400)
        self.requests.append(request)
        try:
            answer = self.respond(request)
            assert isinstance(answer, Answer | HttpError | Raw), f"respond returned {answer!r}"
        except BaseException as error:
            self._crashes.append(error)
            answer = http_error(400, f"respond raised {error!r}")
        if isinstance(answer, HttpError):
            return raw(
                dialect.error(answer.status, answer.message, answer.code), answer.status, answer.headers
            )
        if isinstance(answer, Answer):
            ids = [f"{ISSUED}{request.step}_{index}" for index in range(len(answer.calls))]
            if wire == "chat" and request.is_streamed and not request.body.get("stream_options"):
                answer = answer.without_usage()
            written = dialect.write(answer, ids, signature)
            return raw(dialect.stream(written, answer.midway) if request.is_streamed else written)
        return answer


def check_calls(turns):
    require(turns and turns[0].role == "user", "the conversation must start with the user")
    seen, unanswered = set(), []
    for turn in turns:
        for id, _ in turn.results:
            require(unanswered and unanswered.pop(0) == id, f"result {id} answers no call")
        require(not unanswered or (turn.results and not turn.texts), f"calls {unanswered} have no result")
        for id, name, _ in turn.calls:
            require(id is None or (id and id not in seen), f"call id {id!r} is empty or repeated")
            require(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), f"{name!r} is not a tool's name")
            seen.add(id)
            unanswered.append(id)
    require(not unanswered, f"calls {unanswered} have no result")


def check_signatures(request):
    """A signature is a digest of all that came before its turn. Returns the one for the next turn."""
    prefix = [request.wire, request.model, request.system, request.body.get("tools")]
    digest = hashlib.sha256(json.dumps(prefix).encode())
    for turn in request.turns:
        if turn.signature is not None:
            require(turn.signature == digest.hexdigest()[:32], "the signature does not match the prefix")
        else:
            require(
                not any(str(id).startswith(ISSUED) for id, _, _ in turn.calls), "the reasoning is missing"
            )
        digest.update(repr(turn.raw).encode())
    return digest.hexdigest()[:32]


class Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        # The inherited method looks up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # tests kill clients in the middle of a request
            super().handle()

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        answer = self.server.answer(self.path, headers, body)
        if answer.body is None:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        content_type, pieces = encode(answer.body)
        self.send_response(answer.status)
        for name, value in {
            "Content-Type": content_type,
            "Content-Length": sum(len(piece) for piece in pieces if not callable(piece)),
            **answer.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            piece() if callable(piece) else self.wfile.write(piece)

    def log_message(self, *_):
        pass


def encode(body):
    """The content type, and the pieces: bytes to send, and functions to call between them."""
    if isinstance(body, bytes):
        return "text/plain", [body]
    if isinstance(body, Events):
        return "text/event-stream", [each if callable(each) else encode_event(each) for each in body]
    return "application/json", [json.dumps(body).encode()]


def encode_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
