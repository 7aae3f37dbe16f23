"""A journal as it lies on the state branch: files of bounded size, each named after its first event."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from runner.git.tree import Tree
from runner.run import layout
from runner.run.events import Event
from runner.run.journal import RESTORE, BrokenJournal, Chain
from runner.run.state import RunState
from runner.run.summary import Seal, Summary

SEGMENT_BYTES = 512 * 1024


@dataclass(frozen=True)
class Tail:
    """The last segment, which the next lines extend."""

    path: str = ""
    content: bytes = b""

    def extended(self, run: str, lines: Iterable[tuple[int, bytes]]) -> list["Tail"]:
        """The segments that these numbered lines change or add."""
        segments: dict[str, bytearray] = {}
        path, content = self.path, bytearray(self.content)
        for seq, line in lines:
            if not path or len(content) + len(line) > SEGMENT_BYTES:
                path, content = _path(run, seq), bytearray()
            content += line
            segments[path] = content
        return [Tail(path, bytes(content)) for path, content in segments.items()]


@dataclass
class Stored:
    """A journal, verified and folded."""

    chain: Chain
    state: RunState
    events: list[Event] = field(default_factory=list)
    tail: Tail = field(default_factory=Tail)
    size: int = 0  # of the lines that were read

    def read(self, line: bytes) -> Event:
        event = self.chain.read(line)
        self.state.apply(event)
        self.events.append(event)
        self.size += len(line)
        return event

    def read_all(self, segments: Mapping[str, bytes]) -> None:
        for path, content in sorted(segments.items()):
            self.tail = Tail(path, content)
            for line in content.splitlines(keepends=True):
                self.read(line)

    def unsealed(self) -> BrokenJournal | None:
        """Once all is read: the fault, if an event poses as purged."""
        for seq, seal in self.chain.purged.items():
            if self.state.seals.get(str(seq)) != seal:
                cause = f"The journal of {self.state.id} was changed at event {seq}, and no purge says so."
                return BrokenJournal(cause, RESTORE)
        return None

    def extend(self, lines: list[bytes]) -> Iterator[tuple[Event, bytes]]:
        """Reads those that follow the last event. The lines may overlap with what is known."""
        end = b'"hash":"%b"}\n' % self.chain.head.encode()
        known = (at + 1 for at, line in enumerate(lines) if line.endswith(end))
        for line in lines[next(known, 0) :]:
            yield self.read(line), line


def holding(state: Tree, run: str, seq: int) -> tuple[str, int]:
    """The path of the segment that has this event, and the seq of its first."""
    names = state.entries(layout.journal(run))
    first = max((at for name in names if name[:8].isdecimal() and (at := int(name[:8])) <= seq), default=1)
    return _path(run, first), first


def _path(run: str, first: int) -> str:
    return f"{layout.journal(run)}/{first:08}.jsonl"


def empty(run: str, *, exact: bool = False) -> Stored:
    return Stored(Chain(run, exact=exact), RunState(run))


def load(state: Tree, summary: Summary, *, exact: bool = False) -> Stored:
    stored = empty(summary.run, exact=exact)
    stored.read_all(state.read(state.walk(layout.journal(summary.run))))
    if summary.journal != Seal(stored.chain.length, stored.chain.head):
        raise BrokenJournal(f"The journal of {summary.run} does not end where its run.yaml says.", RESTORE)
    if fault := stored.unsealed():
        raise fault
    return stored
