"""Runs each command in a container of its own. `launcher/container.py` supervises it."""

import asyncio
import math
import os
import shutil
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.text import clip
from runner.sandbox import seccomp
from runner.sandbox.bubblewrap import WORKSPACE
from runner.sandbox.command import Command, Image, Outcome
from runner.sandbox.containers import evidence, options
from runner.sandbox.containers.engine import Engine
from runner.sandbox.containers.limits import Limits
from runner.sandbox.containers.records import Record, Records
from runner.sandbox.launcher.container import ENGINE_SECONDS, KILLED, ORDERS, START_SECONDS, TETHER
from runner.sandbox.launching import launch, receive_listeners
from runner.sandbox.proxy.server import Proxy
from runner.sandbox.streams import Streams
from runner.sandbox.supervision import run_on, supervise

COMMAND_CHARS = 2000
GRACE_SECONDS = START_SECONDS + 4 * ENGINE_SECONDS  # the most that its supervisor waits for the engine


@dataclass
class Containers:
    engine: Engine
    image: Image
    limits: Limits
    user: str
    records: Records

    confined = True

    @property
    def name(self) -> str:
        return self.engine.name

    def mount_point(self, folder: Path) -> Path:
        return WORKSPACE

    def require_hosts(self) -> None:
        """Its trial had hosts, if the workspace has."""

    async def run(self, command: Command) -> Outcome:
        async with self._stay(command) as stay:
            stay.end(await supervise(command, stay.start, stay.log.add, GRACE_SECONDS))
        return stay.outcome

    async def run_on(self, command: Command, streams: Streams) -> Outcome:
        async with self._stay(command) as stay:
            stay.end(await run_on(streams, command, stay.start, grace=GRACE_SECONDS))
        return stay.outcome

    async def attach(self, command: Command) -> int:
        from runner.sandbox.attaching import attach

        return await attach(command, self.run_on)

    @asynccontextmanager
    async def _stay(self, command: Command) -> AsyncIterator["_Stay"]:
        owner = command.owner
        script = owner.redactor.text(command.script).encode(errors="replace").decode()
        facts = {
            "run": owner.run,
            "run_started_at": owner.started_at,
            "engine": self.name,
            "image": self.image.name,
            "image_id": self.image.id,
            "command": clip(script, COMMAND_CHARS),
            "timeout": command.timeout if math.isfinite(command.timeout) else None,
        }
        async with AsyncExitStack() as stack:
            stay = _Stay(self, stack.enter_context(self.records.new(owner.run, facts)), command, stack)
            try:
                yield stay
            except RunnerError:
                stay.has_fault = True
                raise
            finally:
                await asyncio.to_thread(stay.close)


class _Stay:
    """One container, from its record to its evidence."""

    def __init__(self, sandbox: Containers, record: Record, command: Command, stack: AsyncExitStack) -> None:
        self._sandbox, self._record, self._command, self._stack = sandbox, record, command, stack
        self._pipes = record.folder / "pipes"
        self._proxy = Proxy(command.hosts, command.service) if command.filtered else None
        self._is_launched = False
        self.log = evidence.Log(record, command.owner.redactor)
        self.outcome = Outcome(None, "")
        self.has_fault = False
        self._why = "its command was cancelled"

    def start(self, shell: list[bytes], streams: Streams, lifeline: int) -> None:
        command, engine, proxy = self._command, self._sandbox.engine, self._proxy
        is_merged = streams.errors == streams.output
        piped = [
            name for name, file in streams._asdict().items() if not (streams.terminal and os.isatty(file))
        ]
        piped = [name for name in piped if not (name == "errors" and is_merged)]
        variables = options.environment(command)
        plan = {
            "container": self._record.container,
            "record": str(self._record.folder),
            "pipes": str(self._pipes),
            "piped": piped,
            "engine": engine.program,
            "environment": engine.environment,
            "arguments": self._arguments(piped, bool(streams.terminal)),
            "orders": options.orders(
                shell, proxy.environment(variables) if proxy else variables, is_merged=is_merged
            ),
            "doors": [(*each,) for each in proxy.addresses] if proxy else [],
        }
        self._pipes.mkdir()
        for name in *piped, TETHER, ORDERS:
            os.mkfifo(self._pipes / name, 0o600)
        if proxy:
            with self._channel_to(proxy) as far_end:
                launch(plan, streams, lifeline, far_end.fileno())
        else:
            launch(plan, streams, lifeline)
        self._is_launched = True

    def _arguments(self, piped: list[str], has_terminal: bool) -> list[str]:
        sandbox, name = self._sandbox, self._record.container
        (profile := self._record.folder / "seccomp.json").write_text(seccomp.container_profile())
        return [
            *("run", f"--name={name}", f"--label={sandbox.records.label}", f"--user={sandbox.user}"),
            *options.CONFINEMENT,
            f"--security-opt=seccomp={profile}",
            *sandbox.limits.options(),
            *options.of_engine(sandbox.name, self._command.timeout),
            *options.of_command(self._command, self._pipes),
            *(("--interactive", "--tty", "--detach-keys=") if has_terminal else ()),
            *options.entry(sandbox.image.id, name, piped),
        ]

    def _channel_to(self, proxy: Proxy) -> socket.socket:
        """On which the supervisor sends the sockets that listen in the container."""
        channel, far_end = socket.socketpair()
        loop = asyncio.get_running_loop()

        def serve() -> None:
            loop.remove_reader(channel)
            with suppress(OSError):  # then the command never starts, and the lifeline says why
                proxy.serve(receive_listeners(channel, len(proxy.addresses)))

        loop.add_reader(self._stack.enter_context(channel), serve)
        self._stack.callback(loop.remove_reader, channel)
        self._stack.push_async_callback(proxy.close)
        return far_end

    def end(self, outcome: Outcome) -> None:
        """Adds what only the record and the proxy know."""
        record, exit_code = Record.read(self._record.folder), outcome.exit_code
        remarks = self._proxy.remarks.lines() if self._proxy else []
        self._why = "" if exit_code is not None else outcome.output.rpartition("\n")[2].strip("[]")
        if exit_code and (order := record.last("stopping")):
            exit_code, said = None, f": {order['reason']}" if order["reason"] else ""
            self._why = f"stopped: by {order['by']}{said}"
            remarks.append(f"[{self._why}]")
        elif exit_code == KILLED and (memory := self._sandbox.limits.memory):  # engines often miss the cause
            remarks.append(f"[killed: probably over the memory limit of {memory >> 20:,} MiB]")
        self.outcome = Outcome(exit_code, outcome.output).with_remarks(remarks)

    def close(self) -> None:
        record, exit_code = Record.read(self._record.folder), self.outcome.exit_code
        if self._is_launched and not record.last("removed", "kept", "reclaimed"):  # its supervisor died
            with suppress(RunnerError, OSError):  # or it is leaked, and a later pass tries again
                self._sandbox.engine.remove(record.container)
                record.note("removed")
                record = Record.read(record.folder)
        if not self._is_launched or (exit_code == 0 and not (record.is_preserved or record.has_container)):
            return record.discard()
        with suppress(OSError):  # the command's outcome counts for more than its evidence
            self._keep_evidence(record)
        return self._sandbox.records.prune(self._sandbox.records.all())

    def _keep_evidence(self, record: Record) -> None:
        command, exit_code = self._command, self.outcome.exit_code
        shutil.rmtree(self._pipes)
        if self.outcome.output:
            self.log.replace(self.outcome.output)
        # `setup` has credentials, and may write them in a form that no redactor knows.
        evidence.keep_changes(
            record, command.folder, command.owner.redactor, with_contents=not command.network
        )
        state = "failed" if exit_code or self.has_fault else "stopped" if exit_code is None else "succeeded"
        why = "the sandbox failed" if self.has_fault else self._why.removeprefix("stopped: ")
        record.note("ended", state=state, exit_code=exit_code, reason=why)
