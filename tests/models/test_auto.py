"""`api: auto`."""

import asyncio
import threading

import pytest

from tests.models.talking import HELLO, PREFIX, ask, failure, target, using_models
from tests.support.model_server import ModelServer, http_error, raw, say


@pytest.mark.parametrize(("served", "found"), [(("chat", "responses"), "responses"), (("chat",), "chat")])
def test_the_first_wire_that_works_is_remembered(served, found, serve):
    server, wires = serve(wires=served), {}
    assert [ask(server.provider_spec("auto"), wires=wires).wire for _ in range(2)] == [found, found]
    assert wires == {"local": found}
    assert len(server.unserved) == (found == "chat")


def test_a_stale_memory_is_corrected(serve):
    wires = {"local": "chat"}
    ask(serve(wires=["responses"]).provider_spec("auto"), wires=wires)
    assert wires == {"local": "responses"}


def test_a_run_keeps_its_wire(serve):
    assert ask(serve().provider_spec("auto"), wire="chat", wires={"local": "responses"}).wire == "chat"
    assert failure(serve(wires=["responses"]).provider_spec("auto"), wire="chat").fault == "lasting"


def test_an_api_in_the_spec_outranks_memory_and_is_not_remembered(serve):
    wires = {"local": "responses"}
    assert ask(serve().provider_spec("chat"), wires=wires).wire == "chat"
    assert wires == {"local": "responses"}


@pytest.mark.parametrize(
    "answer",
    [
        http_error(405),
        http_error(400, "This model does not support the Responses API."),
        raw({"error": "Unexpected endpoint or method. (POST /v1/responses)"}),
    ],
)
def test_other_ways_of_saying_not_served(answer, serve):
    assert ask(serve(answer).provider_spec("auto")).wire == "chat"


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_other_errors_decide_nothing(status, serve):
    server, wires = serve(http_error(status)), {}
    failure(server.provider_spec("auto"), wires=wires)
    assert (wires, len(server.requests)) == ({}, 1)


@pytest.mark.parametrize(
    ("answers", "wires_tried"),
    [
        ([raw(b"<html>")], ["responses", "chat"]),
        ([http_error(404), http_error(404)], ["responses", "chat", "responses"]),
    ],
)
def test_the_wire_of_the_attempt_after_a_failed_one(answers, wires_tried, serve):
    server = serve(*answers)

    async def retry(models):
        chat = models.chat(target(server.provider_spec("auto")), PREFIX)
        (error,) = await asyncio.gather(chat.reply(HELLO), return_exceptions=True)
        assert isinstance(error, Exception)
        await chat.reply(HELLO)

    using_models(retry)
    assert [request.wire for request in server.requests] == wires_tried


@pytest.mark.parametrize("served", ["chat", "responses"])
def test_many_first_calls_share_one_probe_and_all_run_at_once(served, monkeypatch):
    monkeypatch.setattr("runner.models.endpoint._PROBE_SECONDS", 30 if served == "chat" else 0.01)
    everyone = threading.Barrier(200, timeout=30)

    def respond(request):
        everyone.wait()
        return say("Done.")

    async def crowd(models):
        chosen = target(server.provider_spec("auto"))
        return await asyncio.gather(*(models.chat(chosen, PREFIX).reply(HELLO) for _ in range(200)))

    with ModelServer(respond, wires=[served]) as server:
        assert {reply.wire for reply in using_models(crowd)} == {served}
    assert len(server.unserved) == (served == "chat")
