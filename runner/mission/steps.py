"""What a run does next: a pure function of its state."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from runner.core.text import clip, one_line, plural
from runner.mission.brief import Brief
from runner.run.events import OUTSIDE, Delivered, RunFinished
from runner.run.state import Round, RunState
from runner.spec.kinds.git import GIT

LONE = "work"  # the id of a lone agent's task, and of its one subtask
REQUIRES = "requires "  # starts the name of a check that stands for a requirement
OUTPUT = "output"  # the check that stands for `outputSchema`
CANNOT_START = (126, 127)  # as a shell reports it
ANSWERED = RunFinished("Succeeded", "Answered")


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


Agenda = Callable[[RunState, Brief], list[Step] | RunFinished]


def only(step: Work | Review) -> Agenda:
    """A round with no other step, as a turn of a chat is."""

    def agenda(state: RunState, brief: Brief) -> list[Step] | RunFinished:
        if len(state.rounds) < step.round:
            return [StartRound(step.round)]
        return ANSWERED if state.round.answers or state.round.review else [step]

    return agenda


def next_steps(state: RunState, brief: Brief) -> list[Step] | RunFinished:
    """The steps that can be taken side by side, or how the run ends."""
    if not state.rounds:
        return [StartRound(1)]
    now, number = state.round, state.round.number
    if brief.team and now.plan is None:
        return [Plan(number)]
    if ready := _ready(now):
        return [Work(number, subtask) for subtask in ready]
    if state.mail.unheard:
        return [StartRound(number + 1)]
    if not now.failures and now.checks is None:
        return [Check(number)]
    if setback := _setback(now):
        return [StartRound(number + 1)] if number < state.retried_round + brief.max_rounds else setback
    if brief.reviewer and now.review is None:
        return [Review(number)]
    if now.delivered is None:
        return [Deliver(number)]
    caveats, answer = caveats_of(state, now.delivered), answer_of(stretches(state)[-1])
    return RunFinished("Succeeded", _proof(state, brief), caveats, answer)


def _proof(state: RunState, brief: Brief) -> str:
    if _undone(state):
        return "EffectNotDone"
    if state.mail.missed:
        return "SignalMissed"
    if brief.mission.checks:
        return "ChecksPassed"
    return "RequirementsMet" if brief.mission.requires else "Unchecked"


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
        if check.command.startswith(REQUIRES):
            return RunFinished("Failed", "RequirementUnmet", f"{after} it is not done. {check.output}")
        if check.command == OUTPUT:
            return RunFinished("Failed", "OutputMissing", f"{after} it is not done. {check.output}")
        lines = [f"{after} `{one_line(check.command)}` does not pass.", clip(check.output, 900).strip()]
        if check.exit_code in CANNOT_START:
            lines.append("Checks see no ignored files, such as .venv. Install those with `workspace.setup`.")
        return RunFinished("Failed", "ChecksFailed", "\n".join(filter(None, lines)))
    if now.review and now.review.verdict == "revise":
        findings = one_line(" ".join(now.review.findings), 500)
        return RunFinished("Failed", "ReviewFailed", f"{after} the reviewer wants changes: {findings}")
    return None


def caveats_of(state: RunState, delivered: Delivered) -> str:
    has_result = delivered.files or delivered.artifacts or state.output or +state.successes
    notes = list(filter(None, [delivered.remark, "" if has_result else "No file changed."]))
    if protected := sorted({path for each in state.rounds for path in each.protected}):
        notes.append(f"Changes to protected files were left out: {one_line(', '.join(protected), 300)}.")
    notes += [*(remark for each in state.rounds for remark in each.remarks), *_left_in_git(state)]
    if undone := _undone(state):
        notes.append(f"A call of {', '.join(undone)} was refused or did not succeed.")
    if missed := state.mail.missed:
        notes.append(f"It went on without the signal {', '.join(missed)}.")
    return " ".join(notes)


def _left_in_git(state: RunState) -> list[str]:
    if not (repo := state.ground.git):
        return []
    left = [f"the stash {each[:12]}" for each in repo.stashes] + [
        f"the worktree {name}"
        for name, each in repo.worktrees.items()
        if name and (each.changes or each.head in state.ground.commits)
    ]
    return [f"Not delivered: what was left in {one_line(', '.join(left), 300)}."] if left else []


def _undone(state: RunState) -> list[str]:
    """An agent can end as if all were well, whatever its tools said."""
    effects = [each for each in state.effects.values() if each.intent.effect in OUTSIDE]
    done = {each.intent.step for each in effects if each.outcome == "done"}
    latest = {each.call: each.intent for each in effects if each.outcome != "not_done"}
    last = {tool: outcome for (tool, _), outcome in state.tool_calls.items()}
    return sorted(
        {intent.tool for intent in latest.values() if intent.step not in done}
        | {f"{GIT} {operation}" for operation in state.unmade.operations.values()}
        | {
            tool
            for (tool, _), outcome in state.tool_calls.items()
            if outcome == "rejected" or last[tool] != "ok"
        }
    )


def stretches(state: RunState) -> list[list[Round]]:
    """The rounds that led to each delivery."""
    ends = [each.number for each in state.rounds[:-1] if each.delivered]
    return [state.rounds[start:end] for start, end in pairwise([0, *ends, len(state.rounds)])]


def answer_of(rounds: list[Round]) -> str:
    """A lone agent's last report, or each round's reports of the subtasks that no other built on."""
    reports = {}
    for each in rounds:
        merged = [subtask for subtask in each.plan or [] if subtask.id in each.answers]
        built_on = {id for subtask in merged for id in subtask.after}
        for id in (subtask.id for subtask in merged if subtask.id not in built_on):
            reports[f"Round {each.number}, {id}"] = each.answers[id]
    if len(reports) > 1:
        return "\n\n".join(f"{label}: {report}" for label, report in reports.items())
    return next(iter(reports.values())) if reports else rounds[-1].answers[LONE]
