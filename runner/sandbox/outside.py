"""Runs a command that merged specs vouch for: unconfined, but with a deadline and none of our secrets."""

import os
from datetime import datetime

from runner.sandbox import host, network
from runner.sandbox.command import Command, Outcome
from runner.sandbox.launching import launch
from runner.sandbox.supervision import supervise

INHERITED = {"PATH", "HOME", "TMPDIR", *host.VARIABLES, *network.VARIABLES}


async def run_outside(command: Command, deadline: datetime) -> Outcome:
    """The supervisor keeps the time too, so the limit holds while the runner is paused."""
    inherited = {name: text for name, text in os.environ.items() if name.upper() in INHERITED}
    plan = {
        "folder": str(command.folder),
        "scratch": [],
        "links": {},
        "environment": {"PWD": str(command.folder), **inherited, **command.env},
        "timeout": command.timeout,
        "deadline": deadline.timestamp(),
    }
    return await supervise(command, lambda shell, *ends: launch({**plan, "shell": shell}, *ends))
