"""One run's journal: its segments, its chain, and where it ends."""

import re
from collections.abc import Iterator, Mapping

import orjson

from runner.history.audit.report import Fault
from runner.run import layout, segments
from runner.run.journal import RESTORE, BrokenJournal, NewerJournal

_SEGMENT = re.compile(r"(\d{8,})\.jsonl")


class Reading:
    def __init__(self, run: str) -> None:
        self.run = run
        self.stored = segments.empty(run)
        self.is_whole = True  # the chain held to its end
        self.is_known = True  # this runner knows every event

    def read(self, files: Mapping[str, bytes]) -> Iterator[Fault]:
        """The files are by their paths in the journal's folder."""
        folder, chain = layout.journal(self.run), self.stored.chain
        for name, content in sorted(files.items()):
            path, numbered = f"{folder}/{name}", _SEGMENT.fullmatch(name)
            if not numbered or not content or (self.is_whole and int(numbered[1]) <= chain.length):
                yield Fault(self.run, path, "It is no segment of this journal.", "Remove it.")
            elif self.is_whole and (problem := self._extend(int(numbered[1]), content)):
                self.is_whole = False
                yield Fault(self.run, path, problem, RESTORE)
        if self.is_whole and not chain.length:
            self.is_whole = False
            yield Fault(self.run, folder, "The journal is missing.", RESTORE)

    def _extend(self, first: int, content: bytes) -> str | None:
        chain = self.stored.chain
        if first != chain.length + 1:
            return f"Events {chain.length + 1} to {first - 1}, which come before it, are missing."
        for seq, line in enumerate(content.splitlines(keepends=True), first):
            try:
                event = self.stored.read(line) if self.is_known else chain.read(line)
                if event.seq != seq or (not hasattr(self.stored.state, "started") and self.is_known):
                    raise ValueError
            except BrokenJournal:
                return f"The chain breaks at event {seq}."
            except NewerJournal:
                # The link itself was checked before the event turned out to be unknown.
                self.is_known, chain.length, chain.head = False, seq, orjson.loads(line)["hash"]
            except (LookupError, ValueError, AttributeError, TypeError):
                return f"Event {seq} cannot follow those before it."
        return None
