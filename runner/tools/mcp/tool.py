"""One tool of a server, as an agent calls it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from mcp import Client, types

from runner.core import clock
from runner.core.text import one_line
from runner.models.messages import Json, ToolSchema
from runner.models.target import Target
from runner.run.context import Run
from runner.run.events import EffectSettled, Noticed
from runner.run.halts import Outage
from runner.tools.desk import TaskDesk
from runner.tools.effectful import ERROR_CHARS, KEPT_CHARS, Effectful
from runner.tools.gate import Refused
from runner.tools.mcp import resources, showing, terms
from runner.tools.mcp.connection import Connection
from runner.tools.mcp.line import Lost, Undelivered
from runner.tools.mcp.results import result_of
from runner.tools.mcp.session import Rejected
from runner.tools.policy import TAKEN_AWAY
from runner.tools.tool import ToolError, decoded

KEY = "runner/idempotencyKey"  # in a call's `_meta`
NOT_REPEATED = (
    "This call may have been made already, and it is no longer safe to repeat. Check before you do."
)


@dataclass(frozen=True)
class Grant:
    """A server, as one agent has it."""

    run: Run
    connection: Connection
    stands: Callable[[], bool]  # in today's specs
    targets: Sequence[Target]
    is_rehearsal: bool

    def notice(self, text: str) -> None:
        """Once in each turn of the run."""
        if text not in self.connection.noticed:
            self.connection.noticed.add(text)
            self.run.emit(Noticed(f"MCP server {self.connection.name}: {text}"))

    def notice_fault(self, fault: str) -> None:
        self.notice(f"Its tools are not available. {fault}")


class Served(Effectful):
    def __init__(self, grant: Grant, remote: str, schema: ToolSchema, begun: Collection[str] = ()) -> None:
        """`begun` has the arguments of calls that were asked for or made, under whatever schema."""
        server, spec = grant.connection.name, grant.connection.spec
        source, definition = (
            "mcp_extension" if spec.extension else "mcp_remote",
            terms.definition_of(server, spec, remote),
        )
        super().__init__(schema, spec.effect_of(remote), source, definition, spec.timeout, grant.is_rehearsal)
        self.origin = {"server": server, "transport": spec.transport_in_use, "remote_name": remote}
        self._grant, self._connection, self._remote, self._begun = grant, grant.connection, remote, begun
        self._fault = ""

    def parse(self, text: str) -> Json:
        arguments: Json = decoded(text, "") if text in self._begun else super().parse(text)
        return arguments

    async def prepare(self, desk: TaskDesk) -> None:
        run, server = desk.shell.run, self._connection.name
        specs = [terms.offering(catalog, server, self._remote) for catalog in run.catalogs()]
        made = (each.intent.effect for each in run.state.attempts_at(desk.step))
        attempts = [each for each in made if each != "workspace"]
        self.effect = terms.strictest(
            [self.effect, *attempts, *(spec.effect_of(self._remote) for spec in specs if spec)]
        )
        if all(specs) and self._grant.stands():
            self._fault = await self._connection.fault()

    async def call(self, desk: TaskDesk, arguments: Json) -> str:
        try:
            return await super().call(desk, arguments)
        except Outage as outage:
            if not isinstance(fault := outage.__cause__, Undelivered):
                raise
            self._grant.notice_fault(str(fault))
            if desk.gate.was_asked:
                raise  # the run waits, and the person's decision is kept
            raise ToolError(
                f"Not run: the MCP server {self._connection.name} is not available. {fault}"
            ) from None

    def admit(self, desk: TaskDesk, arguments: Json, *, is_repeat: bool) -> str | None:
        """Nobody is asked to approve a call that cannot be made."""
        gate, server = desk.gate, self._connection.name
        if not self._grant.stands():
            raise Refused(f"Not run. {TAKEN_AWAY}")
        gate.judge_outside(self.name, arguments, self.definition)
        made = (each for each in gate.run.state.attempts_at(desk.step) if each.outcome != "not_done")
        if self.effect == "external" and any(each.intent.approval for each in made):
            raise ToolError(NOT_REPEATED)  # it was idempotent then, and its approval is used up
        is_listed, approval = self._remote in self._connection.listing.tools, None
        if gate.was_asked or (is_listed and not self._fault):
            about = f"The MCP server {server} says of this tool: {one_line(self.schema.description, 500)}"
            approval = gate.admit_outside(self.name, arguments, self.definition, about, is_repeat=is_repeat)
        if self._fault:
            down = f"{self.name} waits for the MCP server {server}. {self._fault}"
            raise Outage("ToolNotStarted", down) from Undelivered(self._fault)
        if not is_listed:
            self._grant.notice(f"It no longer has the tool {one_line(self._remote)}, so a call was not made.")
            raise ToolError(f"Not run: the MCP server {server} no longer has this tool.")
        return approval

    async def launch(
        self, desk: TaskDesk, arguments: Json, id: str, key: str | None, deadline: datetime
    ) -> EffectSettled:
        connection, remote, elapsed = self._connection, self._remote, clock.stopwatch()

        async def request(client: Client) -> types.CallToolResult:
            if remote in resources.RESOURCE_TOOLS:
                return await resources.use(client, remote, arguments)
            meta = cast(types.RequestParamsMeta, {KEY: key}) if key else None
            return await client.call_tool(remote, arguments, meta=meta)

        try:
            answer = await connection.ask(request, deadline, may_repeat=key is None)
        except Rejected as error:
            return EffectSettled(
                id, "failed", connection.kept(f"It failed: {error}", ERROR_CHARS), None, elapsed()
            )
        except Lost as error:
            said = connection.kept(
                f"No answer came from the MCP server {connection.name}.\n{error}", ERROR_CHARS
            )
            return EffectSettled(id, "unknown", said, None, elapsed())
        result = result_of(answer)
        if unseen := await showing.show(desk, self._grant.targets, result.images):
            result.parts.append(f"You cannot be shown: {', '.join(unseen)}.")
        said = connection.kept(f"It failed: {result.text}" if answer.is_error else result.text, KEPT_CHARS)
        return EffectSettled(id, "failed" if answer.is_error else "done", said, None, elapsed())
