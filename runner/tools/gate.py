"""Stands between an agent's call and its tool: lets it through, refuses it, or parks it for a person."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.text import clip, one_line
from runner.models.messages import Json, Reply
from runner.run import events, requests
from runner.run.context import Run
from runner.run.matching import Call, served_by
from runner.run.task import Task
from runner.tools import policy
from runner.tools.tool import ToolError
from runner.workspace.changes import Changes
from runner.workspace.errors import FileError

WHY_CHARS = 2000
REPEAT = "THIS IS A REPEAT. The same call was made before under this mission: see `runner show`."


class Refused(ToolError):
    """A person or a policy said no."""


@dataclass(frozen=True)
class Gate:
    run: Run
    task: Task
    step: str

    @property
    def is_open(self) -> bool:
        """Whether a built-in tool has nothing to pass."""
        return not (self.run.state.steps or any(catalog.policies for catalog in self.run.catalogs()))

    @property
    def was_asked(self) -> bool:
        """Whether a person has been asked about this call, or it may have been made."""
        state = self.run.state
        attempts = (each.receipt for each in state.attempts_at(self.step))
        return any(step.startswith(f"{self.step}/") for step in state.steps) or any(
            not receipt or receipt.is_receipt for receipt in attempts
        )

    def admit_built_in(self, tool: str, arguments: Json, paths: Sequence[str]) -> str | None:
        """The id of the approval, if the call needs one."""
        return self.admit(*self.judge_built_in(tool, arguments, paths))

    def judge_built_in(self, tool: str, arguments: Json, paths: Sequence[str]) -> tuple[Call, policy.Verdict]:
        call = self._call(tool, arguments, paths)
        return call, self._unless_denied(policy.verdict(self.run.catalogs(), call))

    def admit_outside(
        self, tool: str, arguments: Json, definition: Json, about: str = "", *, is_repeat: bool
    ) -> str | None:
        """`about` is for whoever approves."""
        call, verdict = self.judge_outside(tool, arguments, definition)
        why = f"{REPEAT if is_repeat else ''} {verdict.reason}\n{about}".strip()
        decision = "requireApproval" if is_repeat else verdict.decision
        return self.admit(call, policy.Verdict(decision, why), definition)

    def judge_outside(self, tool: str, arguments: Json, definition: Json) -> tuple[Call, policy.Verdict]:
        path = arguments.get("path")
        call = self._call(tool, arguments, [posixpath.normpath(path)] if isinstance(path, str) else [])
        is_declared, served = policy.is_declared(definition), served_by(definition)
        return call, self._unless_denied(
            policy.verdict(self.run.catalogs(), call, is_declared=is_declared, served=served)
        )

    def visible(self, paths: list[str]) -> list[str]:
        hidden = policy.barred(self.run.catalogs(), self._call("search", {}, ()), paths)
        return [path for path in paths if path not in hidden] if hidden else paths

    def vet(self, changes: Changes) -> None:
        """A command names no path, so it is judged by what it changed."""
        if barred := sorted(policy.unwritable(self.run.catalogs(), self._call("write", {}, ()), changes)):
            raise FileError(
                f"A policy guards {one_line(', '.join(barred), 300)}. Where a person may allow a change, "
                "`write` or `edit` asks them."
            )

    def admit(
        self, call: Call, verdict: policy.Verdict, definition: Json | None = None, preview: Json | None = None
    ) -> str | None:
        run, tool, arguments = self.run, call.tool or "", dict(call.arguments)
        self._unless_denied(verdict)
        earlier = run.state.steps.get(requests.action_step(self.step, tool, arguments))
        if verdict.decision == "allow" and not earlier:
            return None
        if earlier and earlier.is_approved and (objection := run.objection(earlier)):
            run.emit(events.Lapsed(earlier.asked.id, objection))
        reply = self.task.messages[-1]
        said = clip(reply.text, WHY_CHARS) if isinstance(reply, Reply) else ""
        why = "\n".join(filter(None, [verdict.reason, said and f"The agent says: {said}"]))
        decided = requests.permission(
            run,
            self.step,
            tool,
            arguments,
            agent=call.agent,
            why=why,
            paths=call.paths,
            definition=definition,
            preview=preview,
        )
        if refusal := requests.refusal(decided, "this call"):
            raise Refused(f"Not run. {refusal}")
        return decided.id

    def _unless_denied(self, verdict: policy.Verdict) -> policy.Verdict:
        if verdict.decision == "deny":
            raise Refused(
                f"Not run: a policy forbids it, so do not seek another way. {verdict.reason}".strip()
            )
        return verdict

    def _call(self, tool: str, arguments: Json, paths: Sequence[str]) -> Call:
        return Call(self.run.state.started, self.task.agent, tool, arguments, paths)
