"""Linux namespaces: the command gets a file system, a network and a process table of its own."""

import os
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core.errors import RunnerError
from runner.core.memo import memoized
from runner.sandbox import seccomp
from runner.sandbox.command import Command, Outcome
from runner.sandbox.host import Host
from runner.sandbox.streams import Streams
from runner.sandbox.supervision import as_file, run_on, supervise
from runner.sandbox.view import View

if TYPE_CHECKING:
    from runner.sandbox.gate import Gate

WORKSPACE = Path("/workspace")
TEMPORARY = Path("/tmp")
HOME = TEMPORARY / "home"

# The supervisor, as process 1: the kernel completes its exit only when all the others are gone.
INIT = r"""
[ $$ = 1 ] && printf '\0' >&2 || exit
exec 3<&2 2>/dev/null
(read -r _ <&3; while :; do kill -KILL -1; done) &
(exec "$@" 2>{errors} 3<&-)
printf $? >&3
"""
# A session's leader gets the first terminal that it opens. Keys that send signals are for the command alone.
TAKE_TERMINAL = "trap : INT QUIT; : </dev/console"


class Bubblewrap:
    name = "bubblewrap"
    confined = True
    image = None

    def __init__(self, host: Host) -> None:
        program = shutil.which("bwrap")
        if not program:
            raise RunnerError("bwrap is not on PATH")
        self._program = program
        self._host = host
        self._filter = seccomp.namespace_filter() if seccomp.supported() else b""

    def mount_point(self, folder: Path) -> Path:
        return WORKSPACE

    def require_hosts(self) -> None:
        """Each command has a network of its own, so any list can be held to."""

    async def run(self, command: Command) -> Outcome:
        async with _gate(command) as gate:
            outcome = await supervise(command, partial(self._start, gate, command))
        return _with_remarks(outcome, gate)

    async def run_on(self, command: Command, streams: Streams) -> Outcome:
        async with _gate(command) as gate:
            outcome = await run_on(streams, command, partial(self._start, gate, command))
        return _with_remarks(outcome, gate)

    async def attach(self, command: Command) -> int:
        from runner.sandbox.attaching import attach

        return await attach(command, self.run_on)

    def _start(
        self, gate: "Gate | None", command: Command, shell: list[bytes], streams: Streams, lifeline: int
    ) -> subprocess.Popen[bytes]:
        merged = streams.errors == streams.output
        # By its path, since sh cannot name a descriptor above 9.
        init = INIT.format(errors="&1" if merged else f"/dev/fd/{streams.errors}")
        init = TAKE_TERMINAL + init if streams.terminal else init
        with as_file(self._filter) as filter_file:
            words = self._options(command, filter_file, streams.terminal, gate)
            with as_file(os.fsencode("\0".join(map(str, words)) + "\0")) as options_file:
                process = subprocess.Popen(
                    [self._program, "--args", str(options_file), "/bin/sh", "-c", init, "sandbox", *shell],
                    stdin=streams.input,
                    stdout=streams.output,
                    stderr=lifeline,
                    pass_fds=[
                        options_file,
                        *([filter_file] if self._filter else []),
                        *([] if merged else [streams.errors]),
                        *(gate.files if gate else []),
                    ],
                    env={},  # bwrap itself is not confined, so nothing of the command's may steer it
                    start_new_session=True,
                )
        if gate:
            gate.open(process.pid, lifeline)
        return process

    def _options(
        self, command: Command, filter_file: int, terminal: str | None, gate: "Gate | None"
    ) -> Iterator[str | Path]:
        yield from ("--unshare-all", "--unshare-user", "--cap-drop", "ALL")
        yield from ("--as-pid-1", "--new-session", "--die-with-parent")
        yield from ("--seccomp", str(filter_file)) if self._filter else ("--disable-userns",)
        if command.network:
            yield "--share-net"
        yield from ("--dev", "/dev", "--tmpfs", TEMPORARY, "--dir", HOME)
        if terminal:
            yield from ("--dev-bind", terminal, "/dev/console")
        yield from (
            "--proc",
            "/proc",
            "--remount-ro",
            "/proc",
        )  # root may write /proc/sys without capabilities
        yield from _kept_mounts(self._host.view(command))
        for file in self._host.home_files:
            yield from ("--symlink", file, HOME / file.name)
        yield from ("--bind", command.folder.absolute(), WORKSPACE, "--chdir", WORKSPACE, "--remount-ro", "/")
        environment = self._host.environment(command, HOME, TEMPORARY)
        if gate:
            yield from gate.options
            environment = gate.proxy.environment(environment)
        for name, value in environment.items():
            if "\0" in name + value:  # it would start a new option
                raise RunnerError(f"The variable {name!r} holds a NUL", "Remove it from the value.")
            yield from ("--setenv", name, value)


@asynccontextmanager
async def _gate(command: Command) -> AsyncIterator["Gate | None"]:
    if not command.filtered:
        yield None
        return
    from runner.sandbox.gate import Gate

    async with aclosing(Gate(command.hosts, command.service)) as gate:
        yield gate


def _with_remarks(outcome: Outcome, gate: "Gate | None") -> Outcome:
    return outcome.with_remarks(gate.proxy.remarks.lines()) if gate else outcome


@memoized(limit=256)
def _kept_mounts(view: View) -> tuple[str, ...]:
    return tuple(map(str, _mounts(view)))


def _mounts(view: View) -> Iterator[str | Path]:
    covered = []
    for path, readable in view.boundaries():
        if readable:
            yield from ("--ro-bind", path, path)
        elif path.is_dir():
            yield from ("--tmpfs", path)
            covered.append(path)
        else:
            yield from ("--ro-bind", os.devnull, path)
    for link, target in view.links.items():
        if not view.shows(link):
            yield from ("--symlink", target, link)
    for path in covered:  # last, since mount points are made inside them
        yield from ("--remount-ro", path)
