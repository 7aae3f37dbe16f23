"""Goes through the runs of one state, with one journal in memory at a time."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from runner.core.errors import RunnerError
from runner.git.pool import NotHere
from runner.git.repository import FOLDER, SUBMODULE, Entry, mode_of, oid_of
from runner.git.tree import Tree
from runner.history.audit import callers, cards, derived, effects, purges
from runner.history.audit.deeds import Notary
from runner.history.audit.journal import Reading
from runner.history.audit.pinned import Revisions
from runner.history.audit.report import Fault, Report, some
from runner.run import events, layout
from runner.state import archive
from runner.state.archive import State
from runner.state.lineage import Lineage

Files = dict[str, Entry]


def check(held: Lineage, commit: str, only: str | None, revisions: Revisions, report: Report) -> None:
    state, absent, newer = State(held.link, commit), [], []
    runs, left = _by_run(held, Tree(held.link, commit), only, report), _cards_by_run(held, state, only)
    archived, records = _archived(state, only, report), purges.read(state, only, report)
    notary = Notary(held, state, revisions, records)
    strays = sorted(left.keys() - runs - archived)
    report.faults += (cards.stray(None, path) for run in strays for path in left[run])
    for run in sorted({*runs, *archived}):
        reading = Reading(run)
        try:
            files = runs.get(run, {}) | (state.walk(layout.folder(run)) if run in archived else {})
            report.faults += _faults(held, state, reading, files, left.get(run, {}), revisions)
            if reading.is_whole and reading.is_known:
                sound, faults = notary.of_run(run)
                report.faults += purges.check(reading.stored, records)
                # Whatever rests on a deed that does not hold would only repeat its fault.
                report.faults += faults or callers.check(state, reading.stored, sound, revisions)
        except NotHere:
            absent.append(run)
            continue
        newer += [] if reading.is_known else [run]
        report.runs += 1
        report.events += reading.stored.chain.length
        report.effects += sum(
            isinstance(event.data, events.EffectIntended) for event in reading.stored.events
        )
    if not only:
        notary.check_the_rest(report)
    if notary.unchecked:
        report.unchecked.append(
            f"The deeds that rest on {some(sorted(notary.unchecked))}, since this machine cannot show that "
            "those revisions were merged."
        )
    if absent:
        report.unchecked.append(f"{some(absent)}, whose files this machine lacks.")
    if newer:
        report.unchecked.append(f"What a newer runner's events mean, in {some(newer)}. Upgrade the runner.")
    if revisions.absent:
        report.unchecked.append(
            f"The effects and approvals of {some(revisions.absent)} against their specs, since this machine "
            "lacks the revisions that they were pinned to."
        )


def _faults(
    held: Lineage, state: Tree, reading: Reading, files: Files, own_cards: Files, revisions: Revisions
) -> Iterator[Fault]:
    folder = f"{layout.journal(reading.run)}/"
    segments = {path.removeprefix(folder): each for path, each in files.items() if path.startswith(folder)}
    yield from reading.read({name: held.pool.read(oid_of(entry)) for name, entry in segments.items()})
    # Whatever else is wrong would only follow from a journal that is broken or cut.
    if not reading.is_whole:
        return
    if fault := derived.check_end(held.pool, reading.stored, files):
        yield fault
        return
    if reading.is_known:
        yield from derived.check(held.pool, state, reading.stored, files)
        yield from cards.check(held.pool, reading.stored, own_cards)
    # Up to the first event that is not known here.
    if reading.stored.events:
        yield from effects.check(reading.stored)
        yield from revisions.check(reading.stored)


def _archived(state: State, only: str | None, report: Report) -> set[str]:
    runs = set()
    for path in [archive.list_of(layout.folder(only))] if only else state.walk(archive.LISTS):
        try:
            runs |= {folder.rpartition("/")[2] for folder in state.listed([path]) if state.archived(folder)}
        except NotHere:
            report.unchecked.append(f"The runs in {path}, which this machine lacks.")
        except RunnerError as error:
            report.faults.append(Fault(None, path, error.cause, error.suggestion))
    return runs & {only} if only else runs


def _by_run(held: Lineage, state: Tree, only: str | None, report: Report) -> dict[str, Files]:
    """Those that are not archived."""
    runs = defaultdict[str, Files](dict)
    for top in (layout.folder(only), layout.active(only)) if only else (layout.RUNS, layout.ACTIVE):
        for path, entry in _files(held, state, top).items():
            is_copy = path.startswith(layout.ACTIVE)
            run = PurePosixPath(path).stem if is_copy else "".join(path.split("/")[3:4])
            is_placed = path == layout.active(run) or path.startswith(f"{layout.folder(run)}/")
            if is_placed and mode_of(entry) != SUBMODULE:
                runs[run][path] = entry
            else:
                report.faults.append(Fault(None, path, "It belongs to no run.", "Remove it."))
    return runs


def _cards_by_run(held: Lineage, state: Tree, only: str | None) -> dict[str, Files]:
    runs = defaultdict[str, Files](dict)
    for path, entry in (_files(held, state, layout.MEMORY) | _files(held, state, layout.LESSONS)).items():
        if only in (None, run := PurePosixPath(path).stem.rpartition(".")[0]):
            runs[run][path] = entry
    return runs


def _files(held: Lineage, state: Tree, path: str) -> Files:
    entry = state.entry(path)
    if entry and mode_of(entry) == FOLDER:
        return {f"{path}/{below}": each for below, each in held.pool.all_entries(oid_of(entry)).items()}
    return {path: entry} if entry else {}
