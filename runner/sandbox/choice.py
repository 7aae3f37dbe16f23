"""Picks a back end by trying it: being installed does not mean that it works."""

import asyncio
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runner.core.errors import RunnerError
from runner.sandbox.bubblewrap import Bubblewrap
from runner.sandbox.command import Command, Sandbox
from runner.sandbox.host import Host
from runner.sandbox.landlock import Landlock
from runner.sandbox.seatbelt import Seatbelt
from runner.sandbox.unconfined import Unconfined

TRIAL_SECONDS = 30


class BackEnd(NamedTuple):
    make: Callable[[Host], Sandbox]
    platform: str
    remedy: str


BACK_ENDS = {  # best first
    "bubblewrap": BackEnd(Bubblewrap, "linux", "Install bubblewrap and allow it user namespaces"),
    "landlock": BackEnd(Landlock, "linux", "Use Linux 6.12 or later with Landlock enabled"),
    "seatbelt": BackEnd(Seatbelt, "darwin", "Run on macOS, outside any other sandbox"),
}


def choose(setting: str, toolchains: Sequence[str], hidden: Sequence[Path]) -> Sandbox:
    host = Host(toolchains, hidden)
    if setting in BACK_ENDS:
        try:
            return _working(setting, host)
        except RunnerError as error:
            suggestion = f"{BACK_ENDS[setting].remedy}, or set `sandbox: auto` in Settings."
            raise RunnerError(f"The {setting} sandbox does not work here: {error}", suggestion) from error
    if setting == "auto":
        for name in BACK_ENDS:
            with suppress(RunnerError):
                return _working(name, host)
    elif setting not in ("ask", "unconfined"):
        raise RunnerError(f"There is no sandbox named {setting!r}", "Set `sandbox: auto` in Settings.")
    return Unconfined(host)


def survey() -> list[tuple[str, str | None]]:
    """Each back end of this platform, with the reason why it does not work."""
    host = Host((), ())
    return [(name, _fault(name, host)) for name, known in BACK_ENDS.items() if known.platform == sys.platform]


def _fault(name: str, host: Host) -> str | None:
    try:
        _working(name, host)
    except RunnerError as error:
        return error.cause
    return None


def _working(name: str, host: Host) -> Sandbox:
    if BACK_ENDS[name].platform != sys.platform:
        raise RunnerError("it belongs to another operating system")
    sandbox = BACK_ENDS[name].make(host)
    try_out(sandbox, ": > written")
    return sandbox


def try_out(sandbox: Sandbox, script: str, hosts: Sequence[str] = ()) -> str:
    """Its output. In a thread of its own, since the caller's may be running an event loop."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        trial = sandbox.run(Command(script, Path(folder), TRIAL_SECONDS, hosts=hosts))
        outcome = thread.submit(asyncio.run, trial).result()
    if outcome.exit_code != 0:
        raise RunnerError(f"a trial command failed: {outcome.output.strip() or outcome.exit_code}")
    return outcome.output
