"""A model server that plays a workload's script. It prints its address, then serves.

It shares the cores with the contestant, so it scans a request's bytes and never parses the history.
"""

import asyncio
import re
import time
from collections import Counter

from aiohttp import web

from tests.benchmarks.wires import WIRES, Turn
from tests.benchmarks.workloads import WORKLOADS, note_ending

JOB = re.compile(rb"job-\d{3}")
STREAMING = re.compile(rb'"stream": ?true')
tally = Counter()
answered = {}  # by job
step_seconds = []  # from each reply until all of the next request is here


async def complete(request):
    workload = WORKLOADS[request.match_info["workload"]]
    wire, body = WIRES[workload.wire], await request.read()
    arrived = time.perf_counter()
    job = JOB.search(body)[0].decode()
    step = body.count(wire.result_mark)  # so a contestant advances only by sending its whole history
    tally["requests"] += 1
    if step:
        step_seconds.append(arrived - answered[job])
    if workload.tool == "read" and step and body.rfind(note_ending(step - 1).encode()) < 0:
        tally["missing results"] += 1
    await asyncio.sleep(workload.latency_seconds)

    call = (workload.tool, workload.arguments(job, step)) if step < workload.steps else ()
    turn = Turn(f"{job}-{step}", len(body) // 4, *call)
    if STREAMING.search(body) or "stream" in request.path:
        response = web.Response(text=wire.stream(turn), content_type="text/event-stream")
    else:
        response = web.json_response(wire.whole(turn))
    answered[job] = time.perf_counter()
    return response


async def take_tally(_request):
    response = web.json_response([tally, step_seconds])
    tally.clear()
    step_seconds.clear()
    return response


async def serve():
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post(f"/{{workload}}/{wire.path}", complete) for wire in WIRES.values()])
    app.add_routes([web.post("/tally", take_tally)])
    server = web.AppRunner(app, access_log=None)
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0, backlog=1024).start()
    print("http://{}:{}".format(*server.addresses[0]), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
