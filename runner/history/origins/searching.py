"""Finds the run and the step that wrote a line which a commit added."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from runner.git import blame, history
from runner.git.blame import Line
from runner.git.pool import Pool
from runner.git.repository import Entry, oid_of
from runner.history.cache import History
from runner.history.fates.comparing import Comparer
from runner.history.fates.results import Result, results_of
from runner.history.fates.tracing import LEAST_PART, signatures
from runner.history.origins.details import Row
from runner.history.origins.versions import Version, merged_version
from runner.run import events, operations
from runner.run.events import Event
from runner.run.segments import Stored

# Of the runs whose agents made the commit themselves.
_MAKERS = """SELECT run FROM events
    WHERE type IN ('git_changed', 'merged', 'caught_up') AND contains(data->>'$.git.commits', $commit)"""


class _Lacking(Exception):
    """A version of the file has expired, or is not on this machine."""


@dataclass(frozen=True)
class Finding:
    by: Literal["agent", "person", "unknown"]
    delivery: Result | None = None  # also for a person's line that landed with it
    step: Event | None = None
    run: str | None = None  # of the step; another than the delivery's if that started from its files
    lack: Literal["files", "run"] | None = None


@dataclass
class Search:
    history: History
    pool: Pool
    comparer: Comparer
    journal: Callable[[str], Stored]
    bring: Callable[[dict[str, list[Entry]]], None]  # fetches files, by run

    def find(self, line: Line) -> Finding:
        signed = signatures(self.comparer.message(line.commit))
        rows = self.history.rows(
            f"""SELECT run, seq, merged, $commit IN (commit, merge_commit) OR run IN ({_MAKERS}) AS is_carried
            FROM results
            WHERE repository IS NULL AND (is_carried OR $path IN files OR run IN $runs::VARCHAR[])""",
            {"commit": line.commit, "path": line.path, "runs": [each.split()[0] for each in signed]},
        )
        if named := self._named(signed, rows):
            return _best(self._within(each, line) for each in named)
        if signed:
            return Finding("unknown", lack="run")
        return _best(self._among_alike(line, rows))

    def _named(self, signed: list[str], rows: list[Row]) -> list[Result]:
        """The results that the commit is, or carries. Of runs that made one change, the merged one leads."""
        carried = {(row["run"], row["seq"]): bool(row["merged"]) for row in rows if row["is_carried"]}
        runs = {*(run for run, _ in carried), *(each.split()[0] for each in signed)}

        def rank(each: Result) -> tuple[bool, bool, int]:
            return each.signature in signed, carried.get((each.run, each.seq), False), each.seq

        named = (each for each in self._results(runs) if (each.run, each.seq) in carried or rank(each)[0])
        return sorted(named, key=rank, reverse=True)

    def _among_alike(self, line: Line, rows: list[Row]) -> Iterator[Finding]:
        """For a rewritten commit that is not on the branch's own line, or not pushed yet."""
        results = self._results({row["run"] for row in rows})
        entries = [(each, entry) for each in results if (entry := each.changes.get(line.path))]
        wanted: dict[str, list[Entry]] = {}
        for result, entry in entries:
            wanted.setdefault(result.run, []).append(entry)
        self.bring(wanted)
        text = blame.lines(self.pool.read(oid_of(self._entry(line))))[line.number - 1]
        untraced = {(row["run"], row["seq"]) for row in rows if row["merged"] is None}
        for result, entry in sorted(entries, key=lambda each: each[0].time, reverse=True):
            if (content := self.comparer.content(entry)) is None:
                if (result.run, result.seq) in untraced and self._is_after(line, result):
                    yield Finding("unknown", lack="files")
                    untraced.clear()
            elif text in blame.lines(content) and self._brings(line, result) and self._is_after(line, result):
                yield self._within(result, line)

    def _brings(self, line: Line, result: Result) -> bool:
        if not self.pool.has(result.base):
            return False
        commits = line.commit, *self.pool.parents(line.commit)
        now, *before = (self.comparer.in_commit(result, each).share for each in commits)
        return now >= LEAST_PART and all(each < now for each in before)

    def _is_after(self, line: Line, result: Result) -> bool:
        return line.commit != result.base and history.contains(self.pool, line.commit, result.base)

    def _within(self, result: Result, line: Line) -> Finding:
        # The branch may have renamed the file before the result came.
        tree = self.comparer.tree(line.commit)
        renamed = (path for path, entry in result.changes.items() if entry and not tree.entry(path))
        is_own = line.commit == result.commit
        for path in [line.path] if line.path in result.changes else renamed:
            try:
                delivered = self._version(result.run, result.seq, path)
                run, step = self._step(result.run, Version(self._entry(line), None, (delivered,)), line, path)
            except _Lacking:
                return Finding("agent" if is_own else "unknown", result, None, result.run, "files")
            if step and self._is_persons(run, step):
                return Finding("person", result)
            if step:
                return Finding("agent", result, step, run)
        return Finding("agent", result, run=result.run) if is_own else Finding("person", result)

    def _is_persons(self, run: str, step: Event) -> bool:
        if not isinstance(step.data, events.GitChanged):
            return isinstance(step.data, events.Edited)
        return bool(operations.person_of(self.journal(run).state.effects[step.data.effect].intent))

    def _step(self, run: str, version: Version, line: Line, path: str) -> tuple[str, Event | None]:
        number = line.number
        while True:
            version, number = version.first_with(number, self._align)
            match data := version.event and version.event.data:
                case events.ToolFinished() | events.OutsideWorked() | events.GitChanged() | events.Edited():
                    return run, version.event
                case events.Scaffolded():
                    run = data.run
                    version = Version(version.entry, None, (self._version(run, None, path),))
                case _:
                    return run, None

    def _version(self, run: str, seq: int | None, path: str) -> Version:
        stored = self.journal(run)
        ground = stored.state.ground
        base = ground.pinned.commit if ground.pinned else stored.state.started.revision
        if not self.pool.has(base):
            raise _Lacking
        version = merged_version(stored.events[:seq], path, self.comparer.tree(base).entry)
        self.bring({run: version.entries()})
        return version

    def _align(self, old: Entry, new: Entry, number: int) -> int | None:
        if old == new:
            return number
        before, after = self.comparer.content(old), self.comparer.content(new)
        if before is None or after is None:
            raise _Lacking
        return blame.number_before(self.pool, before, after, number)

    def _entry(self, line: Line) -> Entry:
        return self.comparer.tree(line.commit).entry(line.path) or ""

    def _results(self, runs: set[str]) -> list[Result]:
        return [result for _, result in results_of(self.history, list(runs))]


def _best(findings: Iterable[Finding]) -> Finding:
    """A line is a person's only if it is known to be none of these runs'."""
    found = Finding("person")
    for finding in findings:
        if finding.by == "agent":
            return finding
        found = finding if found.by == "person" and (finding.lack or not found.delivery) else found
    return found
