"""Checking the state. The remote is asked for its history if it is in reach, and nothing is changed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from runner.api.restoring import merged_specs, state_link
from runner.core.errors import RunnerError, UsageError
from runner.git.link import Link
from runner.git.pool import NotHere
from runner.git.process import GitError
from runner.git.tree import Tree
from runner.history.audit import channels, commits, runs
from runner.history.audit.pinned import Revisions
from runner.history.audit.report import Fault, Report
from runner.reconcile.offline import recall_specs, state_copies
from runner.reconcile.quorum import quorums, unmet
from runner.reconcile.site import Site
from runner.reconcile.status import read_statuses
from runner.run import layout
from runner.run.events import Requested
from runner.run.matching import Owner
from runner.spec.catalog import Catalog, Ref
from runner.state import branch, lineage, marks
from runner.state.archive import State
from runner.state.lineage import Lineage
from runner.state.marks import Mark


def verify(site: Site, name: str | None = None, *, offline: bool = False) -> Report:
    report, link, why = Report(), None, "--offline was given"
    if not offline:
        try:
            link = state_link(site, merged_specs(site))
            # Before the remote is asked, or a pass on this machine could get ahead of its answer.
            seen = marks.seen(link)
            report.commit = _fetch(link, seen, report)
        except GitError as error:
            offline, why = True, site.redactor.text(error.cause.splitlines()[0])
    link = link or state_link(site, recall_specs(site))
    if offline:
        report.unchecked.append(f"Whether the remote has the same state as this machine ({why}).")
    source = None if offline else site.source  # before the pool, which borrows from it
    with lineage.opened(link) as held:
        if offline:
            report.commit = _newest(held, state_copies(site, link))
        if report.commit:
            run = _run_named(State(held.link, report.commit), name) if name else None
            line = held.line(report.commit)
            with _in_part("What the commits changed", report, offline=offline):
                commits.check(held, line, run, report)
            if not (offline or report.faults):
                for lost in held.lost(line, seen)[:1]:
                    report.faults.append(_fault(branch.rewound(link, report.commit, lost)))
            specs = recall_specs if offline else merged_specs
            revisions = Revisions(held.pool, source, _lacking, lambda: specs(site).commit)
            with _in_part("The runs", report, offline=offline):
                runs.check(held, report.commit, run, revisions, report)
            if not name:
                channels.check_files(held, report.commit, report)
            if name and not (report.faults or report.accepted or _has(held, report.commit, run or name)):
                raise UsageError(f"There is no run {name!r}.", "`runner status` lists runs.")
    return report


@contextmanager
def _in_part(what: str, report: Report, *, offline: bool) -> Iterator[None]:
    try:
        yield
    except NotHere:
        if not offline:
            raise
        report.unchecked.append(f"{what}, since this machine lacks some folders of the state.")


def _fetch(link: Link, seen: list[Mark], report: Report) -> str | None:
    """The tip, with its history. A branch that a pass would refuse is still looked through."""
    refs = link.refs(*branch.PATTERNS)
    try:
        refs = branch.steady(link, refs, seen)
    except branch.Untrusted as error:
        report.faults.append(_fault(error))
    if tip := refs.tips.get(branch.BRANCH):
        lineage.fetch(link, {"state": tip})
        branch.checked_tree(link, tip)
    return tip


def _lacking(catalog: Catalog, owner: Owner, request: Requested, approvers: list[str]) -> Iterator[str]:
    return unmet(quorums(catalog, owner, request), approvers)


def _fault(error: RunnerError) -> Fault:
    return Fault(None, "the branch", error.cause, error.suggestion)


def _newest(held: Lineage, copies: list[str]) -> str:
    here = [commit for commit in copies if held.pool.has(commit)]
    if not here:
        raise RunnerError("This machine has only a part of the state.", "Run this with the remote in reach.")
    older = {earlier for commit in here for earlier in list(held.pool.line(commit))[1:]}
    return max((commit for commit in here if commit not in older), key=held.pool.commit_time)


def _run_named(state: Tree, name: str) -> str:
    mission = Ref("Mission", name)
    if not state.entry(layout.folder(name)):
        with suppress(NotHere, KeyError):
            if latest := read_statuses(state, [mission])[mission].latest:
                return latest.run
    return name


def _has(held: Lineage, commit: str, run: str) -> bool:
    return State(held.link, commit).entry(layout.folder(run)) is not None
