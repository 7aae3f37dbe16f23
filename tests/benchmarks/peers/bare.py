"""The floor: a loop over the SDK that stores nothing."""

import asyncio
import json

from common import MODEL, TASK, connect, for_each_job, read, write

TOOLS = {"read": read, "write": write}
client = connect()


def schema(tool):
    names = [name for name in tool.__annotations__ if name != "return"]
    parameters = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in names},
        "required": names,
    }
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


SCHEMAS = [schema(tool) for tool in TOOLS.values()]


async def ask_model(messages):
    completion = await client.chat.completions.create(model=MODEL, messages=messages, tools=SCHEMAS)
    return completion.choices[0].message.to_dict()


async def call_tool(function):
    return await TOOLS[function["name"]](**json.loads(function["arguments"]))


async def converse(goal, ask_model=ask_model, call_tool=call_tool):
    messages = [{"role": "system", "content": TASK.instructions}, {"role": "user", "content": goal}]
    while (reply := await ask_model(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = await call_tool(call["function"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return reply["content"]


async def main():
    async with client:
        await for_each_job(lambda _job, goal: converse(goal))


if __name__ == "__main__":
    asyncio.run(main())
