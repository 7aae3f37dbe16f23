"""The lead plans, and a person approves the plan or sends it back."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import Field

from runner.mission.attempts import attempt
from runner.mission.job import Job
from runner.run import events, requests
from runner.spec.kinds import Subtask
from runner.tools.tool import Arguments, Desk, Tool, ToolError

MAX_SUBTASKS = 500


class SubmitPlan(Arguments):
    subtasks: list[Subtask] = Field(min_length=1, max_length=MAX_SUBTASKS)


async def plan(job: Job) -> None:
    team, roles = job.brief.team, job.brief.roles
    assert team
    tool = _submit_plan(roles)
    lead = job.worker(team.lead, "plan", tool)

    def prompt(setback: str | None) -> str:
        members = {role: [job.brief.agents[name] for name in names] for role, names in roles.items()}
        changed = list(job.base.difference(job.state.files))
        return job.render("plan", roles=members, changed=changed, setback=setback)

    while True:
        task = await attempt(job, lead, f"{job.state.round.number}:plan", prompt)
        submitted = tool.parse(task.submission or "").subtasks
        subtasks: list[dict[str, Any]] = [
            each.model_dump(by_alias=True, exclude_defaults=True) for each in submitted
        ]
        if team.plan_mode == "manual":
            subject = {"round": job.state.round.number, "subtasks": subtasks}
            decided = requests.decision(job.run, f"{task.id}/{len(task.messages)}", "plan", subject)
            if decided.decision != "approved":
                job.run.emit(events.TaskContinued(job.render("replan", reason=decided.reason)), task.id)
                continue
        return job.run.emit(events.Planned(subtasks), task.id)


def _submit_plan(roles: Collection[str]) -> Tool[SubmitPlan]:
    async def submit(desk: Desk, call: SubmitPlan) -> str:
        if faults := list(_faults(call.subtasks, roles)):
            raise ToolError("\n".join([*faults[:20], "Correct the plan, and call submit_plan again."]))
        return "The plan was submitted."

    description = "Hand in your plan. This ends your turn."
    return Tool("submit_plan", description, SubmitPlan, "read", submit, ends_turn=True)


def _faults(subtasks: list[Subtask], roles: Collection[str]) -> Iterator[str]:
    ids = Counter(subtask.id for subtask in subtasks)
    yield from (f"The id {id!r} is used {count} times." for id, count in ids.items() if count > 1)
    for subtask in subtasks:
        if not re.fullmatch(r"[\w .-]{1,80}", subtask.id):
            yield f"{subtask.id[:80]!r} is no id. Use a few letters, digits and dashes."
        if subtask.role not in roles:
            yield f"{subtask.id}: nobody has the role {subtask.role!r}. The roles are: {', '.join(roles)}."
        yield from (
            f"{subtask.id}: `after` names {id!r}, which is not in this plan."
            for id in subtask.after
            if id not in ids
        )
    try:
        TopologicalSorter({subtask.id: subtask.after for subtask in subtasks}).prepare()
    except CycleError as cycle:
        yield f"These subtasks wait for each other: {' -> '.join(cycle.args[1])}."
