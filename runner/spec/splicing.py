"""Changes one document of a file, and leaves every other byte as it is."""

import re
from dataclasses import dataclass

from runner.spec.documents import Ref
from runner.spec.files import read_file

# At the margin, YAML lets these three dashes be nothing but the start of a document.
_START = re.compile(rb"^(?=---\s)", re.MULTILINE)
_ABOVE = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?:---)?[ \t]*(?:#.*)?\r?\n)*")
_BELOW = re.compile(rb"(?:#.*|\.\.\.)?\s*")


@dataclass(frozen=True)
class Piece:
    """A document, between the comments and the dashes that stand around it."""

    above: bytes
    body: bytes
    below: bytes

    def __bytes__(self) -> bytes:
        return self.above + self.body + self.below

    @property
    def refs(self) -> list[Ref]:
        """Also of one that is broken. None where odd line ends hide that there are several."""
        file = read_file("specs/any.yaml", self.body, lambda file: ())
        refs = [*(each.ref for each in file.definitions if each.ref), *file.presumed]
        return [] if refs[1:] or file.skipped else refs

    def rewritten(self, new: "Piece") -> "Piece":
        """It keeps its comments, and gains those that are new."""
        # A document that began on the line of its dashes would take them with it.
        above = self.above + b"---\n" * self.body.startswith(b"---") + _comments(new.above, self.above)
        return Piece(above, new.body, _comments(new.below, self.below) + self.below)


NOTHING = Piece(b"", b"", b"")


def pieces(content: bytes) -> list[Piece]:
    return [_piece(each) for each in _START.split(content.removesuffix(b"\n") + b"\n") if each]


def text_of(content: bytes, ref: Ref) -> bytes | None:
    return next((each.body for each in pieces(content) if ref in each.refs), None)


def replaced(content: bytes, ref: Ref, new: Piece) -> bytes | None:
    """With `NOTHING`, it is removed. None if no document is left."""
    kept = [each.rewritten(new) if ref in each.refs else each for each in pieces(content)]
    if not any(each.body for each in kept):
        return None
    return b"".join(bytes(each) for each in kept if bytes(each).strip() != b"---")


def appended(content: bytes, new: Piece) -> bytes:
    return (content and content.removesuffix(b"\n") + b"\n---\n") + bytes(NOTHING.rewritten(new))


def _comments(text: bytes, known: bytes) -> bytes:
    old = set(known.splitlines())
    return b"".join(line + b"\n" for line in text.splitlines() if line[:1] == b"#" and line not in old)


def _piece(text: bytes) -> Piece:
    above = found[0] if (found := _ABOVE.match(text)) else b""
    lines, below = text[len(above) :].splitlines(keepends=True), []
    while lines and _BELOW.fullmatch(lines[-1]):
        below.append(lines.pop())
    return Piece(above, b"".join(lines), b"".join(reversed(below)))
