"""Only its holder writes a run's journal. Others leave notes, which the holder takes in."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.git.tree import Tree
from runner.run import events, layout, requests, segments, settling
from runner.run.context import Run
from runner.run.events import Note, Payload
from runner.run.summary import read_summaries
from runner.state import records
from runner.state.store import Store, Transaction


@dataclass(frozen=True)
class Letter:
    at: str
    note: Note


def read_notes(state: Tree) -> dict[str, list[Note]]:
    """By run, oldest first."""
    notes: dict[str, list[Note]] = {}
    for run, letter in _letters(state, layout.INBOX):
        notes.setdefault(run, []).append(letter.note)
    return notes


def damaged(state: Tree) -> dict[str, str]:
    """By run, a path that holds no note for it. It might be an order to stop, so it is not passed over."""
    return {path.split("/")[1]: path for path, letter in _decoded(state, layout.INBOX).items() if not letter}


def _letters(state: Tree, folder: str) -> list[tuple[str, Letter]]:
    letters = ((path.split("/")[1], letter) for path, letter in _decoded(state, folder).items() if letter)
    return sorted(letters, key=lambda each: each[1].at)


def _decoded(state: Tree, folder: str) -> dict[str, Letter | None]:
    letters: dict[str, Letter | None] = dict.fromkeys(state.walk(folder))
    for path, content in state.read(letters).items():
        with suppress(RunnerError, ValueError):
            letter, run = records.decode(Letter, path, content), path.split("/")[1]
            clock.later(0, letter.at)  # the next note's time follows from it
            if path == layout.note(run, letter.note.note or "") and state.entry(layout.summary(run)):
                letters[path] = letter
    return letters


async def post(store: Store, run: str, *notes: Note) -> None:
    files = letters(store.view.tree, run, notes)
    await store.commit(Transaction(f"{run}: a note for its holder", dict.fromkeys(files), files))


def letters(state: Tree, run: str, notes: Iterable[Note]) -> dict[str, bytes]:
    # After those that are there, whatever their senders' clocks said.
    earlier = (clock.later(0.001, letter.at) for _, letter in _letters(state, layout.inbox(run)))
    first = max([clock.later(0), *earlier])
    return {
        layout.note(run, note.note or ""): records.encode(Letter(clock.later(index / 1000, first), note))
        for index, note in enumerate(notes)
    }


async def post_receipts(store: Store, run: str, unpushed: Iterable[Payload]) -> None:
    """For a holder that lost the run. What it knows may spare a person the search."""
    receipts = [each for each in unpushed if isinstance(each, events.EffectSettled) and not each.decision]
    tree = store.view.tree
    if receipts and (summary := read_summaries(tree, [run]).get(run)):
        effects = segments.load(tree, summary).state.effects
        for receipt in receipts:
            effect = effects.get(receipt.id)
            # What it did to the workspace was lost with its journal.
            is_outside = effect and effect.intent.effect in events.OUTSIDE
            if effect and is_outside and not (effect.receipt and effect.outcome == receipt.outcome):
                await post(store, run, replace(receipt, note=nonce()))


def has_unread(run: Run) -> bool:
    """As of the last push."""
    names = run.holder.store.view.tree.entries(layout.inbox(run.id))
    return any(name.removesuffix(".yaml") not in run.state.notes for name in names)


def drop_repeated(run: Run, notes: Iterable[Note]) -> None:
    for note in notes:
        if note.note and note.note in run.state.notes:
            run.emit(events.NoteRepeated(note.note))


def take_in(run: Run, notes: Iterable[Note]) -> None:
    for note in notes:
        if note.note in run.state.notes:
            continue
        run.emit(note)
        run.decided.set()
        for request in run.state.open_requests:
            if isinstance(note, events.CostResolved) and request.type == "budget":
                requests.withdraw(run, request, "A cost was corrected.")
        settling.withdraw_settled(run, "Its receipt came late.")
