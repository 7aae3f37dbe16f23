"""Messages as people read them: plain text, from templates that a repository may replace."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from runner.channels.layout import SUFFIX, is_wording
from runner.channels.messages import Outgoing
from runner.channels.payloads import REQUESTED, SHAPES
from runner.core.text import one_line, printable, spelled_out

if TYPE_CHECKING:
    from jinja2 import Environment

SUBJECT_WIDTH = 150
MAX_BYTES = 200_000  # where a service sets no lower limit
_MARGIN = "│ "  # beside what is to be decided, so that none of it passes for the runner's own words


@dataclass(frozen=True)
class Worded:
    subject: str  # one line
    text: str
    is_cut: bool = False  # it is a request, and does not show all that is to be decided


Fits = Callable[[Worded], bool]


def _is_modest(worded: Worded) -> bool:
    return len(worded.text.encode()) <= MAX_BYTES


class Wording:
    def __init__(self, root: str = "", files: Mapping[str, bytes] = {}) -> None:
        self._prefix = f"{root}templates/"
        self._overrides = {
            path.removeprefix(self._prefix): content.decode("utf-8-sig", errors="replace")
            for path, content in files.items()
            if is_wording(root, path)
        }

    def of(self, message: Outgoing, *, takes_replies: bool, fits: Fits = _is_modest) -> Worded:
        """To fit, only its long part is shortened, so that the link and what to do next remain."""
        try:
            return self._fitted(message, takes_replies, fits)
        except Exception as error:
            # A repository's template can raise anything, and people must still hear.
            if not self._overrides:
                raise
            fault = one_line(f"A template in {self._prefix}messages/ failed: {error}", 300)
            return Wording()._fitted(message, takes_replies, fits, f"\n\n({fault})")

    def notices(self) -> Iterator[str]:
        """No fault stalls anything, since the shipped wording takes over."""
        if not self._overrides:
            return
        from jinja2 import TemplateSyntaxError

        known = {name for type in SHAPES for name in _names(type)}
        for name, source in self._overrides.items():
            if name not in known and not any(name in other for other in self._overrides.values()):
                advice = f"name it after an event or its first word, as in run.failed{SUFFIX} or run{SUFFIX}"
                yield f"{self._prefix}{name}: skipped, since it words no message; {advice}"
            try:
                self._templates.from_string(source)
            except TemplateSyntaxError as error:
                yield f"{self._prefix}{name}:{error.lineno}: skipped, since it is not Jinja2: {error.message}"

    @cached_property
    def _templates(self) -> "Environment":
        from runner.core.templates import environment

        templates = environment(self._overrides)
        templates.filters["line"] = one_line
        return templates

    def _fitted(self, message: Outgoing, takes_replies: bool, fits: Fits, footer: str = "") -> Worded:
        template, whole = self._templates.select_template(_names(message.type)), _detail(message)
        facts = {"type": message.type, "at": message.at, "data": message.data, "takes_replies": takes_replies}
        is_request = message.type == REQUESTED
        came_cut = is_request and message.data["request"]["is_cut"]

        def showing(count: int) -> Worded:
            is_cut = came_cut or count < len(whole)
            detail = whole[:count] + "\n[… the rest is left out]" * (count < len(whole))
            subject, _, text = template.render(facts, detail=detail, is_cut=is_cut).strip().partition("\n")
            text = printable(text.strip() + footer).strip()
            # Of a repository's template, nothing is taken on trust.
            is_whole = not is_cut and whole in text
            return Worded(one_line(subject, SUBJECT_WIDTH), text, is_request and not is_whole)

        if fits(worded := showing(len(whole))):
            return worded
        too_many = bisect_right(range(min(len(whole), MAX_BYTES)), False, key=lambda n: not fits(showing(n)))
        if not too_many:
            raise ValueError("the message is too long, even without its `detail`")
        return showing(too_many - 1)


def _names(type: str) -> list[str]:
    return [f"messages/{name}{SUFFIX}" for name in (type, type.partition(".")[0], "other")]


def _detail(message: Outgoing) -> str:
    """The one part of a message that may be of any length."""
    data = message.data
    if message.type == REQUESTED:
        shown = spelled_out(data["request"]["text"].replace("\r\n", "\n")).rstrip("\n")
        return re.sub("(?m)^", _MARGIN, shown)
    parts = (data.get(name) for name in ("message", "answer", "text"))
    return printable("\n\n".join(dict.fromkeys(part.strip() for part in parts if part)))
