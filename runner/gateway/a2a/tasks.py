"""A run as a task, for one caller."""

import mimetypes
from contextlib import suppress
from dataclasses import dataclass

from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus

from runner.api.service import files, runs
from runner.api.service.callers import Caller
from runner.api.service.contexts import context_of
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.core.ids import digest
from runner.gateway.a2a import replying
from runner.gateway.a2a.parts import data_part, quoted
from runner.gateway.assisting import is_for, open_requests
from runner.shapes.approvals import Approval
from runner.shapes.runs import RunDetail

MOST_BYTES, MOST_FILES = 5 * 10**6, 20  # of the files in one reply
_STATES = {
    "Pending": TaskState.TASK_STATE_SUBMITTED,
    "Succeeded": TaskState.TASK_STATE_COMPLETED,
    "Failed": TaskState.TASK_STATE_FAILED,
    "Cancelled": TaskState.TASK_STATE_CANCELED,
}
_FACTS = {"mission", "phase", "reason", "cost_usd", "branch", "pull_request"}


def state_of(phase: str, *, is_asked: bool) -> TaskState:
    if is_asked:
        return TaskState.TASK_STATE_INPUT_REQUIRED
    return _STATES.get(phase, TaskState.TASK_STATE_WORKING)


@dataclass(frozen=True)
class Seen:
    run: RunDetail
    mine: list[Approval]  # what waits for this caller
    others: list[Approval]

    @classmethod
    async def of(cls, service: Service, caller: Caller, id: str) -> "Seen":
        run = await runs.detail(service, caller, id)
        asked = await open_requests(service, caller, run)
        mine = [each for each in asked if is_for(caller, each)]
        return cls(run, mine, [each for each in asked if each not in mine])

    @property
    def context(self) -> str:
        return context_of(self.run.id, self.run.labels)

    @property
    def news(self) -> str:
        """Empty while there is nothing for the caller to do but wait. It differs for each thing to do."""
        marks = self.run.finished_at or [each.id for each in self.mine]
        return digest(marks)[-16:] if marks else ""

    def task(self, artifacts: list[Artifact] | None = None) -> Task:
        task = Task(id=self.run.id, context_id=self.context, status=self.status(), artifacts=artifacts)
        task.metadata.update(self.run.model_dump(include=_FACTS, exclude_none=True))
        return task

    def status(self) -> TaskStatus:
        run, shown = self.run, {"type", "subject", "digest"}
        parts = [Part(text=replying.shown(each)) for each in self.mine] or [Part(text=self._standing())]
        if self.mine:
            parts.append(data_part({"requests": [each.model_dump(include=shown) for each in self.mine]}))
        at = run.finished_at or max((each.requested_at for each in self.mine), default=run.started_at)
        id = self.news or digest([run.id, parts[0].text])[-16:]
        return self.saying(state_of(run.phase, is_asked=bool(self.mine)), parts, id, at)

    def saying(self, state: TaskState, parts: list[Part], id: str, at: str) -> TaskStatus:
        message = Message(
            message_id=id, task_id=self.run.id, context_id=self.context, role=Role.ROLE_AGENT, parts=parts
        )
        status = TaskStatus(state=state, message=message)
        status.timestamp.FromJsonString(at)
        return status

    def _standing(self) -> str:
        run = self.run
        if self.others:
            return (
                f"A request of type {self.others[0].type} waits for somebody else to decide. Tell the user."
            )
        if run.phase == "Suspended":
            return "It is suspended. Tell the user, who can go on with `runner resume`."
        if run.phase == "Pending" or (run.phase == "Waiting" and run.waits_for):
            return "It waits for a runner to take it up."
        if run.reason == "Unchecked":
            return "It succeeded. No check proved that, so it is the agents' word."
        return f"{run.phase} ({run.reason}). {quoted(run.message) if run.message else ''}".strip()


async def artifacts(
    service: Service, caller: Caller, run: RunDetail, room: int = MOST_BYTES
) -> list[Artifact]:
    """Files are left out once they would take more than `room`."""
    if not run.finished_at:
        return []
    found = {"answer": Part(text=run.answer)} if run.answer else {}
    found |= {} if run.output is None else {"output": data_part(run.output)}
    wanted = {"changes.diff": None} if run.files else {}
    paths = wanted | {f"artifacts/{path}": path for path in run.artifacts}
    for name, path in list(paths.items())[: MOST_FILES if room else 0]:
        with suppress(Refusal):  # it has expired, or is too large
            content = await (
                files.artifact(service, caller, run.id, path) if path else files.diff(service, caller, run.id)
            )
            if (room := room - len(content.data)) < 0:
                break
            kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
            found[name] = Part(raw=content.data, filename=name.rpartition("/")[2], media_type=kind)
    if paths:
        delivery = run.model_dump(include={"branch", "pull_request", "files"}, exclude_none=True)
        if left_out := [name for name in paths if name not in found]:
            delivery |= {"left_out": left_out, "see": f"/v1/runs/{run.id}"}
        found["delivery"] = data_part(delivery)
    return [Artifact(artifact_id=name, name=name, parts=[part]) for name, part in found.items()]
