"""What all peers share: the task, the two tools and the SDK's fastest HTTP client."""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

from openai import AsyncOpenAI, DefaultAioHttpClient

TASK = SimpleNamespace(**json.loads(sys.argv[1]))
MODEL = "bench"


# The tools are coroutines, or the frameworks would pay for a thread on each call.
async def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


async def write(path: str, content: str) -> str:
    """Write a file."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return f"Wrote {path}."


def connect():
    return AsyncOpenAI(base_url=TASK.base_url, api_key="unused", http_client=DefaultAioHttpClient())


async def for_each_job(work):
    await asyncio.gather(*(work(job, goal) for job, goal in TASK.goals.items()))
