"""Time and memory along one long conversation: `python -m tests.benchmarks.long_run [STEPS]`. For Linux.

The agent reads 2 KB and writes 0.5 KB in turn, with a window of 32,000 tokens. The server's own time is
left out. The lease is short, so that steps are pushed along the way, as in a run of hours.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, mission, new_project, spec

PARTS = 5
PAGES = {f"page{n}.txt": f"{n} lorem ipsum dolor sit amet\n" * 70 for n in range(50)}


class Timed(ModelServer):
    def __init__(self, steps):
        super().__init__(self._next)
        self.steps, self.samples, self.summaries, self.pid, self.answered = steps, [], 0, None, None

    def _answer(self, path, headers, body):
        self.waited, self.tokens = (
            time.perf_counter() - (self.answered or time.perf_counter()),
            len(body) // 4,
        )
        answer = super()._answer(path, headers, body)
        self.requests.clear()
        self.answered = time.perf_counter()
        return answer

    def _next(self, request):
        if "Reply with a summary" in request.prompts[-1]:
            self.summaries += 1
            return say("I read and wrote. " * 100).with_usage(self.tokens)
        resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        self.samples.append((self.waited, int(resident[1]) / 1024))
        step = len(self.samples)
        reading = call("read", path=f"page{step // 2 % len(PAGES)}.txt")
        writing = call("write", path=f"out{step % 100}.txt", content=f"{step:04} " * 100)
        return (say("Done.") if step > self.steps else reading if step % 2 else writing).with_usage(
            self.tokens
        )


def main(steps):
    with tempfile.TemporaryDirectory() as folder, Timed(steps) as server:
        project, agent = new_project(Path(folder)), {"contextWindow": 32_000, "maxSteps": steps + 1}
        job = mission(budget={"usd": 10_000, "tokens": 10**10})
        settings = {"specs/settings.yaml": spec("Settings", "default", lease="2s")}
        project.commit({"specs/crew.yaml": crew(server, agent=agent)} | PAGES | job | settings)
        project.runner("init")
        with project.start("reconcile", cold=True) as process:
            server.pid = process.pid
            said = process.communicate()
        assert process.returncode == 0, said
        drops = len(project.events("job-1", "output_dropped"))
    print("| Steps | Time for a step | Memory at the end |\n|---|--:|--:|")
    for start in range(0, steps, size := steps // PARTS):
        waits, sizes = zip(*server.samples[start + 1 : start + size + 1], strict=True)
        print(f"| {start + 1:,} to {start + size:,} | {mean(waits) * 1000:.2f} ms | {sizes[-1]:.1f} MiB |")
    print(json.dumps({"drops": drops, "summaries": server.summaries}))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
