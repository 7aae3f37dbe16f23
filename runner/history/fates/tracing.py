"""Follows results along a stretch of their branch."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from runner.git.arrivals import Arrival
from runner.history.fates.comparing import Comparer
from runner.history.fates.results import Result, signature
from runner.history.fates.watching import Watch

# A squash may indent the messages that it keeps.
_TRAILER = re.compile(r"^ *Run: (\S+)\s+Run-Started: (\S+)(?:\s+Follow-Up: (\d+))?", re.MULTILINE)
_REVERT = re.compile(r"This reverts (?:merge )?commit ([0-9a-f]{40,64})")
LEAST_PART = 0.5
_STRENGTHS = ("content", "message", "commit")


def signatures(message: str) -> list[str]:
    return [signature(*found) for found in _TRAILER.findall(message)]


def trace(results: Sequence[Result], stretch: Sequence[Arrival], comparer: Comparer) -> None:
    """Adds what the stretch shows. It must begin where the results were left, or before their bases."""
    watch = Watch(comparer)
    named: dict[str, list[Result]] = defaultdict(list)  # by commit and by signature
    based: dict[str | None, list[Result]] = defaultdict(list)
    for result in (each for each in results if not each.revert):
        for name in {result.commit, result.signature, *result.steps, *result.carriers}:
            named[name].append(result)
        if result.is_watched:
            watch.add(result)
        else:
            based[result.base].append(result)
    for arrival in stretch:
        for result in based.pop(arrival.parent, ()):
            watch.add(result)
        concerned = watch.concerned(arrival.edits)
        for result, evidence, carrier in _named_in(arrival, named):
            if result.has_landed or not _touches(arrival, result):
                continue
            there = comparer.in_commit(result, arrival.commit) if result.is_watched else None
            if not (there and there.is_undone):
                _land(result, arrival, evidence, bool(there and there.is_whole), carrier)
                for name in result.carriers:
                    named[name].append(result)
        for result in (each for each in concerned if not each.revert and each.arrival != arrival.commit):
            presence = comparer.in_commit(result, arrival.commit)
            if result.has_landed:
                if presence.is_undone:
                    result.revert, result.reverted_at = arrival.commit, arrival.time
            elif presence.is_whole:
                _land(result, arrival, "content", True)
                named[arrival.commit].append(result)
            elif presence.share >= LEAST_PART and not result.evidence:
                _land(result, arrival, "part", False)
        for commit in _REVERT.findall("\n".join(arrival.messages.values())):
            for result in named.get(commit, ()):
                if result.has_landed and not result.revert and _touches(arrival, result):
                    result.revert, result.reverted_at = arrival.commit, arrival.time
        for commit in arrival.messages:
            for result in based.pop(commit, ()):
                watch.add(result)


def mark_duplicates(together: Iterable[Result], comparer: Comparer) -> None:
    """One merge vouches for one run, however many made that change. These results arrived in one commit."""

    def rank(result: Result) -> tuple[int, int, bool, int, str]:
        # A run that finds its change on a fixed branch delivers the commit of the run that made it.
        message = comparer.message(result.commit) if result.evidence == "commit" else ""
        size = sum(len(comparer.content(entry) or b"") for entry in result.changes.values())
        strength = _STRENGTHS.index(result.evidence or "")
        return strength, len(result.changes), f"Run: {result.run}\n" in message, size, result.time

    def repeats(result: Result, other: Result) -> bool:
        if result.run == other.run or result.evidence != "content":
            return result.run != other.run and result.commit == other.commit
        base = comparer.tree(other.base if other.is_watched else result.base)
        return comparer.presence(result, lambda path: other.changes.get(path, base.entry(path))).is_whole

    kept: list[Result] = []
    for result in sorted((each for each in together if each.evidence in _STRENGTHS), key=rank, reverse=True):
        if any(repeats(result, other) for other in kept):
            result.evidence = "duplicate"
        else:
            kept.append(result)


def _named_in(arrival: Arrival, named: dict[str, list[Result]]) -> Iterator[tuple[Result, str, str]]:
    """With the evidence, and the commit that gives it."""
    for commit in arrival.messages:
        yield from [(each, "commit", commit) for each in named.get(commit, ()) if each.commit == commit]
    for commit, message in arrival.messages.items():
        yield from ((each, "message", commit) for name in signatures(message) for each in named.get(name, ()))


def _touches(arrival: Arrival, result: Result) -> bool:
    """A merge can take a commit and drop all that it changes."""
    paths = set(map(result.place, result.changes))
    return arrival.commit == result.commit or any({edit.path, edit.was} & paths for edit in arrival.edits)


def _land(result: Result, arrival: Arrival, evidence: str, is_intact: bool, *carriers: str) -> None:
    result.evidence, result.arrival, result.arrived_at = evidence, arrival.commit, arrival.time
    result.is_intact, result.carriers = is_intact, sorted({arrival.commit, *carriers} - {result.commit})
