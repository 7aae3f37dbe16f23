"""Questions about a long history through the gateway: `python -m tests.benchmarks.gateway_history [RUNS]`."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.history import synthetic
from tests.support.project import new_project
from tests.support.serving import Gateway, gateway_specs

SQL = "SELECT mission, sum(model_calls.cost_usd) FROM runs JOIN model_calls USING (run) GROUP BY ALL"
QUESTIONS = [
    ("GET", "/v1/costs", None),
    ("GET", "/v1/quality", None),
    ("GET", "/v1/specs", None),
    ("POST", "/v1/sql", {"sql": SQL}),
    ("POST", "/v1/sql", {"sql": "SELECT count(*) FROM events"}),
]


def timed(client, method, path, body):
    time.sleep(0.5)  # as between a person's questions, in which the next query's process starts
    began = time.perf_counter()
    client.request(method, path, json=body).raise_for_status()
    return time.perf_counter() - began


def main(folder, count):
    synthetic.fill(project := new_project(folder), count)
    project.commit(gateway_specs())
    with Gateway(project) as gateway:
        for name in ("root", "ana"):
            for question in QUESTIONS:
                first, *later = (timed(gateway.as_(name), *question) for _ in range(4))
                print(f"{name}: {first:.3f} s, then {median(later):.3f} s: {question[1]} {question[2] or ''}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10_000)
