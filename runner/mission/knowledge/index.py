"""A disposable SQLite copy of one folder of cards.

Processes share it, and may be at different commits. So each use takes a lock, and first brings the copy to
the user's own commit, by way of the folders whose ids differ.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import orjson

from runner.core.errors import RunnerError
from runner.core.locks import lock
from runner.git.repository import FOLDER, Entry, mode_of
from runner.git.tree import Tree
from runner.mission.knowledge.words import spaced
from runner.run import cards
from runner.run.cards import Card

ResultT = TypeVar("ResultT")
Unpushed = Mapping[str, Card | None]  # by path; None for one that is removed

VERSION = 2
FETCHED_AT_ONCE = 10_000
_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE IF NOT EXISTS entries (folder, path, entry, PRIMARY KEY (folder, path)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS cards (
    number INTEGER PRIMARY KEY, kind, namespace, owner, mission, workspace, is_unreviewed, expires_at, at,
    caller, key, path UNIQUE, card
);
CREATE INDEX IF NOT EXISTS by_key ON cards (namespace, key);
CREATE INDEX IF NOT EXISTS by_age ON cards (at, path);
CREATE INDEX IF NOT EXISTS by_expiry ON cards (expires_at) WHERE expires_at != '';
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (key, text, tokenize = 'porter unicode61');
CREATE TABLE IF NOT EXISTS vectors (digest PRIMARY KEY, vector);
"""


class Index:
    def __init__(self, cache: Path, folder: str) -> None:
        self._folder = folder
        self._path = cache / f"{folder}-{VERSION}.sqlite"
        self._lock = self._path.with_suffix(".lock")
        self._connection: sqlite3.Connection | None = None

    def ask(self, tree: Tree, unpushed: Unpushed, query: Callable[[sqlite3.Connection], ResultT]) -> ResultT:
        with lock(self._lock):
            with suppress(sqlite3.DatabaseError):
                return self._ask(tree, unpushed, query)
            # It is emptied in place, since other processes have it open.
            self._disconnect()
            self._path.write_bytes(b"")
            try:
                return self._ask(tree, unpushed, query)
            except sqlite3.DatabaseError as error:
                advice = "Check that the disk has room, and that Python's SQLite has FTS5."
                raise RunnerError(f"{self._path} cannot be used: {error}.", advice) from error

    def at_once(self, tree: Tree, query: Callable[[sqlite3.Connection], ResultT]) -> ResultT | None:
        """None if that would mean waiting: for another user, or for the copy to be brought up to date."""
        with suppress(BlockingIOError, sqlite3.DatabaseError), lock(self._lock, wait=False):
            if (db := self._connection) and _entries(db, "").get(self._folder) == tree.entry(self._folder):
                return query(db)
        return None

    def close(self) -> None:
        """The thread of a step that was cancelled may still be at work."""
        if self._connection:
            with lock(self._lock):
                self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _ask(self, tree: Tree, unpushed: Unpushed, query: Callable[[sqlite3.Connection], ResultT]) -> ResultT:
        if not self._connection:
            self._connection = sqlite3.connect(self._path, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        with (db := self._connection):
            changed = _changed(db, tree, "", {self._folder: tree.entry(self._folder)})
            while paths := list(islice(changed, FETCHED_AT_ONCE)):
                contents = tree.read(paths)
                for path in paths:
                    _put(db, path, _card(path, contents.get(path)))
        try:
            for path, card in unpushed.items():
                _put(db, path, card)
            return query(db)
        finally:
            # What is not pushed is its own run's alone.
            db.rollback() if unpushed else db.commit()


def _changed(
    db: sqlite3.Connection, tree: Tree, folder: str, now: Mapping[str, Entry | None]
) -> Iterator[str]:
    """The files that were added, changed or removed. `now` has the folder's entries, by path."""
    before = _entries(db, folder)
    tree.open(path for path, entry in now.items() if entry != before.get(path))  # in one fetch
    for path in {*before, *now}:
        old, new = before.get(path), now.get(path)
        if old == new:
            continue
        if new:
            db.execute("REPLACE INTO entries VALUES (?, ?, ?)", [folder, path, new])
        else:
            db.execute("DELETE FROM entries WHERE folder = ? AND path = ?", [folder, path])
        modes = {mode_of(entry) for entry in (old, new) if entry}
        if FOLDER in modes:
            below = {f"{path}/{name}": entry for name, entry in tree.entries(path).items() if name.isascii()}
            yield from _changed(db, tree, path, below)
        if modes - {FOLDER}:
            yield path


def _entries(db: sqlite3.Connection, folder: str) -> dict[str, Entry]:
    return dict(db.execute("SELECT path, entry FROM entries WHERE folder = ?", [folder]))


def _card(path: str, content: bytes | None) -> Card | None:
    """A file that is no card is for `runner verify` to report."""
    with suppress(RunnerError):
        if content and (card := cards.decoded(path, content)).path == path:
            return card
    return None


def _put(db: sqlite3.Connection, path: str, card: Card | None) -> None:
    for (number,) in db.execute("SELECT number FROM cards WHERE path = ?", [path]).fetchall():
        db.execute("DELETE FROM cards WHERE number = ?", [number])
        db.execute("DELETE FROM words WHERE rowid = ?", [number])
    if card:
        scope = (card.kind, card.namespace, card.owner, card.mission, card.workspace, card.is_unreviewed)
        row = (*scope, card.expires_at, card.at, card.caller, card.key, path, orjson.dumps(card))
        added = db.execute("INSERT INTO cards VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        words = [added.lastrowid, spaced(card.key), spaced(card.text)]
        db.execute("INSERT INTO words (rowid, key, text) VALUES (?, ?, ?)", words)
