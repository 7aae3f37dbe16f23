"""The branch's history: journals only ever grow, and listed keys signed it."""

from collections.abc import Iterator
from itertools import groupby

from runner.core.text import plural
from runner.history.audit import channels, rewrites
from runner.history.audit.report import Fault, Report
from runner.history.audit.rewrites import Finding
from runner.run import revocations
from runner.state import keys
from runner.state.lineage import Lineage
from runner.state.marks import Mark


def check(held: Lineage, line: list[Mark], run: str | None, report: Report) -> None:
    commits = [mark.commit for mark in line]
    act = held.last_act(line, "accepted")
    vouched = commits[commits.index(act.commit) + 1 :] if act else []
    advice = (
        "Find out who pushed that, and look at it with `git show`. To let it stand, run "
        f"`runner restore --accept {commits[0][:12]}`."
    )
    signed = set(keys.trusted(held.link, commits))
    report.commits, report.signed = len(commits), len(signed) if held.link.keyring else 0
    past = set(vouched)
    for commit, name, where, problem in [
        *rewrites.find(held, commits, run, report),
        *([] if run else _pardons(held, commits)),
        *([] if run else channels.losses(held.pool, commits, report)),
        *_strangers(commits, signed, past),
    ]:
        if act and commit in past:
            report.accepted.append(f"{where}: {problem} A person accepted that in {act.commit[:12]}.")
        else:
            report.faults.append(Fault(name, where, problem, advice))
    if held.pool.parents(commits[-1]):
        report.unchecked.append(
            f"The history before {commits[-1][:12]}, which this machine lacks. Run this once with the remote "
            "in reach, or in a full clone."
        )
    if not held.link.keyring:
        report.unchecked.append("Who wrote the commits, since Settings has no `signing`.")


def _pardons(held: Lineage, commits: list[str]) -> Iterator[Finding]:
    for change in held.pool.changes(commits, revocations.FOLDER):
        if change.old:
            yield change.commit, None, change.path, f"Commit {change.commit[:12]} took a revocation back."


def _strangers(commits: list[str], signed: set[str], past: set[str]) -> Iterator[Finding]:
    """One finding for each stretch, since a branch may have thousands from before signing."""
    for (is_signed, _), group in groupby(commits, lambda commit: (commit in signed, commit in past)):
        if not is_signed:
            stretch = list(group)
            ends = dict.fromkeys(commit[:12] for commit in (stretch[-1], stretch[0]))
            problem = f"No listed key signed {plural(len(stretch), 'commit')}."
            yield stretch[0], None, f"commit {' to '.join(ends)}", problem
