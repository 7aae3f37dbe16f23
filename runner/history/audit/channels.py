"""What channels keep can be read, their log only grows, and no message left the outbox without a trace."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from runner.channels import checking, layout, log, outbox
from runner.core.errors import RunnerError
from runner.git.pool import Change, NotHere, Pool
from runner.git.repository import oid_of
from runner.git.tree import Tree
from runner.history.audit.report import Fault, Report
from runner.history.audit.rewrites import Finding
from runner.state.lineage import Lineage

ADVICE = "Restore it from `git log runner/state -- PATH`."


def check_files(held: Lineage, commit: str, report: Report) -> None:
    state = Tree(held.link, commit)
    for folder in checking.FOLDERS:
        try:
            for path, entry in state.walk(folder).items():
                if checking.facts_of(path, held.pool.read(oid_of(entry))) is None:
                    report.faults.append(
                        Fault(None, path, "It cannot be read, or belongs elsewhere.", ADVICE)
                    )
        except NotHere:
            report.unchecked.append(f"Some of {folder}/, whose files this machine lacks.")


def losses(pool: Pool, commits: list[str], report: Report) -> Iterator[Finding]:
    """The commit that takes a message out of the outbox also logs it, or moves it within."""
    gone: dict[tuple[str, str], Change] = {}
    kept: set[tuple[str, str]] = set()
    try:
        for change in pool.changes(commits, layout.OUTBOX, layout.LOG):
            commit, path = change.commit, PurePosixPath(change.path)
            if path.parts[0] == layout.LOG and change.old:
                yield commit, None, change.path, f"Commit {commit[:12]} changed the log of deliveries."
            elif path.parts[0] == layout.LOG:
                kept |= {(commit, id) for id in _logged(pool.read(change.new or ""))}
            elif change.new:
                kept.add((commit, path.stem))
            elif path.suffix == ".json":
                gone[commit, path.stem] = change
        for change in (change for key, change in gone.items() if key not in kept):
            if _was_wanted(change.path, pool.read(change.old or "")):
                yield (
                    change.commit,
                    None,
                    change.path,
                    f"Commit {change.commit[:12]} dropped it, and logged nothing.",
                )
    except NotHere:
        report.unchecked.append(
            "Whether each message that left the outbox was logged: this machine lacks the files."
        )


def _logged(content: bytes) -> list[str]:
    try:
        return [each.id for each in log.decoded(content)]
    except ValueError:
        return []


def _was_wanted(path: str, content: bytes) -> bool:
    """What was queued for a broken Channel, only in case, may go. So may what is no message."""
    try:
        return not outbox.decoded(path, content).unmatched
    except RunnerError:
        return False
