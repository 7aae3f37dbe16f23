"""Cuts what a mail program adds below a reply. Where it is in doubt, it keeps the text."""

import re

MAX_SIGNATURE_LINES = 10
MAX_LINE_CHARS = 400  # of a line that a program wrote

_SIGNATURE = "-- "
_FORWARD = re.compile(
    r"(?im)^[-> ]{0,20}(begin )?(forwarded message|weitergeleitete nachricht|message transféré|转发的?邮件)"
)
_FORWARD_SUBJECT = re.compile(r"(?i)\s*(fwd?|wg|tr|rv|enc|转发|轉寄|転送|전달)\s*[:\uff1a]")
# In any language, the line above a quote has a date with a year or a time, and ends with a colon.
_ATTRIBUTION = re.compile(r"(?=.*(\d{4}|\d:\d\d))(?=.*(@|wrote|schrieb|écrit|escribió|写道)).*[:\uff1a]")
_OPENING = re.compile(r"(On|Am|Le|El|Em|Op|Il) .*\d:\d\d")
_FROM = re.compile(r"\**(From|Von|De|Van|Da|发件人|寄件者|差出人|보낸 사람) ?[:\uff1a]")
_FIELD = re.compile(r"\**\w[\w ]{0,15}[:\uff1a]")
_RULE = re.compile(r"[-_]{3,}([^-_]{1,30}-{3,})?|")
_ADVERT = re.compile(
    r"(Sent from my (iPhone|iPad|Galaxy)|(Get|Sent from) \[?Outlook for \w+\S*( ?<\S+>)?|发自我的 ?iPhone)"
)


def is_forward(subject: str) -> bool:
    return bool(_FORWARD_SUBJECT.match(subject))


def split_reply(text: str) -> tuple[str, str]:
    """What its author wrote, and the rest."""
    lines = text.split("\n")
    bare = [_bare(line) for line in lines]
    end = _start_of_copy(bare)
    start, stop = _outside_quote(bare, _without_signature(bare, end))
    stop = _without_signature(bare, stop)
    own = "\n".join(lines[start:stop]).strip()
    # Who says "see below", or nothing, has answered inside the copy.
    if not own or _FORWARD.search(text) or (end < len(lines) and re.search(r"(?i)\b(below|in-?line)\b", own)):
        return text, ""
    return own, "\n".join(lines[:start] + lines[stop:]).strip()


def _bare(line: str) -> str:
    """Only with its space does `--` begin a signature."""
    if re.fullmatch(r"--\s+", line):
        return _SIGNATURE
    return line.strip() if len(line) <= MAX_LINE_CHARS else line[0] + "…"


def _start_of_copy(lines: list[str]) -> int:
    """Outlook marks no line as quoted. It writes a rule, and then the earlier mail's headers."""
    for at, line in enumerate(lines):
        if _FROM.match(line) and sum(bool(_FIELD.match(each)) for each in lines[at + 1 : at + 7]) >= 2:
            while at and _RULE.fullmatch(lines[at - 1]):
                at -= 1
            return at
    return len(lines)


def _outside_quote(lines: list[str], end: int) -> tuple[int, int]:
    """The lines above or below it. All stay if answers lie between quotes, or nobody is quoted by name."""
    quoted = [at for at in range(end) if lines[at].startswith(">")]
    if not quoted or any(line and not line.startswith(">") for line in lines[quoted[0] : quoted[-1]]):
        return 0, end
    if (start := _start_of_attribution(lines, quoted[0])) is None:
        return 0, end
    if not any(lines[quoted[-1] + 1 : end]):
        return 0, start
    return (0, end) if any(lines[:start]) else (quoted[-1] + 1, end)


def _start_of_attribution(lines: list[str], quote: int) -> int | None:
    above = _without_blanks(lines, quote)
    # Gmail wraps a long one.
    is_wrapped = above > 1 and _OPENING.match(lines[above - 2]) and not _OPENING.match(lines[above - 1])
    start = max(above - (2 if is_wrapped else 1), 0)
    if _ATTRIBUTION.fullmatch(" ".join(lines[start:above])):
        return start
    return quote if _ATTRIBUTION.fullmatch(lines[quote]) else None  # Apple Mail quotes it too


def _without_signature(lines: list[str], end: int) -> int:
    end = _without_blanks(lines, end)
    for at in reversed(range(max(end - MAX_SIGNATURE_LINES - 1, 0), end)):
        if lines[at].startswith(">"):
            break
        if lines[at] == _SIGNATURE or (at == end - 1 and _ADVERT.fullmatch(lines[at])):
            return _without_blanks(lines, at)
    return end


def _without_blanks(lines: list[str], end: int) -> int:
    while end and not lines[end - 1]:
        end -= 1
    return end
