"""Between a file's bytes and what a model sees.

A model sees and writes plain text: LF endings, no byte order mark, and U+FFFD for a byte that is not UTF-8.
Exact text has all of those as the file does, and encodes back to the same bytes.
"""

import re
from difflib import SequenceMatcher

BOM = "\ufeff"
UNKNOWN = "\ufffd"
SHOWN_AS_UNKNOWN = re.compile("[\udc80-\udcff\ufffd]")
LINE = re.compile(r"[^\n]*\n|[^\n]+")


def is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]  # git's rule


def decode(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def encode(exact: str) -> bytes:
    return exact.encode(errors="surrogateescape")


def printable(exact: str) -> str:
    return exact if exact.isascii() else SHOWN_AS_UNKNOWN.sub(UNKNOWN, exact)


def plain(exact: str) -> str:
    return printable(exact).removeprefix(BOM).replace("\r\n", "\n")


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, numbers lines as git and compilers do."""
    return text.removesuffix("\n").split("\n") if text else []


def usual_ending(exact: str) -> str:
    return "\r\n" if 2 * exact.count("\r\n") > exact.count("\n") else "\n"


def exact_pattern(text: str) -> re.Pattern[str]:
    """Finds plain text in exact text."""
    return re.compile(
        r"\r?\n".join(map(re.escape, text.split("\n"))).replace(UNKNOWN, SHOWN_AS_UNKNOWN.pattern)
    )


def restore(new: str, replaced: str, ending: str) -> str:
    """Makes plain text exact, taking what the model could not see from the exact text that it replaces."""
    if "\r\n" in new:  # the model chose the endings itself
        return _with_bytes_of(replaced, new)
    if UNKNOWN not in new and plain(replaced).replace("\n", ending) == replaced:
        return new.replace("\n", ending)
    before, after = LINE.findall(replaced), LINE.findall(new)
    blocks = []
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, [*map(plain, before)], after
    ).get_opcodes():
        block = "".join(before[start:end])
        if change != "equal":
            local_ending = usual_ending(block) if "\n" in block else ending
            block = _with_bytes_of(block, "".join(after[new_start:new_end])).replace("\n", local_ending)
        blocks.append(block)
    return "".join(blocks)


def _with_bytes_of(replaced: str, new: str) -> str:
    originals = iter(SHOWN_AS_UNKNOWN.findall(replaced))
    return SHOWN_AS_UNKNOWN.sub(lambda _: next(originals, UNKNOWN), new)
