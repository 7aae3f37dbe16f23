"""The models and tools of a replay: recorded replies, and recorded results for what has effects."""

from collections.abc import Mapping
from dataclasses import replace

from runner.agent.asking import Chats, ProviderDown
from runner.agent.engine import Engine
from runner.agent.stage import Stage
from runner.api.replay import cues, verdicts
from runner.api.replay.tape import Diverged, Tape
from runner.api.replay.unrecorded import beyond_the_journal, settings_of, terms_of
from runner.api.replay.wording import Act
from runner.core.text import one_line
from runner.mission.brief import Brief
from runner.mission.copies import copy_of, files_of
from runner.mission.job import Job
from runner.models.messages import Part
from runner.run import events
from runner.spec.kinds import Agent
from runner.tools.calls import AnyTool, perform
from runner.tools.desk import TaskDesk
from runner.workspace.changes import Changes
from runner.workspace.copy import Copy

FILE_TOOLS = ("read", "search", "write", "edit")
# Each result follows from the journal, the files and the specs. A tool that is not named here never runs.
RUN_AGAIN = (*FILE_TOOLS, "task", "skill", "set_output", "ask_user", "submit_plan", "submit_review")


class Playback(Stage):
    runs_commands = False
    job: Job

    def __init__(self, tape: Tape, pinned: Brief) -> None:
        self._tape, self._pinned = tape, pinned
        self._copies: dict[str, tuple[Changes, Copy]] = {}  # by task, since one on disk is slow to make

    async def messages(self, desk: TaskDesk, engine: Engine) -> int:
        model = self.job.state.prefixes[desk.task.prefix_id].model.rpartition("@")[0]
        if model != engine.model:
            raise ProviderDown(
                "ProviderUnavailable", f"The run went on with {model}, which it no longer has."
            )
        return self._tape.messages_seen(desk.task.id)

    async def ask(self, desk: TaskDesk, chats: Chats, agent: Agent, engine: Engine) -> None:
        if self.job.brief is not self._pinned:
            what = f"asks {engine.model}"
            self._tape.compare(*(Act(what, settings_of(each, desk.task.agent)) for each in self._briefs))
        self._tape.meet(events.ModelRequested(agent.provider, agent.model_name, events.Spend()), desk.task.id)

    async def call_tools(self, desk: TaskDesk, tools: Mapping[str, AnyTool]) -> None:
        tape, calls = self._tape, dict(desk.task.open_calls)
        if (index := cues.call_of(tape.due.data)) is None or index not in calls:
            tape.diverge(Act(f"calls {next(iter(calls.values())).tool}"))
        desk, call = replace(desk.for_call(index), copy=await self._copy(desk)), calls[index]
        tool, data = tools.get(call.tool), tape.due.data
        is_explained = bool(tool and await verdicts.compare(tape, desk, tool, call, self._briefs))
        if self.job.brief is not self._pinned and getattr(data, "outcome", "") != "rejected":
            tape.compare(*(Act(f"calls {call.tool}", terms_of(each, call.tool)) for each in self._briefs))
        is_leave = isinstance(data, events.Requested) and data.type == "action"
        is_own = tool and tool.name in RUN_AGAIN and not tool.is_outside
        if is_own and is_explained and not is_leave:
            await self._run_again(desk, call, tools)
        else:
            tape.go_on()

    @property
    def _briefs(self) -> tuple[Brief, Brief]:
        return self._pinned, self.job.brief

    async def _run_again(self, desk: TaskDesk, call: Part, tools: Mapping[str, AnyTool]) -> None:
        # The copy will have these changes too, unless it diverges.
        self._copies[desk.task.id][0].update(getattr(self._tape.due.data, "files", {}))
        try:
            await perform(desk, call, tools)
        except Diverged:
            why = call.tool in FILE_TOOLS and await beyond_the_journal(desk, call, self._briefs)
            if not why:
                raise
            self._tape.trust(f"{one_line(call.tool)} {why}")
            await self._copies.pop(desk.task.id)[1].__aexit__(None)
            self._tape.go_on()

    async def _copy(self, desk: TaskDesk) -> Copy:
        task, job = desk.task, self.job
        files, (had, copy) = await files_of(job, task), self._copies.get(task.id, (None, None))
        if not copy or had != files or copy.base is not await job.merged_base():
            if copy:
                await copy.__aexit__(None)
            self._copies[task.id] = files, (copy := await copy_of(job, files))
        return copy
