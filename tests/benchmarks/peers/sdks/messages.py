from anthropic import AsyncAnthropic, DefaultAioHttpClient
from common import KEY, MAX_TOKENS, MODEL, TASK, declared

http = DefaultAioHttpClient()
client = AsyncAnthropic(base_url=TASK.base_url, api_key=KEY, http_client=http)
close = client.close
SCHEMAS = list(declared("input_schema"))


def opening(goal):
    return [{"role": "user", "content": goal}]


async def ask(history):
    message = await client.messages.create(
        model=MODEL, max_tokens=MAX_TOKENS, system=TASK.instructions, messages=history, tools=SCHEMAS
    )
    return {"role": "assistant", "content": [block.to_dict() for block in message.content]}


def call_in(reply):
    if (block := reply["content"][0])["type"] == "tool_use":
        return block["id"], block["name"], block["input"]
    return None


def result(id, _name, text):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]}
