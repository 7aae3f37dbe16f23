"""What is wrong in a file, and how it is shown."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
STRAIGHTEN_QUOTES = "YAML does not know curly quotes: use straight ones, or none."

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass(frozen=True, order=True)
class Problem:
    file: str
    line: int
    cause: str
    suggestion: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self._message('  ')}"

    def annotation(self) -> str:
        """The workflow command that makes GitHub Actions show this beside the line."""
        file = self.file.translate(_PROPERTY_ESCAPES)
        return f"::error file={file},line={self.line}::{self._message().translate(_MESSAGE_ESCAPES)}"

    def _message(self, indent: str = "") -> str:
        return f"{self.cause}\n{indent}{self.suggestion}" if self.suggestion else self.cause


def quoted(text: str) -> str:
    """Someone's text made fit for a message: short, on one line, with invisible characters spelled out."""
    return repr(text if len(text) <= 70 else text[:67] + "...")


def closest(typed: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(typed[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(typed: str, choices: Iterable[str], otherwise: str) -> str:
    if typed.startswith(tuple(CURLY_QUOTES)):
        return STRAIGHTEN_QUOTES
    match = closest(typed, choices)
    return f"Did you mean {match!r}?" if match else otherwise
