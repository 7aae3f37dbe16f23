"""What all peers share: the task and the two tools."""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

TASK = SimpleNamespace(**json.loads(sys.argv[1]))
MODEL, KEY, MAX_TOKENS = "bench", "unused", 8000


# The tools are coroutines, or the frameworks would pay for a thread on each call.
async def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


async def write(path: str, content: str) -> str:
    """Write a file."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return f"Wrote {path}."


TOOLS = {"read": read, "write": write}


def declared(key):
    """The tools, each with its schema under this key."""
    for name, tool in TOOLS.items():
        properties = {each: {"type": "string"} for each in tool.__annotations__ if each != "return"}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        yield {"name": name, "description": tool.__doc__, key: schema}


async def for_each_job(work):
    await asyncio.gather(*(work(job, goal) for job, goal in TASK.goals.items()))
