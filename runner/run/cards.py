"""Memories, lessons and pitfalls as files on the state branch.

Each event makes a file of its own, and removes only files that its writer knew. So writes commute: they go
with their run's ordinary push, no race can lose one, and none can cost a run its lease.
"""

from dataclasses import dataclass, field

from runner.run import events, layout
from runner.run.state import RunState
from runner.spec.kinds.token import OWNER
from runner.spec.writing import dump
from runner.state import records

MEMORY, SHARED = "memory", "shared"  # a kind, and the namespace of all teams


@dataclass(frozen=True, kw_only=True)
class Card:
    id: str
    kind: str
    namespace: str = ""
    key: str = ""  # for a lesson or a pitfall, what its run was about
    text: str = ""
    owner: str
    mission: str
    workspace: str = ""
    agent: str = ""
    at: str
    expires_at: str = ""
    result: dict[str, str] = field(default_factory=dict)
    trigger: str = ""  # if an event started its run: anyone may have had a hand in the text
    caller: str = ""  # if one submitted its run: the text is as private as that run
    reviewed_by: str = ""

    @property
    def run(self) -> str:
        return self.id.rpartition(".")[0]

    @property
    def path(self) -> str:
        return layout.card(folder_of(self.kind), self.id)

    @property
    def is_unreviewed(self) -> bool:
        return bool(self.trigger or self.caller) and not self.reviewed_by

    def encoded(self) -> bytes:
        return dump({name: value for name, value in vars(self).items() if value})


@dataclass(frozen=True)
class Author:
    """A run, as far as it decides who sees its cards, and whose cards it sees."""

    owner: str
    mission: str
    workspace: str
    trigger: str
    caller: str

    @property
    def is_outsider(self) -> bool:
        return bool(self.trigger or self.caller)


def author_of(state: RunState) -> Author:
    started = state.started
    owner = f"team/{started.team}" if started.team else f"agent/{started.agent or started.mission}"
    source = (started.source.get(kind) for kind in ("repository", "folder", "zip"))
    trigger = "" if started.event is None else started.trigger or "an event"
    workspace = next(filter(None, source), "")
    return Author(owner, started.mission, workspace, trigger, started.labels.get(OWNER, ""))


def folder_of(kind: str) -> str:
    return layout.MEMORY if kind == MEMORY else layout.LESSONS


def id_of(event: events.Event, state: RunState) -> str:
    return f"{state.id}.{event.seq}"


def card_of(event: events.Event, state: RunState) -> Card:
    data = event.data
    assert isinstance(data, events.Remembered)
    return Card(
        id=id_of(event, state),
        kind=data.kind,
        namespace=data.namespace,
        key=data.key,
        text=data.text,
        agent=event.agent or "",
        at=event.time,
        expires_at=data.expires_at or "",
        result=data.result,
        **vars(author_of(state)),
    )


def changes_of(event: events.Event, state: RunState) -> dict[str, Card | None]:
    """By path. None removes the card."""
    assert isinstance(event.data, events.Remembered)
    card = card_of(event, state)
    gone = dict.fromkeys(layout.card(folder_of(card.kind), each) for each in event.data.replaces)
    return {**gone, card.path: card} if card.text else gone


def files_for(event: events.Event, state: RunState) -> dict[str, bytes | None]:
    return {path: card.encoded() if card else None for path, card in changes_of(event, state).items()}


def decoded(path: str, content: bytes) -> Card:
    return records.decode(Card, path, content, is_typed=True)
