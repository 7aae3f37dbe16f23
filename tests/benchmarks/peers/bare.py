"""A loop over the SDK that stores nothing."""

import asyncio
from importlib import import_module

from common import TASK, TOOLS, for_each_job

sdk = import_module(f"sdks.{TASK.wire}")


async def call_tool(name, arguments):
    return await TOOLS[name](**arguments)


async def converse(goal, ask=sdk.ask, call_tool=call_tool):
    history = sdk.opening(goal)
    while call := sdk.call_in(reply := await ask(history)):
        id, name, arguments = call
        history += [reply, sdk.result(id, name, await call_tool(name, arguments))]


async def main():
    await for_each_job(lambda _job, goal: converse(goal))
    await sdk.close()


if __name__ == "__main__":
    asyncio.run(main())
