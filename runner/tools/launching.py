"""Starts a Tool's command in a fresh copy of the pinned revision's files."""

import asyncio
import os
import posixpath
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import orjson

from runner.core.errors import RunnerError
from runner.git.repository import FILE, mode_of
from runner.models.messages import Json
from runner.run.effects import NotStarted
from runner.run.halts import Failure, Outage
from runner.sandbox.command import Command
from runner.sandbox.output import KEPT_BYTES
from runner.spec import kinds
from runner.workspace import disk
from runner.workspace.changes import parents
from runner.workspace.scratch import Scratch
from runner.workspace.source import Base

SIGNALS = range(129, 193)  # as a shell reports a death by one


@dataclass(frozen=True)
class Ran:
    exit_code: int | None  # None if it was killed
    output: str
    errors: str = ""


def require_program(base: Base, name: str, spec: kinds.Tool) -> None:
    """So that nobody approves a call that cannot start, and no approval is used up by one."""
    program, path = spec.command[0], spec.env.get("PATH")
    if "/" in program and not program.startswith("/"):
        # A link above it may lead anywhere.
        file = posixpath.normpath(program)
        entry = next(filter(None, map(base.entries.get, [file, *parents(file)])), FILE)
        if mode_of(entry) == FILE:
            advice = "Commit it, after `chmod +x`, and give the mission a new `rerun`."
            raise Failure("ToolMissing", f"{name} runs {program}, which is no executable file. {advice}")
    elif not (isinstance(path, kinds.Secret) or shutil.which(program, path=path)):
        raise Outage("ToolNotStarted", f"{name} runs {program}, which is not installed on this machine.")


async def launch(
    base: Base,
    scratch: Scratch,
    spec: kinds.Tool,
    arguments: Json,
    env: Mapping[str, str],
    deadline: datetime,
) -> Ran:
    from runner.sandbox.outside import run_outside
    from runner.sandbox.supervision import NeverStarted

    folder = scratch.take()
    files, given, errors = folder / "files", folder / "arguments", folder / "errors"
    script = f"exec {shlex.join(spec.command)} <{shlex.quote(str(given))} 2>{shlex.quote(str(errors))}"
    try:
        try:
            folder.mkdir()
            given.write_bytes(orjson.dumps(arguments, option=orjson.OPT_APPEND_NEWLINE))
            errors.touch()
            await asyncio.to_thread(disk.copy, await base.checkout(), files)
        except (RunnerError, OSError) as error:
            raise NotStarted(str(error)) from error
        outcome = await run_outside(Command(script, files, spec.timeout, env), deadline)
        exit_code = None if outcome.exit_code in SIGNALS else outcome.exit_code
        return Ran(exit_code, outcome.output, _end_of(errors))
    except NeverStarted as error:
        raise NotStarted(error.cause) from error
    finally:
        scratch.discard(folder)


def _end_of(file: Path) -> str:
    with file.open("rb") as stream:
        if stream.seek(max(0, os.fstat(stream.fileno()).st_size - KEPT_BYTES)):
            stream.readline()  # which may begin with half of a secret
        return stream.read().decode(errors="replace")
