"""Makes text from users and models fit for where it is shown."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that could drive a terminal or reorder what it shows, or have no UTF-8."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def spelled_out(text: str) -> str:
    """Also spells out what shows as nothing or as a space, for whoever must see all that they approve."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def one_line(text: str, width: int = 100) -> str:
    line = printable(" ".join(text[: width * 8].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Keeps the start and, since commands end with their verdict, more of the end."""
    if len(text) <= limit:
        return text
    head, tail = limit // 3, limit - limit // 3
    return f"{text[:head]}\n[… {len(text) - limit:,} characters left out …]\n{text[-tail:]}"


def indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unpriced"
    return f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
