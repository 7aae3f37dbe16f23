import json

from common import KEY, MODEL, TASK, declared
from openai import AsyncOpenAI, DefaultAioHttpClient

client = AsyncOpenAI(base_url=f"{TASK.base_url}/v1", api_key=KEY, http_client=DefaultAioHttpClient())
close = client.close
SCHEMAS = [{"type": "function", "function": each} for each in declared("parameters")]


def opening(goal):
    return [{"role": "system", "content": TASK.instructions}, {"role": "user", "content": goal}]


async def ask(history):
    completion = await client.chat.completions.create(model=MODEL, messages=history, tools=SCHEMAS)
    return completion.choices[0].message.to_dict()


def call_in(reply):
    for call in reply.get("tool_calls") or []:
        return call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])
    return None


def result(id, _name, text):
    return {"role": "tool", "tool_call_id": id, "content": text}
