"""What a run does next: a pure function of its state."""

from dataclasses import dataclass

from runner.core.text import one_line, plural
from runner.mission.brief import Brief
from runner.run.events import RunFinished
from runner.run.state import Round, RunState

LONE = "work"  # the id of a lone agent's task, and of its one subtask


@dataclass(frozen=True)
class Step:
    round: int


class StartRound(Step): ...


class Plan(Step): ...


@dataclass(frozen=True)
class Work(Step):
    subtask: str


class Check(Step): ...


class Review(Step): ...


class Deliver(Step): ...


def next_steps(state: RunState, brief: Brief) -> list[Step] | RunFinished:
    """The steps that can be taken side by side, or how the run ends."""
    if not state.rounds:
        return [StartRound(1)]
    now, number = state.round, state.round.number
    if brief.team and now.plan is None:
        return [Plan(number)]
    if ready := _ready(now):
        return [Work(number, subtask) for subtask in ready]
    if not now.failures and now.checks is None:
        return [Check(number)]
    if setback := _setback(now):
        return [StartRound(number + 1)] if number < brief.max_rounds else setback
    if brief.reviewer and now.review is None:
        return [Review(number)]
    if state.delivered is None:
        return [Deliver(number)]
    reason = "ChecksPassed" if brief.mission.checks else "Unchecked"
    return RunFinished("Succeeded", reason, answer=_answer(now))


def _ready(now: Round) -> list[str]:
    needs = {subtask.id: subtask.after for subtask in now.plan} if now.plan else {LONE: []}
    return [
        subtask
        for subtask, after in needs.items()
        if subtask not in now.answers
        and subtask not in now.failures
        and all(id in now.answers for id in after)
    ]


def _setback(now: Round) -> RunFinished | None:
    """Why this round's work cannot be the result."""
    after = f"After {plural(now.number, 'round')},"
    for subtask, message in now.failures.items():
        return RunFinished("Failed", "SubtaskFailed", f"{after} subtask {subtask} failed. {message}")
    for check in now.failed_checks:
        return RunFinished("Failed", "ChecksFailed", f"{after} `{one_line(check.command)}` does not pass.")
    if now.review and now.review.verdict == "revise":
        findings = one_line(" ".join(now.review.findings), 500)
        return RunFinished("Failed", "ReviewFailed", f"{after} the reviewer wants changes: {findings}")
    return None


def _answer(now: Round) -> str:
    """The answers of the subtasks that no other built on."""
    built_on = {id for subtask in now.plan or [] for id in subtask.after}
    order = [subtask.id for subtask in now.plan] if now.plan else [LONE]
    return "\n\n".join(now.answers[id] for id in order if id not in built_on)
