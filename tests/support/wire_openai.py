"""The server's side of Chat Completions and Responses."""

import json

from tests.support.wire_model import THOUGHT, Invalid, Turn, require


def arguments_of(text):
    try:
        arguments = json.loads(text)
    except ValueError:
        raise Invalid("arguments are not valid JSON") from None
    require(isinstance(arguments, dict), "arguments must be an object")
    return arguments


class OpenAI:
    @staticmethod
    def error(status, message, code):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


class Chat(OpenAI):
    @staticmethod
    def read(request):
        body = request.body
        require(body.get("tools") != [], "tools must not be empty")
        request.model = body["model"]
        request.tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        request.output_limit = body.get("max_tokens") or body.get("max_completion_tokens")
        for message in body["messages"]:
            role, content = message["role"], message["content"]
            require(content or message.get("tool_calls"), f"a {role} message has no content")
            if role == "system":
                request.system = content
            elif role == "tool":
                request.turns.append(Turn("user", message, results=[(message["tool_call_id"], content)]))
            else:
                turn = Turn(role, message, [content] if content else [])
                for each in message.get("tool_calls", []):
                    function = each["function"]
                    turn.calls.append((each["id"], function["name"], arguments_of(function["arguments"])))
                if details := message.get("reasoning_details"):
                    require(message.get("reasoning_content") == THOUGHT, "reasoning_content must come back")
                    turn.signature = details[0]["data"]
                request.turns.append(turn)

    @staticmethod
    def write(answer, ids, signature):
        message = {
            "role": "assistant",
            "content": answer.text or None,
            "reasoning_content": THOUGHT,
            "reasoning_details": [{"type": "reasoning.encrypted", "data": signature}],
        }
        if answer.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id, (name, arguments) in zip(ids, answer.calls, strict=True)
            ]
        if answer.stop == "refused":
            message |= {"content": None, "refusal": answer.text}
        finish = "length" if answer.stop == "truncated" else "tool_calls" if answer.calls else "stop"
        tokens = answer.tokens
        return {
            "object": "chat.completion",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": tokens
            and {
                "prompt_tokens": tokens.input,
                "completion_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "prompt_tokens_details": {
                    "cached_tokens": tokens.cached,
                    "cache_write_tokens": tokens.written,
                },
                "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
            },
        }


class Responses(OpenAI):
    @staticmethod
    def read(request):
        body, turns = request.body, request.turns
        request.model, request.system = body["model"], body.get("instructions", "")
        request.tools = [tool["name"] for tool in body.get("tools", [])]
        request.output_limit = body.get("max_output_tokens")
        require(all(tool.get("strict") is False for tool in body.get("tools", [])), "schema is not strict")
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if item.get("role") == "user":
                turns.append(Turn("user", item, [item["content"]]))
                continue
            if item["type"] == "function_call_output":
                turns.append(Turn("user", item, results=[(item["call_id"], item["output"])]))
                continue
            if turns[-1].role != "assistant":
                turns.append(Turn("assistant", []))
            turn = turns[-1]
            turn.raw.append(item)
            if item["type"] == "reasoning":
                led_on = following.get("type") == "function_call" or following.get("phase")
                require(led_on, "reasoning was provided without its required following item")
                turn.signature = item["encrypted_content"]
            elif item["type"] == "function_call":
                turn.calls.append((item["call_id"], item["name"], arguments_of(item["arguments"])))
            else:
                require("id" not in item, "items are not persisted when store is false")
                turn.texts += [chunk["text"] for chunk in item["content"]]

    @staticmethod
    def write(answer, ids, signature):
        output = [
            {"type": "reasoning", "id": f"rs_{signature}", "summary": [], "encrypted_content": signature}
        ]
        if answer.text:
            chunk = {"type": "output_text", "text": answer.text, "annotations": []}
            if answer.stop == "refused":
                chunk = {"type": "refusal", "refusal": answer.text}
            phase = "commentary" if answer.calls else "final_answer"
            output.append(
                {"type": "message", "id": "msg_1", "role": "assistant", "phase": phase, "content": [chunk]}
            )
        for id, (name, arguments) in zip(ids, answer.calls, strict=True):
            output.append(
                {
                    "type": "function_call",
                    "id": f"fc_{id}",
                    "call_id": id,
                    "name": name,
                    "arguments": arguments,
                }
            )
        cut, tokens = answer.stop == "truncated", answer.tokens
        return {
            "object": "response",
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "error": None,
            "output": output,
            "usage": tokens
            and {
                "input_tokens": tokens.input,
                "output_tokens": tokens.output,
                "input_tokens_details": {
                    "cached_tokens": tokens.cached,
                    "cache_write_tokens": tokens.written,
                },
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            },
        }
