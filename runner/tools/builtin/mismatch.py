"""Why an edit's `old` does not name one place, and how to fix the call."""

import re
from bisect import bisect_right
from collections import Counter
from difflib import get_close_matches
from itertools import accumulate

from runner.tools.builtin.output import fitting, head, numbered
from runner.tools.builtin.text import lines_of

LINE_NUMBER = re.compile(r"^ *\d+(?:\t|[:|→] ?|$)", re.MULTILINE)
MAX_PLACES = 20
MAX_EXCERPT_BYTES = 4000
MAX_LINE_BYTES = 500
COMPARED_CHARACTERS = 200  # comparing two lines takes quadratic time


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def explain_ambiguity(path: str, text: str, old: str) -> str:
    lines: list[int] = []
    offset = -1
    while len(lines) <= MAX_PLACES and (offset := text.find(old, offset + 1)) >= 0:
        lines.append(line_at(text, offset))
    places = ", ".join(map(str, lines[:MAX_PLACES])) + (" and more" if len(lines) > MAX_PLACES else "")
    return (
        f"`old` occurs more than once in {path}, at lines {places}. Nothing was changed. "
        'Add neighbouring lines to `old` and `new` to pick one, or pass "all": true to replace each.'
    )


def explain_absence(path: str, text: str, old: str, new: str) -> str:
    return f"`old` is not in {path}. Nothing was changed. {_advice(text, old, new)}"


def _advice(text: str, old: str, new: str) -> str:
    lines = lines_of(text)
    unnumbered = LINE_NUMBER.sub("", old)
    if unnumbered != old and _apart_from_whitespace(lines, unnumbered):
        return "It has line numbers, which are not part of the file. Remove them from `old` and `new`."
    if span := _apart_from_whitespace(lines, old):
        return f"This differs from it only in whitespace. Copy it exactly:\n{_show(lines, span)}"
    advice = "Read the file again, and copy the text from there."
    if span := _closest(lines, lines_of(old)):
        advice = f"The closest text is below. Copy from it, without the line numbers:\n{_show(lines, span)}"
    if new.strip() and text.count(new) == 1:
        return f"`new` is already at line {line_at(text, text.find(new))}, so this edit may be done. {advice}"
    return advice


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _apart_from_whitespace(lines: list[str], old: str) -> range | None:
    squeezed, wanted = [*map(_squeeze, lines)], _squeeze(old)
    offset = "".join(squeezed).find(wanted)
    if not wanted or offset < 0:
        return None
    ends = list(accumulate(map(len, squeezed)))
    return range(bisect_right(ends, offset), bisect_right(ends, offset + len(wanted) - 1) + 1)


def _closest(lines: list[str], wanted: list[str]) -> range | None:
    """Each wanted line that the file has votes for where the passage starts; rare lines count for more."""
    places: dict[str, list[int]] = {}
    for index, line in enumerate(lines):
        places.setdefault(line.strip()[:COMPARED_CHARACTERS], []).append(index)
    offsets = {line.strip()[:COMPARED_CHARACTERS]: offset for offset, line in enumerate(wanted)}
    longest = max(offsets, key=len)
    if longest not in places:
        offsets |= dict.fromkeys(get_close_matches(longest, places, 1, 0.5), offsets[longest])
    votes: Counter[int] = Counter()
    for line in filter(None, offsets):
        for index in places.get(line, ()):
            votes[index - offsets[line]] += len(line) * len(lines) // len(places[line])
    if not votes:
        return None
    start = votes.most_common(1)[0][0]
    return range(max(start - 1, 0), min(start + len(wanted) + 1, len(lines)))


def _show(lines: list[str], span: range) -> str:
    shown = fitting((numbered(index + 1, _shorten(lines[index])) for index in span), MAX_EXCERPT_BYTES)
    if len(shown) < len(span):
        shown.append(f"[It goes on to line {span.stop}.]")
    return "\n".join(shown)


def _shorten(line: str) -> str:
    start = head(line, MAX_LINE_BYTES)
    return line if start == line else f"{start}[cut: read this line for the rest]"
