import socket
import threading
import traceback
from datetime import timedelta
from email.utils import format_datetime

import pytest

from runner.core import clock
from runner.models.errors import ModelError
from tests.models.talking import HELLO, PREFIX, failure, target, using_models
from tests.support.model_server import WIRES, ModelServer, hang_up, http_error, raw, say
from tests.support.wire_anthropic import stream
from tests.support.wire_model import Events

every_wire = pytest.mark.parametrize("wire", WIRES)

GEMINI_QUOTA = "You exceeded your current quota, please check your plan and billing details."


def gemini_limit(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "7s"}]
    return raw({"error": {"code": 429, "message": GEMINI_QUOTA, "details": details}}, 429)


@every_wire
def test_statuses_are_sorted_and_never_retried(wire, serve):
    faults = {
        "passing": (408, 409, 429, 500, 503, 529),
        "lasting": (401, 402, 403, 404, 407),
        "overflow": (413,),
        "rejected": (400, 422),
    }
    expected = [(status, fault) for fault, statuses in faults.items() for status in statuses]
    server = serve(*(http_error(status, "The reason.") for status, _ in expected))
    for status, fault in expected:
        error = failure(server.provider_spec(wire))
        assert (error.fault, error.maybe_billed) == (fault, False)
        assert str(error).startswith(f"local/small: the server answered {status}: The reason. ")
    assert len(server.requests) == len(expected)


@pytest.mark.parametrize(
    ("wire", "answer", "fault"),
    [
        ("chat", http_error(429, "You exceeded your quota", code="insufficient_quota"), "lasting"),
        ("chat", http_error(429, "Request too large for gpt on tokens per min"), "lasting"),
        ("chat", http_error(429, "Rate limit: too many tokens, prompt is too long"), "passing"),
        ("chat", http_error(400, "This endpoint's maximum context length is 8192 tokens"), "overflow"),
        ("chat", http_error(500, "the request exceeds the available context size"), "overflow"),
        ("chat", http_error(400, "x is not a valid model ID"), "lasting"),
        ("chat", raw(b"<html>Bad gateway</html>", 502), "passing"),
        ("responses", http_error(400, "Your input exceeds the context window of this model"), "overflow"),
        ("messages", http_error(400, "Your credit balance is too low"), "lasting"),
        ("messages", http_error(429, "Stop", code="enforced_spend_limit_reached"), "lasting"),
        ("messages", http_error(400, "prompt is too long: 9 tokens > 8 maximum"), "overflow"),
        ("gemini", http_error(400, "API key not valid. Please pass a valid API key."), "lasting"),
        ("gemini", http_error(400, "The input token count (9) exceeds the maximum"), "overflow"),
        ("gemini", gemini_limit("GenerateRequestsPerMinutePerProjectPerModel"), "passing"),
        ("gemini", gemini_limit("GenerateRequestsPerDayPerProjectPerModel"), "lasting"),
        ("gemini", raw(b"<html>Bad gateway</html>", 502), "passing"),
        ("gemini", raw([{"error": {"message": "Busy"}}], 503), "passing"),
    ],
)
def test_what_the_server_says_outranks_its_status(wire, answer, fault, serve):
    assert failure(serve(answer).provider_spec(wire)).fault == fault


@pytest.mark.parametrize(
    ("wire", "answer", "seconds"),
    [
        *((wire, http_error(429, retry_after=4000000), 4000000) for wire in WIRES),
        ("chat", raw({}, 429, {"retry-after-ms": "250", "Retry-After": "1"}), 0.25),
        ("chat", http_error(503, retry_after=format_datetime(clock.now() - timedelta(days=1), True)), 0),
        ("chat", http_error(429, retry_after="soon"), None),
        ("gemini", gemini_limit("PerMinute"), 7),
    ],
)
def test_the_wait_is_reported_and_not_slept(wire, answer, seconds, serve):
    assert failure(serve(answer).provider_spec(wire)).retry_after == seconds


@every_wire
@pytest.mark.parametrize(
    "answer",
    [
        hang_up(),
        raw(b"<html>Welcome</html>"),
        raw(b""),
        raw({"choices": [], "output": 3, "candidates": None}),
        raw({"error": {"message": "The upstream failed."}}),
        raw(b"{", headers={"Content-Length": 99, "Connection": "close"}),
    ],
)
def test_a_lost_or_garbled_answer_may_be_billed(wire, answer, serve):
    server = serve(answer)
    error = failure(server.provider_spec(wire))
    assert (error.fault, error.maybe_billed, len(server.requests)) == ("passing", True, 1)


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        ("chat", {"choices": [{"message": {"content": "Par"}, "finish_reason": "error"}], "usage": None}),
        ("chat", {"choices": [{"message": {}, "finish_reason": "insufficient_system_resource"}]}),
        ("chat", {"choices": [{"message": {"content": 3}}]}),
        ("responses", {"status": "failed", "output": [], "error": {"code": "server_error"}}),
        ("messages", Events(stream([], "end_turn")[:2])),
        (
            "messages",
            Events([*stream([], "end_turn")[:2], {"type": "error", "error": {"type": "overloaded"}}]),
        ),
    ],
)
def test_a_reply_that_breaks_off_is_a_passing_fault(wire, body, serve):
    error = failure(serve(raw(body)).provider_spec(wire))
    assert (error.fault, error.maybe_billed) == ("passing", True)


def test_an_error_inside_a_200_is_judged_by_its_code(serve):
    answer = raw({"error": {"code": 402, "message": "Pay."}})
    assert failure(serve(answer).provider_spec("chat")).fault == "lasting"


@every_wire
def test_a_timeout_may_be_billed(wire):
    over = threading.Event()
    with ModelServer(lambda request: over.wait() and say("Late.")) as server:
        error = failure({**server.provider_spec(wire), "timeout": "100ms"})
        over.set()
    assert (error.fault, error.maybe_billed) == ("passing", True)
    assert "no reply within 0.1s" in str(error)


@every_wire
def test_a_refused_connection_is_not_billed_and_does_not_colour_the_next_fault(wire, serve):
    spec = serve(hang_up()).provider_spec(wire)

    async def fail_twice(models):
        try:
            await models.chat(target({**spec, "baseUrl": nobody}), PREFIX).reply(HELLO)
        except ModelError as refused:
            with pytest.raises(ModelError) as dropped:
                await models.chat(target(spec), PREFIX).reply(HELLO)
            return refused, dropped.value

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        nobody = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        refused, dropped = using_models(fail_twice)
    assert (refused.fault, refused.maybe_billed, dropped.maybe_billed) == ("passing", False, True)
    assert "cannot connect" in str(refused)


@every_wire
def test_secrets_that_the_server_quotes_are_hidden(wire, serve, monkeypatch):
    monkeypatch.setenv("KEY", "sk-very-secret\n")
    monkeypatch.setenv("GATE", "gate-pass")
    spec = serve(http_error(401, "Bad: sk-very-secret gate-pass")).provider_spec(wire)
    error = failure({**spec, "apiKey": {"env": "KEY"}, "headers": {"X-Gate": {"env": "GATE"}}})
    assert "Bad: [KEY] [GATE]. Check that KEY" in str(error)
    assert "very-secret" not in "".join(traceback.format_exception(error))


@every_wire
@pytest.mark.parametrize("value", ["", "sk-two\nlines"])
def test_an_unusable_key_is_lasting_and_sends_nothing(wire, value, serve, monkeypatch):
    monkeypatch.setenv("KEY", value)
    server = serve()
    error = failure({**server.provider_spec(wire), "apiKey": {"env": "KEY"}})
    assert (error.fault, error.maybe_billed, server.requests) == ("lasting", False, [])
    assert "KEY is not" in str(error)
    assert "sk-two" not in str(error)
