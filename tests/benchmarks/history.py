"""Questions about a long history, against DuckDB alone: `python -m tests.benchmarks.history [RUNS]`."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from runner.history import costs
from runner.history.selection import Selection
from tests.history import synthetic
from tests.support.project import RUNNER, new_project

READ = (
    "import duckdb; duckdb.execute(\"CREATE TABLE events AS FROM read_ndjson('runs/*/*/*/journal/*.jsonl')\")"
)
ASK = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())"
OTHERS = [
    ["sql", "SELECT count(*) FROM events"],
    ["costs", "--offline"],
    ["costs", "--by", "revision"],
    ["timeline"],
    ["quality"],
    ["plan"],
    ["report", "--out", "../report.html"],
]


def timed(project, *command, cwd=None):
    began = time.perf_counter()
    done = subprocess.run(command, cwd=cwd or project.path, env=project.env, capture_output=True)
    assert done.returncode in (0, 1) and b"Traceback" not in done.stderr, done.stderr
    return time.perf_counter() - began


def medians(project, *commands, repeats=21):
    """They take turns."""
    rounds = [[timed(project, *command) for command in commands] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def build(project):
    """Its seconds, and the peak memory of all its processes together, git's among them."""
    began, peak = time.perf_counter(), 0
    with project.start("costs", start_new_session=True, cold=True) as process:
        while process.poll() is None:
            sizes = subprocess.run(
                ["ps", "-o", "rss=", "--ppid", str(process.pid), "-p", str(process.pid)], capture_output=True
            )
            peak = max(peak, sum(map(int, sizes.stdout.split())))
            time.sleep(0.2)
    assert process.returncode == 0
    return f"{time.perf_counter() - began:.1f} s, {peak >> 10} MiB"


def adding(project, revisions):
    times = []
    for seed in range(1, 12):
        synthetic.store(project, synthetic.runs(1, revisions, seed=seed))
        times.append(timed(project, RUNNER, "costs"))
    return statistics.median(times)


def main(folder, count):
    empty, project = new_project(folder / "empty"), new_project(folder / "full")
    first, revisions = synthetic.fill(empty, 0), synthetic.fill(project, count)
    project.on_remote("gc", "-q")
    subprocess.run(
        f"git -C {project.remote} archive runner/state runs | tar x", shell=True, cwd=folder, check=True
    )

    print(f"DuckDB reads the journals' files: {timed(project, sys.executable, '-c', READ, cwd=folder):.1f} s")
    print(f"First build, with the fetch: {build(project)}")
    shutil.rmtree(*project.cache.glob("*/sql"))
    print(f"First build, with the journals here: {build(project)}")
    print(project.sql("SELECT count(DISTINCT run) AS runs, count(*) AS events FROM events"))

    definitions = Path(project.runner("sql", "--init").stdout.strip()).read_text().splitlines()
    needed = [line for line in definitions if line.split()[2] in ("runs", "model_calls")]
    query = "".join([*needed, costs.query(Selection(), costs.keys_of(["mission"]))])
    ours, bare = medians(project, [RUNNER, "costs"], [sys.executable, "-c", ASK, query])
    print(f"Warm `runner costs`: {ours:.3f} s; a bare process: {bare:.3f} s; {ours / bare:.2f}x")
    for command in OTHERS:
        once, [again] = timed(project, RUNNER, *command), medians(project, [RUNNER, *command], repeats=3)
        print(f"runner {' '.join(command)}: {once:.2f} s, then {again:.2f} s")
    empty.runner("costs")
    print(
        f"Adding a run: {adding(project, revisions):.2f} s; to an empty history: {adding(empty, first):.2f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10_000)
