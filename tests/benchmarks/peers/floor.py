"""The bare loop through the SDK's low-level `post`, as the runner uses it."""

import asyncio
import json

import httpx2
from bare import converse
from common import MODEL, for_each_job
from sdks import chat


async def ask(history):
    content = json.dumps({"model": MODEL, "messages": history, "tools": chat.SCHEMAS}).encode()
    response = await chat.client.post("/chat/completions", cast_to=httpx2.Response, content=content)
    return response.json()["choices"][0]["message"]


async def main():
    await for_each_job(lambda _job, goal: converse(goal, ask))
    await chat.close()


asyncio.run(main())
