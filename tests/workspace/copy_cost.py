"""Times a mission of four parallel subtasks against a clone and four checkouts.

python -m tests.workspace.copy_cost 5000 50000
"""

import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.model_server import ModelServer, call, say
from tests.support.project import crew, mission, new_project

SUBTASKS = "abcd"
COMMANDS = 3


def team(request):
    if "submit_plan" in request.tools:
        subtasks = [{"id": id, "goal": f"Do {id}.", "role": "implementer"} for id in SUBTASKS]
        return call("submit_plan", subtasks=subtasks)
    if "submit_review" in request.tools:
        return call("submit_review", verdict="approve")
    return call("run", command="mktemp -p .") if request.step < COMMANDS else say("Done.")


def by_git(project, folder):
    """The same work: a clone, a work tree for each subtask, a snapshot after each command, and tidying up."""
    project.git("clone", "-q", "--bare", f"file://{project.remote}", str(folder / "clone"))

    def subtask(id):
        project.git("worktree", "add", "--detach", f"../{id}", cwd=folder / "clone")
        checked_out = time.monotonic()
        for number in range(COMMANDS):
            (folder / id / f"new{number}").touch()
            project.git("add", "-A", cwd=folder / id)
        return checked_out

    with ThreadPoolExecutor(len(SUBTASKS)) as pool:
        checked_out = max(pool.map(subtask, SUBTASKS))
        list(pool.map(shutil.rmtree, [folder / id for id in SUBTASKS]))
    return checked_out


def measure(count, folder, server):
    project = new_project(folder)
    project.git("config", "gc.auto", "0")
    files = {f"src/{n // 1000}/{n // 20 % 50}/file{n}.py": f"value = {n}\n" * 100 for n in range(count)}
    project.commit(files | {"specs/crew.yaml": crew(server), ".gitignore": "*.o\n", **mission(team="dev")})
    project.runner("init")
    start = time.monotonic()
    project.runner("reconcile")
    middle = time.monotonic()
    checked_out = by_git(project, folder / "git")
    print(
        f"{count} files: runner {middle - start:.1f} s; git's checkouts {checked_out - middle:.1f} s, "
        f"with snapshots and removal {time.monotonic() - middle:.1f} s"
    )


if __name__ == "__main__":
    for count in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder, ModelServer(team) as server:
            measure(int(count), Path(folder), server)
