"""The console's pages on one long run: `python -m tests.benchmarks.console [STEPS]`. For Linux."""

import html
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, mission, new_project
from tests.support.serving import Gateway, gateway_specs

TRIES = 5
RUN = "/runs/job-1"
PAGES = [
    "/",
    "/runs",
    RUN,
    f"{RUN}/transcript",
    f"{RUN}/transcript?from=0",
    f"{RUN}/diff",
    f"{RUN}/git",
    "/costs",
]


def cpu_seconds(pid):
    """With the children that it has waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(gateway, client, name, path, headers):
    client.get(path, headers=headers)
    started, used = time.perf_counter(), cpu_seconds(gateway.process.pid)
    for _ in range(TRIES):
        page = client.get(path, headers=headers)
        assert page.status_code == (304 if headers else 200), page.text
    took, used = time.perf_counter() - started, cpu_seconds(gateway.process.pid) - used
    each = [f"{1000 * seconds / TRIES:.0f} ms" for seconds in (took, used)]
    print(f"| {name} | {' | '.join(each)} | {len(page.content) >> 10} KiB |")
    return page


def main(steps):
    left = iter(range(steps))

    def respond(request):
        server.requests.clear()
        if "Reply with a summary" in request.prompts[-1] or (step := next(left, None)) is None:
            return say("I wrote files.")
        writing = call("write", path=f"out{step % 100}.txt", content=f"{step:04} " * 100)
        return writing.with_usage(len(str(request.body)) // 4)

    with tempfile.TemporaryDirectory() as folder, ModelServer(respond) as server:
        project, agent = new_project(Path(folder)), {"contextWindow": 32_000, "maxSteps": steps + 1}
        job = mission(budget={"usd": 10_000, "tokens": 10**10})
        project.commit({"specs/crew.yaml": crew(server, agent=agent)} | job | gateway_specs())
        project.runner("init")
        with project.start("reconcile") as process:
            process.communicate()
        with Gateway(project) as gateway:
            client = gateway.signed_in("ana")
            print(f"{client.get(f'/v1{RUN}').json()['events']:,} events\n")
            print("| Page | Time | The server's CPU | Size |\n|---|--:|--:|--:|")
            pages = {path: measure(gateway, client, path, path, {}) for path in PAGES}
            version = html.unescape(re.search('data-version="(.*?)"', pages[RUN].text)[1])
            measure(gateway, client, "Asking whether the run has changed", RUN, {"If-None-Match": version})


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
