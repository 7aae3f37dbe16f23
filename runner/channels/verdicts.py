"""Reads `approve`, `reject` or `answer` at the start of a message, as people type it."""

import re
from dataclasses import dataclass

_MARKS = "`*\"'“”„"  # as in the instruction that was copied, or in bold
_STOPS, _PAUSES = ".!。\uff01", ",:\uff0c\uff1a"
# A word, then perhaps a request's id or its last six digits.
_START = re.compile(
    rf"[{_MARKS}]*/?(?P<verb>approve|reject|answer)(?:(?<=approve)d)?\b[{_MARKS}]*"
    rf"(?:[^\S\n]+[{_MARKS}]*(?:[\w.-]+-)?(?P<code>[0-9a-f]{{6}})(?![\w-])[{_MARKS}]*)?",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"(?i)\W*((but|only|if|unless|except|provided|as long as)\b|但|只|如果|除)")


@dataclass(frozen=True)
class Verdict:
    verb: str
    code: str | None
    rest: str
    has_own_line: bool

    def is_outright(self, *, is_mail: bool) -> bool:
        """What follows an approval reaches nobody, so only a mail's greeting may."""
        return self.has_own_line and (not self.rest or (is_mail and not _CONDITION.match(self.rest)))


def verdict_in(text: str) -> Verdict | None:
    if not (start := _START.match(text := text.strip())):
        return None
    tail = text[start.end() :]
    has_own_line = not tail.partition("\n")[0].strip().strip(_STOPS + _MARKS)
    rest = tail.partition("\n")[2] if has_own_line and start["verb"].lower() == "approve" else tail
    code = start["code"] and start["code"].lower()
    return Verdict(start["verb"].lower(), code, rest.lstrip(_STOPS + _PAUSES).strip(), has_own_line)
