"""Skips a test on a machine that lacks what it needs. In CI, where nothing is lacking, a skip fails."""

import os
import shutil
import signal
from functools import cache
from pathlib import Path

import pytest

from runner.sandbox.choice import survey

# A shell starts a background job deaf to Ctrl-C. Every child would inherit that, from the survey's on.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

WORKING_SANDBOXES = [name for name, fault in survey() if fault is None]
PROGRAMS = Path(__file__).parents[2] / ".programs/bin"  # made by .ci/programs
WITH_PROGRAMS = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}


@cache
def find(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:{PROGRAMS}")


def need(*programs):
    if missing := [program for program in programs if not find(program)]:
        pytest.skip(f"{missing[0]} is not installed")


def need_sandbox(name="auto"):
    if name not in ("unconfined", *WORKING_SANDBOXES) and not (name == "auto" and WORKING_SANDBOXES):
        pytest.skip(f"the sandbox {name!r} does not work here")
