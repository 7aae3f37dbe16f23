"""What the journals say about the run and the step behind a line."""

from typing import Any

from runner.history.cache import History
from runner.history.fates.results import Result
from runner.history.sums import COSTS
from runner.run.events import Event, GitChanged

Row = dict[str, Any]


def of_run(history: History, run: str) -> Row:
    [row] = history.rows("SELECT run, mission, team, goal FROM runs WHERE run = ?", [run])
    approvals = """SELECT id, type, decision, decided_by, source, decided_at FROM approvals
        WHERE run = ? AND decision IN ('approved', 'rejected') ORDER BY decided_at"""
    [cost] = history.rows(f"SELECT {COSTS} FROM model_calls WHERE run = ?", [run])
    return row | {"approvals": history.rows(approvals, [run]), "cost": cost}


def of_delivery(history: History, result: Result) -> Row:
    query = """SELECT run, branch, commit, pull_request, merged, merged_at, merge_commit FROM results
        WHERE run = ? AND seq = ?"""
    return history.rows(query, [result.run, result.seq])[0]


def of_step(history: History, run: str, event: Event) -> Row:
    """An outside agent's step has no tool call."""
    where = {"run": run, "seq": event.seq, "task": event.task}
    own = "run = $run AND task = $task"
    # A git operation changes files before its call has a result.
    when = "seq > $seq" if isinstance(event.data, GitChanged) else "seq = $seq"
    calls = history.rows(
        f"SELECT tool, arguments FROM tool_calls WHERE {own} AND {when} ORDER BY seq LIMIT 1", where
    )
    asked = history.rows(
        f"""SELECT provider || '/' || model AS model, {COSTS} FROM model_calls
        WHERE {own} AND seq < $seq GROUP BY seq, provider, model ORDER BY seq DESC LIMIT 1""",
        where,
    )
    subtasks = history.rows(
        "SELECT goal FROM subtasks WHERE run = ? AND round || '/' || subtask = split_part(?, '#', 1)",
        [run, event.task],
    )
    cost = asked[0] if asked and calls else None
    return {
        "seq": event.seq,
        "time": event.time,
        "agent": event.agent,
        "task": event.task,
        "goal": subtasks[0]["goal"] if subtasks else None,
        **(calls[0] if calls else {"tool": None, "arguments": None}),
        "model": cost and cost.pop("model"),
        "cost": cost,
    }
