"""An agent's call: it is parsed, previewed, admitted and performed, and the result is made to fit."""

from dataclasses import replace

import orjson

from runner.models.messages import Json
from runner.spec.kinds.git import LOOKS
from runner.tools.builtin.output import MAX_BYTES, head, size
from runner.tools.desk import TaskDesk
from runner.tools.git import admitting, performing
from runner.tools.git.place import Place
from runner.tools.git.schema import schema
from runner.tools.schematic import Schematic
from runner.tools.tool import ToolError
from runner.versioning import protocol
from runner.versioning.bench import Terms
from runner.versioning.faults import Fault

_FOR_THE_RECORD = ("protocol", "preview", "hashes")


class GitTool(Schematic):
    def __init__(self, terms: Terms, *, may_change: bool) -> None:
        effect = "workspace" if may_change else "read"
        super().__init__(schema(terms.recipes, may_change=may_change), effect, "built_in")
        self._terms = terms

    def parse(self, text: str) -> Json:
        try:
            return protocol.parse(text).arguments
        except Fault as fault:
            raise ToolError(_text(fault.result)) from None

    async def call(self, desk: TaskDesk, arguments: Json) -> str:
        request = protocol.REQUESTS[arguments["operation"]].model_validate(arguments)
        place = Place(desk.shell, desk.task, desk.copy, replace(self._terms, visible=desk.gate.visible))
        try:
            if request.operation in LOOKS:
                admitting.admit_look(desk, request)
                result = await place.look(request)
            elif self.effect == "read":
                raise Fault("not_allowed", f"You may only look, with: {', '.join(LOOKS)}.")
            else:
                result = await _change(desk, place, request)
        except Fault as fault:
            result = fault.result
        if "error" in result:
            raise ToolError(_text({name: result[name] for name in ("error", "message")}))
        told = {name: part for name, part in result.items() if name not in _FOR_THE_RECORD}
        return await _fitted(desk, told)


async def _change(desk: TaskDesk, place: Place, request: protocol.Request) -> Json:
    run = desk.shell.run
    for effect in run.state.attempts_at(desk.step):
        if effect.receipt and effect.receipt.is_receipt:
            return performing.result_of(effect.receipt)
    asked = admitting.asked_at(run, desk.step)
    admitting.heed_refusal(run, asked)
    try:
        proposal = await performing.propose(place, request)
        if any(each.definition != proposal.definition for each in asked):
            raise Fault("stale_preview", performing.STALE)
    except Fault:
        admitting.void(run, asked)
        raise
    receipt = await performing.perform(
        desk.purse,
        place,
        proposal,
        desk.step,
        lambda: admitting.admit(desk, proposal),
        lambda step: admitting.vet_step(run, [desk.task.agent], step),
    )
    return performing.result_of(receipt)


def _text(result: Json, option: int = 0) -> str:
    """One line of JSON. A patch follows it as it is."""
    rest = orjson.dumps({name: part for name, part in result.items() if name != "patch"}, option=option)
    return "\n".join(filter(None, [rest.decode(), result.get("patch")]))


async def _fitted(desk: TaskDesk, result: Json) -> str:
    if size(text := _text(result)) <= MAX_BYTES:
        return text
    redacted = desk.shell.run.holder.redactor.text
    path = await desk.keep_output(redacted(_text(result, orjson.OPT_INDENT_2)))
    advice = "It was done. Read" if "summary" in result else "Ask for fewer `paths`, or read"
    return f"{head(redacted(text), MAX_BYTES)}\n[Cut here. {advice} all of it in {path}.]"
