"""What `results` costs: `python -m tests.benchmarks.merges [RUNS [COMMITS]]`.

People edit 500 files of 200 lines. Two results in three are squashed with a new message, after somebody
has edited the same file; the rest stay open.
"""

import hashlib
import random
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from runner.models.messages import Prefix
from runner.run import events, layout
from tests.history import synthetic
from tests.support.project import new_project

FILES, LINES, SHELF = 500, 200, "refs/runner/kept/2027-01"
MERGED = "select count(*) filter (merged) as merged, count(*) filter (not merged) as open from results"


def commit(ref, files, parent=""):
    head = f"commit {ref}\ncommitter A <a@example.com> {time.time():.0f} +0000\ndata 4\nEdit\n{parent}"
    return head + "".join(
        f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items()
    )


def story(run, base, path, text):
    told = synthetic.Story(run, None, datetime.now(UTC))
    entry = "100644 " + hashlib.sha1(f"blob {len(text)}\0{text}".encode()).hexdigest()
    told.emit(events.RunStarted("job0", 0, {}, base, "Do it.", None, {}, run, agent="coder-small"))
    told.emit(events.RoundStarted())
    told.emit(events.PrefixStored("p", Prefix("m", "")))
    for data in (
        events.TaskStarted("p", ""),
        events.OutsideWorked({path: entry}),
        events.Merged("work", {path: entry}, []),
    ):
        told.emit(data, "work", "coder-small")
    told.emit(events.Delivered(f"runner/result/{run}", hashlib.sha1(run.encode()).hexdigest(), [path], {}))
    told.emit(events.RunFinished("Succeeded", "ChecksPassed", answer=f"I updated {path}.", shelf=SHELF))
    return told.stored_files()


def fill(project, runs, commits):
    chance, made = random.Random(0), []
    files = {f"src/{n % 20}/{n}.py": [f"value_{n}_{at} = 0\n" for at in range(LINES)] for n in range(FILES)}
    stream = [
        commit(
            "refs/heads/main",
            {path: "".join(each) for path, each in files.items()},
            "from refs/heads/main^0\n",
        )
    ]

    def edit(path, at, text):
        files[path][at] = text
        stream.append(commit("refs/heads/main", {path: "".join(files[path])}))

    for number in range(runs):
        path, at, text = chance.choice(list(files)), chance.randrange(100), f"run = {number}\n"
        made.append(
            (f"job0-{number}", len(stream), path, "".join([*files[path][:at], text, *files[path][at + 1 :]]))
        )
        edit(path, chance.randrange(110, LINES), f"person = {len(stream)}\n")
        if number % 3:
            edit(path, at, text)
        while len(stream) < commits * (number + 1) // runs:
            edit(chance.choice(list(files)), chance.randrange(110, LINES), f"person = {len(stream)}\n")
    stream.append(commit(SHELF, {f"{layout.folder(run)}/file": text for run, _, _, text in made}))
    importing = ["git", "-C", project.remote, "fast-import", "--quiet"]
    subprocess.run(importing, input="".join(stream).encode(), env=project.env, check=True)
    line = project.on_remote("rev-list", "--reverse", "main").split()
    synthetic.store(project, (story(run, line[base], path, text) for run, base, path, text in made))


def timed(what, act):
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done, after = act(), resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = sum(after[:2]) - sum(before[:2])
    print(f"{what}: {time.monotonic() - started:.2f} s, {cpu:.2f} s of CPU", flush=True)
    return done.stdout


def main(runs=10_000, commits=50_000):
    with tempfile.TemporaryDirectory() as folder:
        project = new_project(Path(folder))
        project.commit(synthetic.specs())
        project.runner("init", cold=True)
        fill(project, runs, commits)
        project.git("pull", "-q", "origin", "main")

        def sql(query):
            return lambda: project.runner("sql", query, cold=True)

        timed("the journals alone, first", sql("select count(*) from runs"))
        timed("the journals alone, warm", sql("select count(*) from runs"))
        print(timed("results, first", sql(MERGED)), f"{runs * 2 // 3} should be merged")
        timed("results, warm", sql(MERGED))
        project.commit({"src/0/0.py": "changed\n"})
        timed("results, after one commit", sql(MERGED))
        timed("quality", lambda: project.runner("quality", cold=True))
        place = project.git("grep", "-n", "^run = ", "src").split(":run")[0]
        print(timed("why", lambda: project.runner("why", place, cold=True)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
