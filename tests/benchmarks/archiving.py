"""What archiving takes, and what it saves a pass on a machine with no cache.

`python -m tests.benchmarks.archiving FOLDER`, for a folder that tests.history.synthetic made. It uses a copy.
"""

import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support.project import Machine


def timed(what, machine, *args, given=None):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, used = time.monotonic(), cpu()
    with tempfile.TemporaryFile("w+") as stdin:
        print(given or "", file=stdin, flush=True)
        stdin.seek(0)
        process = machine.start(*args, stdin=stdin, cold=True)
        said = process.communicate()
    assert process.returncode == 0, said
    size = sum(path.stat().st_size for path in machine.cache.glob("*/own.git/objects/pack/*"))
    print(f"{what}: {time.monotonic() - started:.2f} s, {cpu() - used:.2f} s of CPU, {size >> 10:,} KiB held")


def main(source, folder):
    shutil.copytree(source / "remote.git", remote := folder / "remote.git")
    first = Machine(folder / "machine-0", remote).another()
    first.runner("reconcile", cold=True)
    timed("a cold idle pass", first.another(), "reconcile")
    timed("archive", first, "archive", "--before", "1d")
    timed("a cold idle pass, after", first.another(), "reconcile")
    listed = first.on_remote("show", "runner/state:archive/00.txt")
    timed("a cold look at an archived run", first.another(), "logs", listed.split()[1].rpartition("/")[2])
    timed("a cold SQL build", first.another(), "sql", "select count(*) from events")
    timed("a search for a secret", first, "purge", "--dry-run", "--reason", "None.", given="not-in-any-run")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
