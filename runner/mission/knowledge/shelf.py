"""The cards of one folder that one reader may see, and the ways to find them."""

import asyncio
import sqlite3
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

import orjson

from runner.core import clock
from runner.git.tree import Tree
from runner.mission.knowledge import words
from runner.mission.knowledge.index import Index, Unpushed
from runner.run.cards import MEMORY, SHARED, Author, Card

if TYPE_CHECKING:
    from runner.mission.knowledge.meanings import Meanings

Query = Callable[[sqlite3.Connection], list[Card]]

CLOSE = 0.4
CANDIDATES = 50
# A word of the key counts thrice.
_MATCHING = "words CROSS JOIN cards ON number = words.rowid WHERE words MATCH :words AND rank MATCH 'bm25(3)'"
_SEEN = """:namespace IN ('', namespace) AND :kind IN ('', kind) AND is_unreviewed >= :only_unreviewed
    AND (expires_at = '' OR expires_at > :now)"""
# A card's id is its run's, a dot and a number.
_SEEN_OF_RUNS = f"""{_SEEN}
    AND rtrim(json_extract(card, '$.id'), '0123456789') IN (SELECT value || '.' FROM json_each(:runs))"""
# What an event may have steered stays among the runs that its mission has for events. They could pass it on.
# What a caller's run wrote stays among that caller's.
_SEEN_BY_A_RUN = f"""{_SEEN}
    AND (owner = :owner OR namespace = '{SHARED}' OR (kind != '{MEMORY}' AND workspace = :workspace))
    AND (NOT is_unreviewed OR caller = :caller AND (caller != '' OR :trigger != '' AND mission = :mission))"""


@dataclass(frozen=True)
class Shelf:
    """Its plain methods may block."""

    index: Index
    tree: Tree
    reader: Author | None  # None: a person, who sees all
    unpushed: Unpushed = field(default_factory=dict)
    meanings: "Meanings | None" = None
    # Each that is set narrows it.
    namespace: str = ""
    kind: str = ""
    only_unreviewed: bool = False
    runs: Collection[str] | None = None

    def under(self, key: str) -> list[Card]:
        """Newest first. There are several where writers did not know of each other."""
        where = f"namespace = :namespace AND key = :key AND {self._seen}"
        return self._cards(f"SELECT card FROM cards WHERE {where} ORDER BY at DESC, path DESC", key=key)

    def newest(self, most: int = -1, prefix: str = "", skip: int = 0) -> list[Card]:
        where = f"substr(key, 1, length(:prefix)) = :prefix AND {self._seen}"
        sql = f"SELECT card FROM cards WHERE {where} ORDER BY at DESC, path DESC LIMIT :most OFFSET :skip"
        return self._cards(sql, prefix=prefix, most=most, skip=skip)

    def expired(self, before: str, most: int) -> list[Card]:
        """Whoever's they are."""
        sql = "SELECT card FROM cards WHERE expires_at != '' AND expires_at < :before LIMIT :most"
        return self._cards(sql, before=before, most=most)

    def search(self, query: str, most: int) -> list[Card]:
        found = self.index.ask(self.tree, self.unpushed, self._by_words(query, most))
        return in_turns(found, self._by_meaning(query))[:most]

    async def searched(self, query: str, most: int) -> list[Card]:
        """The usual search is over sooner than a thread would wake."""
        is_usual = not (self.unpushed or self.meanings)
        found = self.index.at_once(self.tree, self._by_words(query, most)) if is_usual else None
        return await asyncio.to_thread(self.search, query, most) if found is None else found

    def closest(self, topic: str) -> list[Card]:
        """Only those that are close. Of the many that a standing mission leaves, the newest of each kind."""
        sql = f"""WITH found AS (SELECT number, rank AS score FROM {_MATCHING} AND {self._seen} LIMIT -1)
            SELECT card, max(at) FROM found JOIN cards USING (number)
            GROUP BY kind, key ORDER BY score LIMIT {CANDIDATES}"""
        found = self._cards(sql, words=words.expression(topic))
        scores = {card.id: words.closeness(topic, card) for card in found}
        close = sorted(
            (card for card in found if scores[card.id] >= CLOSE), key=lambda card: -scores[card.id]
        )
        return in_turns(close, self._by_meaning(topic))

    @property
    def _seen(self) -> str:
        return _SEEN_BY_A_RUN if self.reader else _SEEN if self.runs is None else _SEEN_OF_RUNS

    def _by_words(self, query: str, most: int) -> Query:
        sql = f"SELECT card FROM {_MATCHING} AND {self._seen} ORDER BY rank LIMIT :most"
        return self._query(sql, words=words.expression(query), most=most)

    def _by_meaning(self, query: str) -> list[Card]:
        if not (meanings := self.meanings):
            return []
        alike = f"CASE kind WHEN '{MEMORY}' THEN path ELSE kind || key END"
        among = self._cards(f"SELECT card, max(at) FROM cards WHERE {self._seen} GROUP BY {alike}")
        # With nothing unpushed, what is worked out is kept.
        return self.index.ask(self.tree, {}, lambda db: meanings.nearest(db, query, among))

    def _cards(self, sql: str, **values: object) -> list[Card]:
        return self.index.ask(self.tree, self.unpushed, self._query(sql, **values))

    def _query(self, sql: str, **values: object) -> Query:
        values |= {"now": clock.later(0), **vars(self), **(vars(self.reader) if self.reader else {})}
        values["runs"] = orjson.dumps(list(self.runs or ())).decode()
        return lambda db: [Card(**orjson.loads(row[0])) for row in db.execute(sql, values)]


def in_turns(*rankings: Iterable[Card]) -> list[Card]:
    return list({card.id: card for place in zip_longest(*rankings) for card in place if card}.values())
