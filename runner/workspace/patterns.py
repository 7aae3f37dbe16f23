"""Patterns as in .gitignore. A folder is asked about with a final slash.

A difference from git would drop or deliver files unseen, so a property test holds this to git itself.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\0-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_NEVER = "(?!)"


@dataclass(frozen=True)
class Pattern:
    names: tuple[str, ...]  # from the root
    is_negated: bool = False
    only_folders: bool = False

    def ways(self) -> Iterator["Pattern"]:
        """Patterns for the folders that it names on the way to a match."""
        ways = (self.names[:length] for length in range(1, len(self.names) + self.only_folders))
        return (Pattern(way) for way in ways if way != ("**",) and not self.is_negated)


def parse(lines: Iterable[str]) -> list[Pattern]:
    patterns = []
    for line in (line for line in lines if not line.startswith("#")):
        tokens = _TOKEN.findall(_bytewise(line.removeprefix("!")))
        while tokens[-1:] == [" "]:
            tokens.pop()
        text = "".join(tokens)
        if glob := text.removesuffix("/"):
            rooted = glob.removeprefix("/") if "/" in glob else f"**/{glob}"
            names = _split(re.sub(r"(?<![^/])\*{2,}(/\*{2,})*(?![^/])", "**", rooted), "/")
            patterns.append(Pattern(tuple(names), line.startswith("!"), text.endswith("/")))
    return patterns


def judge(patterns: list[Pattern], *, with_contents: bool = False) -> Callable[[str], bool | None]:
    """Gives the verdict of the last pattern that matches the path, or `with_contents`, a folder above it."""
    latest_first = patterns[::-1]
    rest = "/.*" if with_contents else "/"
    choices = (f"{_path(each.names)}(?:{rest}){'?' * (not each.only_folders)}()" for each in latest_first)
    expression = re.compile("|".join(choices) or _NEVER, re.DOTALL)

    def verdict(path: str) -> bool | None:
        found = expression.fullmatch(_bytewise(path))
        return not latest_first[found.lastindex - 1].is_negated if found and found.lastindex else None

    return verdict


def _split(glob: str, at: str) -> list[str]:
    """Not where that character is escaped, or between brackets."""
    pieces = [""]
    for token in _TOKEN.findall(glob):
        if token == at:
            pieces.append("")
        else:
            pieces[-1] += token
    return pieces


def _bytewise(text: str) -> str:
    """To git, `?` is one byte."""
    return text if text.isascii() else os.fsencode(text).decode("latin-1")


def _path(names: tuple[str, ...]) -> str:
    *folders, last = names
    above = "".join("(?:[^/]+/)*" if name == "**" else f"{_name(name)}/" for name in folders)
    return above + (".*[^/]" if last == "**" else _name(last))


def _name(glob: str) -> str:
    first, *others = ("".join(map(_character, _TOKEN.findall(piece))) for piece in _split(glob, "*"))
    # Atomic groups, or a pattern with many stars would take for ever to fail.
    middle = "".join(f"(?>[^/]*?{piece})" for piece in others[:-1])
    return f"(?=[^/]){first}{middle}" + (f"[^/]*{others[-1]}" if others else "")


def _character(token: str) -> str:
    if token == "?":
        return "[^/]"
    if token in ("[", "\\"):
        return _NEVER
    if not token.startswith("["):
        return re.escape(token[-1])
    is_negated = token[1] in "!^"
    members = "".join(
        _CLASSES.get(name, "") if name else f"{re.escape(low)}-{re.escape(max(low, high))}"
        for name, low, high in _MEMBER.findall(token[1 + is_negated : -1])
    )
    return f"(?!/)[{'^' * is_negated}{members}]" if members else _NEVER
