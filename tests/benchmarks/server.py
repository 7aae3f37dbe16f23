"""A Chat Completions server that plays a workload's script. It prints its address, then serves.

It shares the cores with the contestant, so it scans a request's bytes and never parses the history.
"""

import asyncio
import json
import re
from collections import Counter

from aiohttp import web
from workloads import WORKLOADS, note_ending

JOB = re.compile(rb"job-\d{3}")
STREAMING = re.compile(rb'"stream": ?true')
tally = Counter()


async def complete(request):
    workload = WORKLOADS[request.match_info["workload"]]
    body = await request.read()
    job = JOB.search(body)[0].decode()
    step = body.count(b'"tool_call_id"')  # so a contestant advances only by sending its whole history
    tally["requests"] += 1
    if workload.tool == "read" and step and body.rfind(note_ending(step - 1).encode()) < 0:
        tally["missing results"] += 1
    await asyncio.sleep(workload.latency_seconds)

    message, finish_reason = {"role": "assistant", "content": "Done."}, "stop"
    if step < workload.steps:
        function = {"name": workload.tool, "arguments": json.dumps(workload.arguments(job, step))}
        call = {"index": 0, "id": f"call-{job}-{step}", "type": "function", "function": function}
        message, finish_reason = message | {"content": None, "tool_calls": [call]}, "tool_calls"
    tokens = len(body) // 4
    usage = {"prompt_tokens": tokens, "completion_tokens": 30, "total_tokens": tokens + 30}
    reply = {"id": f"reply-{job}-{step}", "created": 0, "model": "bench", "usage": usage}
    choice = {"index": 0, "finish_reason": finish_reason}
    if STREAMING.search(body):
        chunk = reply | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        return web.Response(
            text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream"
        )
    return web.json_response(
        reply | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    )


async def take_tally(_request):
    response = web.json_response(tally)
    tally.clear()
    return response


async def serve():
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/{workload}/v1/chat/completions", complete), web.post("/tally", take_tally)])
    server = web.AppRunner(app, access_log=None)
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0, backlog=1024).start()
    print("http://{}:{}".format(*server.addresses[0]), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
