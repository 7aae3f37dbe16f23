"""One scratch folder, and the processes that run in it."""

import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass


class Failed(Exception):
    """A contestant broke, or did not do the work."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int  # of the largest single process, children included


class Trial:
    def __init__(self, folder):
        self.folder = folder
        self.work = folder / "work"
        self.work.mkdir()
        # Nothing else is inherited: no key, proxy, tracing switch or git configuration.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}

    def put(self, files):
        for path, text in files.items():
            file = self.work / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def run(self, *command, **env):
        done = subprocess.run(command, cwd=self.work, env=self.env | env, capture_output=True)
        _check(command, done.returncode, done.stdout + done.stderr)
        return done

    def measure(self, *command):
        log = self.folder / "log"
        with log.open("wb") as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.work, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        _check(command, process.returncode, log.read_bytes())
        return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def _check(command, exit_code, output):
    if exit_code:
        words = shlex.join(map(str, command))[:200]
        raise Failed(f"{words} exited with {exit_code}:\n{output[-3000:].decode(errors='replace')}")


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
