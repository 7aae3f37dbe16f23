"""The files beside a journal must say what it says. Runners of other versions write more fields, or fewer."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, cast

import yaml

from runner.git.repository import Entry, Repository, oid_of
from runner.git.tree import Tree
from runner.history.audit.report import Fault, some
from runner.run import ballots, deeds, events, layout, receipts
from runner.run.journal import RESTORE
from runner.run.segments import Stored
from runner.run.summary import Seal, Summary, summarize
from runner.state import records
from runner.workspace.source import Source

# What every runner has written to run.yaml. Any other field may be younger than the file.
_ALWAYS = {
    *("run", "mission", "phase", "reason", "message", "revision", "started_at", "finished_at", "cost_usd"),
    *("input_tokens", "output_tokens", "branch", "commit", "requests"),
}
_DERIVED = {field.name for field in dataclasses.fields(Summary)} - {"lease"}
_CARDS = (f"{layout.MEMORY}/", f"{layout.LESSONS}/")


class _NoContents:
    """Artifacts are compared by their ids."""

    @staticmethod
    def read(entry: Entry) -> bytes:
        return b""


def check_end(repository: Repository, stored: Stored, files: Mapping[str, Entry]) -> Fault | None:
    """This much can be checked of a journal with events that are not known here."""
    run, chain = stored.state.id, stored.chain
    path = layout.summary(run)
    if path not in files:
        return Fault(run, path, "It is missing.", RESTORE)
    if _fields(repository.read(oid_of(files[path]))).get("journal") != records.plain(_seal(stored)):
        return Fault(run, path, f"The journal ends at event {chain.length}, not where this says.", RESTORE)
    return None


def check(repository: Repository, tree: Tree, stored: Stored, files: Mapping[str, Entry]) -> Iterator[Fault]:
    """`files` are the run's, with its copy among the active ones."""
    state, run = stored.state, stored.state.id
    written: dict[str, bytes | None] = {}
    for event in stored.events:
        written |= receipts.files_for(event, state, cast(Source, _NoContents))
    # Another run or a person may remove a card.
    expected = {
        path: content
        for path, content in written.items()
        if content is not None and not path.startswith(_CARDS)
    }
    expected[layout.summary(run)] = records.encode(summarize(state, journal=_seal(stored)))
    # The markers of its effects lie elsewhere.
    files = {
        **files,
        **{path: entry for path in expected.keys() - files.keys() if (entry := tree.entry(path))},
    }
    copies = {} if state.finished else {layout.active(run): files[layout.summary(run)]}
    for delivered in (event.data for event in stored.events if isinstance(event.data, events.Delivered)):
        small = delivered.artifacts.keys() - set(delivered.large)
        copies |= {layout.artifact(run, path): delivered.artifacts[path] for path in small}
    # The report's wording changes from version to version.
    exempt: tuple[str, ...] = (f"{layout.journal(run)}/", f"{layout.folder(run)}/report.md")
    exempt += (f"{deeds.folder_in(run)}/", f"{ballots.folder_in(run)}/")  # which have checks of their own
    for path in sorted({*expected, *copies, *files}):
        if path not in files:
            yield Fault(run, path, "It is missing.", RESTORE)
        elif path in copies:
            if oid_of(files[path]) != oid_of(copies[path]):
                yield Fault(run, path, "Its content is not what the run recorded.", RESTORE)
        elif path in expected:
            if wrong := _wrong_fields(repository, files[path], expected[path], path == layout.summary(run)):
                yield Fault(run, path, f"It disagrees with the journal in {some(wrong)}.", RESTORE)
        elif not path.startswith(exempt):
            yield Fault(run, path, "No event of the journal accounts for it.", "Remove it.")


def _seal(stored: Stored) -> Seal:
    return Seal(stored.chain.length, stored.chain.head)


def _wrong_fields(repository: Repository, entry: Entry, expected: bytes, is_summary: bool) -> list[str]:
    if oid_of(entry) == repository.blob_id(expected):
        return []
    found, due = _fields(repository.read(oid_of(entry))), _fields(expected)
    names = _ALWAYS | (found.keys() & _DERIVED) if is_summary else {*found, *due}
    return sorted(str(name) for name in names if not _agree(found.get(name), due.get(name)))


def _agree(found: Any, due: Any) -> bool:
    """A field that one version lacks is empty in the other, since both read the same events."""
    if isinstance(found, dict) and isinstance(due, dict):
        return all(_agree(found.get(name), due.get(name)) for name in {*found, *due})
    if isinstance(found, list) and isinstance(due, list):
        return len(found) == len(due) and all(map(_agree, found, due))
    return not (found or due) if None in (found, due) else bool(found == due)


def _fields(content: bytes) -> dict[str, Any]:
    try:
        fields = yaml.load(content, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}
