"""The runs whose work lies in some commits of the spec branch, or stands on them."""

from collections.abc import Sequence
from typing import Any

from runner.history.cache import History
from runner.history.selection import Selection
from runner.history.sums import COSTS

KINDS = {
    "merged": "whose work was merged since",
    "unmerged": "whose work stands on a later commit, and is not known to be merged",
    "unfinished": "that started from a later commit and did not end yet",
    "other": "that started from a later commit, with no result here to lose",
}


def losses(history: History, selection: Selection, commits: Sequence[str]) -> dict[str, Any]:
    """A run counts once and in whole, under the first kind that fits it."""
    query = f"""
        WITH later AS (SELECT unnest(string_split($commits, ' ')) AS commit),
        fates AS (
            SELECT run,
                bool_or(merged AND NOT coalesce(reverted, false) AND merge_commit IN (FROM later)) AS is_lost,
                bool_or(is_last AND merged IS NOT true) AS is_open
            FROM results WHERE repository IS NULL AND target IS NULL GROUP BY run
        ),
        sorted AS (
            SELECT run, mission, CASE
                WHEN is_lost THEN 'merged'
                WHEN revision NOT IN (FROM later) THEN NULL
                WHEN is_open THEN 'unmerged'
                WHEN finished_at IS NULL THEN 'unfinished'
                ELSE 'other' END AS kind
            FROM ({selection.runs()} AND revision IS NOT NULL) LEFT JOIN fates USING (run)
        )
        SELECT kind, run, mission, count(DISTINCT run) AS runs, {COSTS}
        FROM sorted LEFT JOIN model_calls USING (run) WHERE kind IS NOT NULL
        GROUP BY GROUPING SETS ((kind), (kind, run, mission))
        ORDER BY sum(model_calls.cost_usd) DESC NULLS LAST, run"""
    rows = history.rows(query, {"commits": " ".join(commits)})
    sums = {row["kind"]: _without(row, "kind", "run", "mission") for row in rows if not row["run"]}
    return {
        "totals": {kind: sums[kind] for kind in KINDS if kind in sums},
        "runs": [_without(row, "runs") for row in rows if row["run"]],
    }


def _without(row: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in names}
