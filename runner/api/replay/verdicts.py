"""Holds what the policies say of a call against what became of it."""

from runner.api.replay.tape import Tape
from runner.api.replay.wording import Act, spelled
from runner.history import operations
from runner.mission.brief import Brief
from runner.models.messages import Json, Part
from runner.run import events
from runner.run.matching import Call
from runner.run.shell import UNCONFINED
from runner.spec.kinds.git import GIT, LOOKS
from runner.tools.calls import AnyTool
from runner.tools.desk import TaskDesk
from runner.tools.gate import REPEAT, Refused
from runner.tools.schematic import Schematic
from runner.tools.tool import ToolError
from runner.workspace.errors import FileError

# From the loosest.
_WORDS = {"allow": "may call", "requireApproval": "needs approval to call", "deny": "is forbidden to call"}
_STRICTNESS = list(_WORDS)

Verdict = tuple[str, str]  # a decision, and what the agent is told of a denial


async def compare(tape: Tape, desk: TaskDesk, tool: AnyTool, call: Part, briefs: tuple[Brief, Brief]) -> bool:
    """Says whether the pinned specs explain what was recorded.

    They need not: a call also meets the specs merged since the run began, which the journal does not name.
    """
    data = tape.due.data
    if isinstance(data, events.ToolFinished) and data.outcome in ("skipped", "cut_off"):
        return True
    pinned = await _verdict(tape, desk, tool, call, briefs[0])
    now = pinned if briefs[1] is briefs[0] else await _verdict(tape, desk, tool, call, briefs[1])
    if not (pinned and now):
        return True
    asked = [each.asked for step, each in tape.state.steps.items() if step.startswith(f"{desk.step}/")]
    asked += [data] if isinstance(data, events.Requested) and data.type == "action" else []
    decision = data.decision if isinstance(data, events.ToolFinished) else _STRICTNESS[bool(asked)]
    # A call can fail before anybody is asked, and can be forbidden after somebody was.
    was_moot = isinstance(data, events.ToolFinished) and data.outcome == "error" and decision == "allow"
    excess = _STRICTNESS.index(decision) - _STRICTNESS.index(pinned[0])
    is_changed = now != pinned and (now[0] != decision or now[0] == pinned[0])
    if is_changed or (excess < 0 and not was_moot):
        recorded = (decision, pinned[1] if decision == pinned[0] else "")
        tape.compare(_act(call, recorded), _act(call, now))
    is_tightened = excess > 0 and not any(REPEAT in each.why or each.why == UNCONFINED for each in asked)
    if is_tightened and isinstance(data, events.ToolFinished):
        tape.trust(f"{tool.name} was held back by its own limits, or by specs merged during the run")
    return not is_tightened


def _of_git(tape: Tape, desk: TaskDesk, arguments: Json, brief: Brief) -> Verdict | None:
    """No operation is worked out again, so only one whose request or intent is due has its paths at hand."""
    data, paths = tape.due.data, list[str]()
    if isinstance(data, events.Requested):
        arguments, paths = data.subject["arguments"], data.paths
    elif isinstance(data, events.EffectIntended):
        arguments, paths = data.arguments, data.paths
    elif arguments["operation"] not in LOOKS:
        return None
    call = Call(tape.state.started, desk.task.agent, GIT, arguments, paths)
    verdict = operations.verdict(brief.pinned.catalog, brief.name, call)
    return verdict.decision, verdict.reason if verdict.decision == "deny" else ""


def _act(call: Part, verdict: Verdict) -> Act:
    return Act(f"{_WORDS[verdict[0]]} {call.tool}", spelled({"arguments": call.text, "refusal": verdict[1]}))


async def _verdict(tape: Tape, desk: TaskDesk, tool: AnyTool, call: Part, brief: Brief) -> Verdict | None:
    """None if the call does not get as far as the gate."""
    run = desk.shell.run
    in_use, run.catalogs = run.catalogs, lambda: [brief.pinned.catalog]
    try:
        if tool.name == GIT and isinstance(tool, Schematic) and not tool.is_outside:
            return _of_git(tape, desk, tool.parse(call.text), brief)
        if isinstance(tool, Schematic):
            return tool.judge(desk, tool.parse(call.text)), ""
        return "allow" if tool.ends_turn else await desk.judged(tool.name, tool.parse(call.text)), ""
    except Refused as refusal:
        return "deny", str(refusal)
    except (ToolError, FileError):
        return None
    finally:
        run.catalogs = in_use
