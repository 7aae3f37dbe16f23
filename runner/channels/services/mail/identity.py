"""Who sent a mail, by the Authentication-Results (RFC 8601) of the server that received it."""

import re
from collections.abc import Iterator
from email.message import Message

from runner.spec.kinds.mail import ADDRESS

UNNAMED = "unnamed"  # Microsoft 365 leaves its name out
MAX_HEADER_CHARS = 8000
# A signature covers the last of each, so one that is added above it could change what the mail means.
SINGLE = "From", "To", "Cc", "Subject", "Message-ID", "In-Reply-To", "References", "Content-Type"

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r'\([^()<>@"\\]*\)'
# Stricter than RFC 5322, since the standard parsers guess, and may guess otherwise than the server did.
_FROM = re.compile(rf'(?:{_QUOTED}|{_COMMENT}|[^"()<>@,;:\\])*+<({ADDRESS})>|({ADDRESS})\s*(?:{_COMMENT})?')
_PIECE = re.compile(rf'{_QUOTED}|[^"()\\;]+|.', re.DOTALL)
_PAIR = re.compile(rf'(?<!\S)([\w.-]+)(?:/\d+)?\s*=\s*((?:{_QUOTED}|[^\s"])*)')


class Unproven(Exception):
    pass


def claimed_sender(mail: Message) -> str:
    """Empty unless From is one plain address."""
    found = _FROM.fullmatch(mail.get("From", "")[:MAX_HEADER_CHARS].strip())
    return (found[1] or found[2]).lower() if found else ""


def check_sender(mail: Message, server: str) -> None:
    for name in (name for name in SINGLE if len(mail.get_all(name, [])) > 1):
        raise Unproven(f"it has more than one {name} header")
    if not (domain := claimed_sender(mail).partition("@")[2]):
        raise Unproven("its From is not one plain address")
    results = [_PAIR.findall(clause.lower()) for clause in _clauses(_header_of(mail, server))]
    dmarc = [dict(pairs) for pairs in results if pairs and pairs[0][0] == "dmarc"]
    dkim = [dict(pairs) for pairs in results if pairs and pairs[0] == ("dkim", "pass")]
    if len(dmarc) > 1:
        raise Unproven("its Authentication-Results has more than one DMARC result")
    if dmarc and dmarc[0]["dmarc"] == "fail":
        raise Unproven("it failed DMARC")
    vouched = [each.get("header.from", "") for each in dmarc if each["dmarc"] == "pass"]
    vouched += [each.get("header.d") or each.get("header.i", "").rpartition("@")[2] for each in dkim]
    if domain not in (each.strip('"') for each in vouched):
        raise Unproven(f"it passed neither DMARC nor DKIM for {domain}")


def _header_of(mail: Message, server: str) -> str:
    """A server adds its header on top. Any further down may be the sender's own work."""
    headers: list[str] = mail.get_all("Authentication-Results", [])
    if server == UNNAMED:
        own = [each for each in headers[:1] if re.match(r"\s*\w+=", each)]
    else:
        own = [each for each in headers if re.match(rf'(?i)\s*"?{re.escape(server)}"?[\s;(]', each)]
    if not own:
        raise Unproven(f"it has no Authentication-Results of {server}")
    return own[0]


def _clauses(header: str) -> Iterator[str]:
    """Without comments. Servers repeat the envelope's address in those, and only a quoted one can hold a
    bracket, so a quote in a comment is refused."""
    clause, depth = "", 0
    unclear = Unproven("its Authentication-Results cannot be read safely")
    if len(header) > MAX_HEADER_CHARS:
        raise unclear
    for piece in _PIECE.findall(header):
        depth += (piece == "(") - (piece == ")")
        if depth < 0 or piece in ('"', "\\") or (depth and piece[0] == '"'):
            raise unclear
        if piece == ";" and not depth:
            yield clause
            clause = ""
        else:
            clause += " " if depth or piece == ")" else piece
    if depth:
        raise unclear
    yield clause
