"""What is particular to one wire, or to one of the servers that imitate it."""

import pytest

from runner.models.messages import Prefix, ToolSchema, Usage
from tests.models.talking import HELLO, ask, failure, follow_up, unsigned
from tests.support.model_server import call, http_error, raw, say
from tests.support.wire_anthropic import halves, stream


def chat_calls(*calls, content=None, **rest):
    message = {"role": "assistant", "content": content, "tool_calls": list(calls)}
    return raw({"choices": [{"message": message, "finish_reason": "stop"}], **rest})


def converse(server, wire, steps):
    messages = list(HELLO)
    for _ in range(steps):
        reply = ask(server.provider_spec(wire), messages)
        messages += [reply, follow_up(reply)]
    return messages


def test_missing_and_repeated_ids_come_from_position(serve):
    function = {"function": {"name": "read", "arguments": "{}"}}
    answer = chat_calls(function, {"id": "", **function}, {"id": "same", **function})
    server = serve(answer, answer)
    converse(server, "chat", 3)
    ids = [id for turn in server.requests[2].turns for id, _, _ in turn.calls]
    assert ids == ["c00001000", "c00001001", "same", "c00003000", "c00003001", "c00003002"]


def test_arguments_as_an_object_or_as_nothing(serve):
    calls = [
        {"function": {"name": "read", "arguments": each}} for each in ({"path": "a"}, "", None, "[1]", "NaN")
    ]
    server = serve(chat_calls(*calls))
    reply = converse(server, "chat", 2)[1]
    assert [part.text for part in reply.calls] == ['{"path":"a"}', "{}", "{}", "[1]", "NaN"]
    assert [arguments for _, _, arguments in server.requests[1].turns[1].calls] == [
        {"path": "a"},
        {},
        {},
        {},
        {},
    ]


@pytest.mark.parametrize("content", [None, ""])
def test_a_turn_of_calls_goes_back_as_it_came(content, serve):
    function = {"name": "read", "arguments": '{ "path":  "a" }'}
    signed = {"id": "a", "type": "function", "function": function, "extra_content": {"google": {"sig": "x"}}}
    server = serve(chat_calls({**signed, "index": 0}, content=content))
    converse(server, "chat", 2)
    assert server.requests[1].body["messages"][2] == {
        "role": "assistant",
        "content": content,
        "tool_calls": [signed],
    }


def test_usage_as_other_servers_report_it(serve):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 150, "prompt_cache_hit_tokens": 60}
    assert ask(serve(chat_calls(content="Hi.", usage=usage)).provider_spec("chat")).usage == Usage(
        100, 60, 0, 50
    )


def test_usage_without_a_count_of_output_is_unknown(serve):
    answer = chat_calls(content="Hi.", usage={"prompt_tokens": 100, "completion_tokens": None})
    assert ask(serve(answer).provider_spec("chat")).usage is None


def test_the_newer_name_of_the_limit_is_used_only_when_the_older_is_refused(serve):
    complaint = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    server = serve(http_error(400, complaint), say("Hi."), *[http_error(400, complaint)] * 2)
    ask(server.provider_spec("chat"))
    limits = [{key: value for key, value in each.body.items() if "max" in key} for each in server.requests]
    assert limits == [{"max_tokens": 8000}, {"max_completion_tokens": 8000}]
    assert failure(server.provider_spec("chat")).fault == "rejected"


def test_a_server_that_insists_on_reasoning_gets_a_placeholder(serve):
    server = serve(
        call("read"), http_error(400, "Missing `reasoning_content` field in the assistant message")
    )
    reply = unsigned(ask(server.provider_spec("chat")))
    ask(server.provider_spec("chat"), [*HELLO, reply, follow_up(reply)])
    assert ["reasoning_content" in each.body["messages"][2] for each in server.requests[1:]] == [False, True]


def test_responses_stores_nothing_and_drops_reasoning_that_cannot_go_back(serve):
    called = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
    server = serve(raw({"output": [{"type": "reasoning", "id": "rs_1"}, {**called, "id": "fc_1"}]}))
    converse(server, "responses", 2)
    assert server.requests[1].body["store"] is False
    assert server.requests[1].body["input"][1:-1] == [called]


@pytest.mark.parametrize(
    ("reason", "stop"),
    [("pause_turn", "paused"), ("schema_enforcement_failed", "malformed"), ("stop_sequence", "done")],
)
def test_anthropic_stops_and_redacted_thinking(reason, stop, serve):
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    text = ({"type": "text", "text": ""}, halves("text", "text", "\ud83d\ude00"))
    server = serve(raw(stream([(redacted, []), text], reason)))
    reply = ask(server.provider_spec("messages"))
    ask(server.provider_spec("messages"), [*HELLO, reply])
    assert reply.stop == stop
    assert server.requests[1].body["messages"][1]["content"] == [redacted, {"type": "text", "text": "😀"}]


def test_thinking_that_was_cut_off_unsigned_is_dropped(serve):
    thinking = ({"type": "thinking", "thinking": "", "signature": ""}, halves("thinking", "thinking", "Let"))
    reply = ask(serve(raw(stream([thinking], "max_tokens"))).provider_spec("messages"))
    assert (reply.stop, reply.parts) == ("truncated", [])


def test_a_server_that_does_not_stream_messages(serve):
    message = {"content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn"}
    assert ask(serve(raw(message)).provider_spec("messages")).text == "Hi."


def test_anthropic_caches_the_system_prompt_and_the_last_two_user_turns(serve):
    server = serve(*[call("read")] * 3)
    converse(server, "messages", 4)
    body = server.requests[-1].body
    assert "cache_control" in body["system"][0]
    marked = [index for index, turn in enumerate(body["messages"]) if "cache_control" in turn["content"][-1]]
    assert marked == [4, 6]


def test_anthropic_takes_a_long_limit_a_combinator_and_an_address_with_v1(serve):
    server = serve()
    either = ToolSchema("find", "Finds.", {"type": "object", "oneOf": [{"required": ["name"]}]})
    spec = {"type": "anthropic", "baseUrl": f"{server.url}/v1/"}
    ask(spec, prefix=Prefix("local/small", "", [either]), maxOutputTokens=128000)
    assert server.requests[0].output_limit == 128000
    assert '"oneOf"' in server.requests[0].body["tools"][0]["description"]


def test_gemini_gets_its_own_parts_back_and_no_invented_ids(serve):
    parts = [
        {"text": "Hmm.", "thought": True},
        {
            "functionCall": {"name": "read", "args": {"_snake_case": None}},
            "thoughtSignature": "skip_thought_signature_validator",
        },
        {"text": "Hi.", "newField": {"a_b": 1}},
    ]
    server = serve(raw({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}))
    assert converse(server, "gemini", 2)[1].text == "Hi."
    _, own, results = server.requests[1].body["contents"]
    assert own["parts"] == parts
    assert results["parts"] == [{"functionResponse": {"name": "read", "response": {"output": "ok"}}}]


@pytest.mark.parametrize(
    ("body", "stop"),
    [
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "refused"),
        ({"candidates": [{"finishReason": "CONTINUATION", "continuationToken": "YQ=="}]}, "truncated"),
    ],
)
def test_gemini_without_content_makes_one_request(body, stop, serve):
    server = serve(raw(body))
    assert ask({"type": "google", "baseUrl": f"{server.url}/v1beta"}).stop == stop
    assert [request.path for request in server.requests] == ["/v1beta/models/small:generateContent"]


@pytest.mark.parametrize(
    ("wire", "effort", "key", "expected"),
    [
        ("chat", "high", "reasoning_effort", "high"),
        ("responses", "xhigh", "reasoning", {"effort": "xhigh"}),
        ("messages", "none", "thinking", {"type": "disabled"}),
        ("messages", "max", "thinking", {"type": "adaptive"}),
        ("messages", "minimal", "output_config", {"effort": "low"}),
        ("gemini", "none", "thinkingConfig", {"thinkingBudget": 0}),
        ("gemini", "max", "thinkingConfig", {"thinkingLevel": "XHIGH"}),
    ],
)
def test_reasoning_effort(wire, effort, key, expected, serve):
    server = serve()
    ask(server.provider_spec(wire), reasoning=effort)
    ask(server.provider_spec(wire))
    chosen, default = (each.body.get("generationConfig", each.body) for each in server.requests)
    assert (chosen[key], key in default) == (expected, False)
