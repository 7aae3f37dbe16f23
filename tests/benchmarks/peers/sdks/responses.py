import json

from common import MODEL, TASK, declared

from sdks.chat import client

close = client.close
SCHEMAS = [{"type": "function", **each} for each in declared("parameters")]


def opening(goal):
    return [{"role": "user", "content": goal}]


async def ask(history):
    response = await client.responses.create(
        model=MODEL, instructions=TASK.instructions, input=history, tools=SCHEMAS, store=False
    )
    return response.output[0].to_dict()


def call_in(reply):
    if reply["type"] == "function_call":
        return reply["call_id"], reply["name"], json.loads(reply["arguments"])
    return None


def result(id, _name, text):
    return {"type": "function_call_output", "call_id": id, "output": text}
