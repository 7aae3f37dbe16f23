"""What an engine is told to start, and the orders that the container then gets."""

import csv
import io
import math
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from runner.core.errors import RunnerError
from runner.sandbox.bubblewrap import HOME, TEMPORARY, WORKSPACE
from runner.sandbox.command import Command
from runner.sandbox.containers.records import SPARE_SECONDS
from runner.sandbox.launcher.container import ORDERS, TETHER
from runner.sandbox.network import RESOLVER_FILES, network_files, network_variables

PIPES = Path("/run/runner")
REDIRECTIONS = {"input": "<", "output": ">", "errors": "2>"}
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "NO_PROXY", "ALL_PROXY")

CONFINEMENT = (
    *("--pull=never", "--read-only", "--cap-drop=ALL", "--ipc=private", "--cgroupns=private"),
    # With SELinux, the other way to let it at the workspace is to relabel the user's files.
    *("--security-opt=no-new-privileges", "--security-opt=label=disable"),
    *("--log-driver=none", "--no-healthcheck", "--stop-signal=KILL", "--stop-timeout=0"),
    *(f"--tmpfs={folder}:rw,exec,mode=1777" for folder in (TEMPORARY, HOME)),
    "--tmpfs=/run/secrets:ro",  # where podman would put the machine's subscription keys
)


def of_engine(engine: str, timeout: float) -> Iterator[str]:
    if engine == "docker":
        # It passes on the proxies of its own settings, with their logins. A name alone unsets one.
        yield from (f"--env={name}" for proxy in PROXIES for name in (proxy, proxy.lower()))
        return
    yield from ("--http-proxy=false", "--env-host=false", "--image-volume=ignore", "--pid=private")
    if math.isfinite(timeout):  # for when the runner, which keeps the time, is paused
        yield f"--timeout={math.ceil(timeout) + 2 * SPARE_SECONDS}"


def of_command(command: Command, pipes: Path) -> Iterator[str]:
    yield f"--network={'host' if command.network else 'none'}"
    yield from (_mount(command.folder.absolute(), WORKSPACE), f"--workdir={WORKSPACE}")
    yield _mount(pipes, PIPES, "readonly")
    settings = network_files(network_variables()) if command.online else []
    for path in dict.fromkeys([*command.readable, *settings]):
        # The engine writes the resolver's files, and a mount point in the workspace would stay there.
        if os.access(path, os.F_OK) and path not in RESOLVER_FILES and not path.is_relative_to(WORKSPACE):
            yield _mount(path, path, "readonly")


def _mount(source: Path, target: Path, *flags: str) -> str:
    """As a line of CSV, so that no name can add an option."""
    line = io.StringIO()
    csv.writer(line).writerow(["type=bind", f"source={source}", f"target={target}", *flags])
    return f"--mount={line.getvalue().rstrip()}"


def entry(image_id: str, name: str, piped: Iterable[str]) -> list[str]:
    """The container's name is an argument, by which its first process can be recognised."""
    opening = " ".join(f"{REDIRECTIONS[stream]}{PIPES / stream}" for stream in piped)
    return [
        "--entrypoint=/bin/sh",
        image_id,
        "-c",
        f"exec {opening} 4<{PIPES / TETHER}; . {PIPES / ORDERS}",
        name,
    ]


def environment(command: Command) -> dict[str, str]:
    """On top of the image's own."""
    variables = {"LANG": "C.UTF-8", "TERM": "dumb", "HOME": str(HOME), "TMPDIR": str(TEMPORARY)}
    variables |= {"TZ": zone} if (zone := os.environ.get("TZ")) else {}
    return variables | (network_variables() if command.online else {}) | dict(command.env)


def orders(shell: Sequence[bytes], variables: Mapping[str, str], *, is_merged: bool) -> bytes:
    """For process 1, whose end is that of all the others. In braces, so that a part of it does nothing."""
    for name, value in variables.items():
        if "\0" in name + value:
            raise RunnerError(f"The variable {name!r} holds a NUL", "Remove it from the value.")
    exports = shlex.join(f"{name}={value}" for name, value in variables.items())
    script = f"""{{
    trap : INT QUIT
    exec 3>&{1 if is_merged else 2} 2>/dev/null
    (read -r _ <&4; while :; do kill -KILL -1; done) &
    set -- "$(command -v bash || echo /bin/sh)" {shlex.join(map(os.fsdecode, shell[1:]))}
    (exec 2>&3 3>&- 4<&-; export {exports}; exec "$@")
    exit $?
    }}\n"""
    return os.fsencode(script)
