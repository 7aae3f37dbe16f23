"""Each delivery, with what the journal says that it changed, and what is known of it so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import orjson

from runner.history.cache import History

Target = tuple[str, str]  # a repository and a branch; empty for this one, and for the spec branch


@dataclass(slots=True)
class Result:
    run: str
    seq: int
    time: str
    signature: str  # how its commit's message names the run, and which of its deliveries this is
    commit: str
    base: str
    changes: dict[str, str | None]  # an entry; None for a removal, and "" where the journal has none
    steps: list[str] = field(default_factory=list)  # the agents' own commits that it brought
    is_watched: bool = False  # the branch has been at its base
    is_unsure: bool = False  # one of its files has changed there, and its own version is not to be had
    moved: dict[str, str] = field(default_factory=dict)  # its files that the branch has renamed
    evidence: str | None = None
    arrival: str | None = None
    arrived_at: int | None = None
    is_intact: bool = False
    carriers: list[str] = field(default_factory=list)  # the commits that a revert may name
    revert: str | None = None
    reverted_at: int | None = None

    @property
    def key(self) -> tuple[str, int, str]:
        return self.run, self.seq, self.commit

    @property
    def has_landed(self) -> bool:
        return self.evidence not in (None, "part")

    def afresh(self) -> "Result":
        delivered = self.signature, self.commit, self.base, self.changes, self.steps
        return Result(self.run, self.seq, self.time, *delivered)

    def place(self, path: str) -> str:
        return self.moved.get(path, path)


def signature(run: str, started_at: str, follow_up: object) -> str:
    return f"{run} {started_at} {follow_up or 0}"


def results_of(history: History, runs: list[str]) -> Iterator[tuple[Target, Result]]:
    """Reads only the few events that say which files a run has, since folding whole journals is slow."""
    query = """
        SELECT run, seq, strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ'), type, data FROM events
        WHERE run IN (SELECT unnest(from_json(?, '["VARCHAR"]'))) AND (
            type IN ('run_started', 'workspace_pinned', 'scaffolded', 'merged', 'caught_up', 'rolled_back',
            'delivered') OR (type IN ('git_changed', 'edited') AND task IS NULL))
        ORDER BY run, seq"""
    rows = history.database.execute(query, [orjson.dumps(runs).decode()]).fetchall() if runs else []
    for _, events in groupby(rows, key=lambda row: row[0]):
        yield from _of_run(events)


def _of_run(events: Iterator[Any]) -> Iterator[tuple[Target, Result]]:
    repository = pinned = branch = base = started_at = ""
    files: dict[str, str | None] = {}
    earlier, commits = 0, set[str]()
    for run, seq, time, kind, text in events:
        data = orjson.loads(text)
        match kind:
            case "run_started":
                repository, base, started_at = data["source"].get("repository", ""), data["revision"], time
            case "workspace_pinned":
                branch = pinned = data["branch"] or ""
                base = data["commit"]
            case "merged" if data.get("target"):
                base, files = data["target"]["commit"], data["files"]
            case "scaffolded" | "merged" | "git_changed" | "edited":
                files |= data["files"]
            case "caught_up" | "rolled_back":
                base, files = data["base"], data["files"]
            case "delivered":
                if data["branch"]:
                    changes = {path: files.get(path, "") for path in data["files"]}
                    signed = signature(run, started_at, earlier)
                    steps = [each for each in data.get("commits", ()) if each not in commits]
                    commits.update(steps)
                    result = Result(run, seq, time, signed, data["commit"], base, changes, steps)
                    yield (repository, branch), result
                earlier += 1
        if pinned and (data.get("target") or kind == "rolled_back"):
            branch = data["target"]["branch"] if data.get("target") else pinned
