"""A scripted reply in each of the four wire formats, in one piece and as the events of a stream."""

import json
from dataclasses import dataclass

DONE, OUTPUT_TOKENS = "Done.", 30


@dataclass(frozen=True)
class Turn:
    id: str
    input_tokens: int
    tool: str | None = None  # without one, the reply ends the conversation
    arguments: dict | None = None


class Chat:
    title, path, result_mark = "Chat Completions", "v1/chat/completions", b'"tool_call_id"'

    def whole(self, turn, object="chat.completion", key="message"):
        message = {"role": "assistant", "content": DONE}
        if turn.tool:
            function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            call = {"index": 0, "id": f"call-{turn.id}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        counts = turn.input_tokens, OUTPUT_TOKENS, turn.input_tokens + OUTPUT_TOKENS
        return {
            "id": f"reply-{turn.id}",
            "object": object,
            "created": 0,
            "model": "bench",
            "choices": [{"index": 0, "finish_reason": "tool_calls" if turn.tool else "stop", key: message}],
            "usage": dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), counts, strict=True)),
        }

    def stream(self, turn):
        return _event(self.whole(turn, "chat.completion.chunk", "delta")) + "data: [DONE]\n\n"


class Responses:
    title, path, result_mark = "Responses", "v1/responses", b'"function_call_output"'

    def whole(self, turn):
        if turn.tool:
            arguments = json.dumps(turn.arguments)
            item = {"type": "function_call", "call_id": f"call-{turn.id}", "name": turn.tool}
            item |= {"id": f"fc_{turn.id}", "arguments": arguments}
        else:
            content = [{"type": "output_text", "text": DONE, "annotations": []}]
            item = {"type": "message", "id": f"msg_{turn.id}", "role": "assistant", "content": content}
        return {
            "id": f"resp_{turn.id}",
            "object": "response",
            "created_at": 0,
            "model": "bench",
            "status": "completed",
            "output": [item | {"status": "completed"}],
            "usage": {
                "input_tokens": turn.input_tokens,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": turn.input_tokens + OUTPUT_TOKENS,
            },
        }

    def stream(self, turn):
        return _event({"type": "response.completed", "response": self.whole(turn)})


class Messages:
    title, path, result_mark = "Anthropic Messages", "v1/messages", b'"tool_result"'

    def whole(self, turn):
        call = {"type": "tool_use", "id": f"call-{turn.id}", "name": turn.tool, "input": turn.arguments}
        return {
            "id": f"msg_{turn.id}",
            "type": "message",
            "role": "assistant",
            "model": "bench",
            "content": [call if turn.tool else {"type": "text", "text": DONE}],
            "stop_reason": "tool_use" if turn.tool else "end_turn",
            "usage": {"input_tokens": turn.input_tokens, "output_tokens": OUTPUT_TOKENS},
        }

    def stream(self, turn):
        message = self.whole(turn)
        empty, delta = {"text": ""}, {"type": "text_delta", "text": DONE}
        if turn.tool:
            empty, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)},
            )
        end = {"delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
        events = {
            "message_start": {"message": message | {"content": [], "stop_reason": None}},
            "content_block_start": {"index": 0, "content_block": message["content"][0] | empty},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": end,
            "message_stop": {},
        }
        return "".join(_event({"type": type, **data}) for type, data in events.items())


class Gemini:
    title, path, result_mark = "Gemini", "{version}/models/{model}", b'"functionResponse"'

    def whole(self, turn):
        call = {"functionCall": {"id": f"call-{turn.id}", "name": turn.tool, "args": turn.arguments}}
        content = {"role": "model", "parts": [call if turn.tool else {"text": DONE}]}
        return {
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": turn.input_tokens,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": turn.input_tokens + OUTPUT_TOKENS,
            },
        }

    def stream(self, turn):
        return _event(self.whole(turn))


WIRES = {"chat": Chat(), "responses": Responses(), "messages": Messages(), "gemini": Gemini()}


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
