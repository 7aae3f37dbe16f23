"""Linux namespaces: the command gets a file system, a network and a process table of its own."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from runner.core.errors import RunnerError
from runner.sandbox import seccomp
from runner.sandbox.command import Command, Outcome
from runner.sandbox.host import Host
from runner.sandbox.supervision import as_file, supervise
from runner.sandbox.view import View

WORKSPACE = Path("/workspace")
TEMPORARY = Path("/tmp")
HOME = TEMPORARY / "home"

# The supervisor, as process 1: the kernel completes its exit only when all the others are gone.
INIT = r"""
[ $$ = 1 ] && printf '\0' >&2 || exit
exec 3<&2 2>/dev/null
(read -r _ <&3; while :; do kill -KILL -1; done) &
(exec "$@" 2>&1 3<&-)
printf $? >&3
"""


class Bubblewrap:
    name = "bubblewrap"
    confined = True

    def __init__(self, host: Host) -> None:
        program = shutil.which("bwrap")
        if not program:
            raise RunnerError("bwrap is not on PATH")
        self._program = program
        self._host = host
        self._filter = seccomp.namespace_filter() if seccomp.supported() else b""

    def mount_point(self, folder: Path) -> Path:
        return WORKSPACE

    async def run(self, command: Command) -> Outcome:
        return await supervise(command, partial(self._start, command))

    def _start(
        self, command: Command, shell: list[bytes], output: int, lifeline: int
    ) -> subprocess.Popen[bytes]:
        with as_file(self._filter) as filter_file:
            options = b"".join(os.fsencode(word) + b"\0" for word in self._options(command, filter_file))
            with as_file(options) as options_file:
                return subprocess.Popen(
                    [self._program, "--args", str(options_file), "/bin/sh", "-c", INIT, "sandbox", *shell],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=lifeline,
                    pass_fds=[options_file, filter_file] if self._filter else [options_file],
                    env={},  # bwrap itself is not confined, so nothing of the command's may steer it
                    start_new_session=True,
                )

    def _options(self, command: Command, filter_file: int) -> Iterator[str | Path]:
        yield from ("--unshare-all", "--unshare-user", "--cap-drop", "ALL")
        yield from ("--as-pid-1", "--new-session", "--die-with-parent")
        yield from ("--seccomp", str(filter_file)) if self._filter else ("--disable-userns",)
        if command.network:
            yield "--share-net"
        yield from ("--dev", "/dev", "--tmpfs", TEMPORARY, "--dir", HOME)
        yield from (
            "--proc",
            "/proc",
            "--remount-ro",
            "/proc",
        )  # root may write /proc/sys without capabilities
        yield from _mounts(self._host.view(command))
        for file in self._host.home_files:
            yield from ("--symlink", file, HOME / file.name)
        yield from ("--bind", command.folder.absolute(), WORKSPACE, "--chdir", WORKSPACE, "--remount-ro", "/")
        for name, value in self._host.environment(command, HOME, TEMPORARY).items():
            if "\0" in name + value:  # it would start a new option
                raise RunnerError(f"The variable {name!r} holds a NUL", "Remove it from the value.")
            yield from ("--setenv", name, value)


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
