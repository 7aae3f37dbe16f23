"""Changes one document of a file, and leaves every other byte as it is."""

import re
from dataclasses import dataclass, replace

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
        """Also of one that is broken."""
        file = read_file("specs/any.yaml", self.body, lambda file: ())
        return [*(each.ref for each in file.definitions if each.ref), *file.presumed]


def pieces(content: bytes) -> list[Piece]:
    return [_piece(each) for each in _START.split(content.removesuffix(b"\n") + b"\n") if each]


def text_of(content: bytes, ref: Ref) -> bytes | None:
    return next((each.body for each in pieces(content) if ref in each.refs), None)


def replaced(content: bytes, ref: Ref, new: bytes) -> bytes | None:
    """With nothing new, it is removed. None if no document is left."""
    kept = [_with_body(each, new) if ref in each.refs else each for each in pieces(content)]
    if not any(each.body for each in kept):
        return None
    return b"".join(bytes(each) for each in kept if bytes(each).strip() != b"---")


def appended(content: bytes | None, new: bytes) -> bytes:
    return content.removesuffix(b"\n") + b"\n---\n" + new if content else new


def _with_body(piece: Piece, new: bytes) -> Piece:
    # A document that began on the line of its dashes takes them with it.
    dashes = b"---\n" if piece.body.startswith(b"---") else b""
    return replace(piece, body=dashes + new)


def _piece(text: bytes) -> Piece:
    above = found[0] if (found := _ABOVE.match(text)) else b""
    lines, below = text[len(above) :].splitlines(keepends=True), []
    while lines and _BELOW.fullmatch(lines[-1]):
        below.append(lines.pop())
    return Piece(above, b"".join(lines), b"".join(reversed(below)))
