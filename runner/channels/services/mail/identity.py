"""Who sent a mail, by the Authentication-Results (RFC 8601) of the server that received it."""

import re
from collections.abc import Iterator
from email.message import Message
from itertools import dropwhile, takewhile

from runner.channels.services.mail.decoding import MAX_HEADER_CHARS, Unusable
from runner.core.text import one_line
from runner.spec.kinds.mail import ADDRESS, MAX_ADDRESS_CHARS

MICROSOFT = "mx.microsoft.com"  # which may leave its name out
FASTMAIL = "messagingengine.com"  # which has many servers, and spreads its results over adjacent headers
# A signature covers the last of each, so one that is added above it could change what the mail means.
SINGLE = "From", "To", "Cc", "Subject", "Message-ID", "In-Reply-To", "References", "Content-Type"
_IDENTITIES = {"dmarc": ["header.from"], "dkim": ["header.d", "header.i"], "spf": ["smtp.mailfrom"]}

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r'\([^()<>@"\\]*\)'
# Stricter than RFC 5322, since the standard parsers guess, and may guess otherwise than the server did.
_FROM = re.compile(rf'(?:{_QUOTED}|{_COMMENT}|[^"()<>@,;:\\])*+<({ADDRESS})>|({ADDRESS})\s*(?:{_COMMENT})?')
_PIECE = re.compile(rf'{_QUOTED}|[^"()\\;]+|.', re.DOTALL)
_UNPLAIN_QUOTE = re.compile(r'"(?![\w.:=-]+")')  # Rspamd writes arc=pass ("example.org:s=a:i=1")
_PAIR = re.compile(rf'(?<!\S)([\w.-]+)(?:/\d+)?\s*=\s*((?:{_QUOTED}|[^\s"])*)')


def claimed_sender(mail: Message) -> str:
    """Empty unless From is one plain address."""
    header = mail.get("From", "")
    found = _FROM.fullmatch(header.strip()) if len(header) < MAX_HEADER_CHARS else None
    address = (found[1] or found[2]).lower() if found else ""
    return address if len(address) <= MAX_ADDRESS_CHARS else ""


def check_sender(mail: Message, servers: list[str]) -> None:
    for name in (name for name in SINGLE if len(mail.get_all(name, [])) > 1):
        raise Unusable(f"it has more than one {name} header")
    if not (domain := claimed_sender(mail).partition("@")[2]):
        raise Unusable("its From is not one plain address")
    clauses = (clause for header in _own_headers(mail, servers) for clause in _clauses(header.lower()))
    results = [pairs for clause in clauses if (pairs := _PAIR.findall(clause))]
    dmarc = [verdict for (method, verdict), *_ in results if method == "dmarc"]
    if len(dmarc) > 1:
        raise Unusable("its Authentication-Results has more than one DMARC result")
    if dmarc == ["fail"]:
        raise Unusable("it failed DMARC")
    if domain not in (
        _vouched(method, dict(facts)) for (method, verdict), *facts in results if verdict == "pass"
    ):
        raise Unusable(f"it passed none of DMARC, DKIM and SPF for {domain}")


def _vouched(method: str, facts: dict[str, str]) -> str:
    identity = next((facts[name] for name in _IDENTITIES.get(method, ()) if name in facts), "")
    return identity.rpartition("@")[2].strip('"')


def _own_headers(mail: Message, servers: list[str]) -> list[str]:
    """A server adds its header on top. Any further down may be the sender's own work."""

    def is_result(header: tuple[str, str]) -> bool:
        return header[0].lower() == "authentication-results"

    top = [
        value for _, value in takewhile(is_result, dropwhile(lambda each: not is_result(each), mail.items()))
    ]
    if not top:
        raise Unusable("it has no Authentication-Results")
    name = _name_in(top[0]) or MICROSOFT
    is_spread = name.endswith(f".{FASTMAIL}")
    # By its very name: a server removes the forged headers that bear that, and no others.
    if not (name in servers or (is_spread and FASTMAIL in servers)):
        raise Unusable(f"its topmost Authentication-Results is of {one_line(name)}, which is no `authservId`")
    return list(takewhile(lambda each: _name_in(each) == name, top)) if is_spread else top[:1]


def _name_in(header: str) -> str:
    first = next(_clauses(header.lower()))
    return "" if "=" in first else (first.split() or ["nobody"])[0].strip('"')


def _clauses(header: str) -> Iterator[str]:
    """Without comments. Servers repeat the envelope's address in those, and only a quoted one can hold a
    bracket, so a quote in a comment is refused, unless it is one plain word."""
    clause, depth = "", 0
    unclear = Unusable("its Authentication-Results cannot be read safely")
    if len(header) >= MAX_HEADER_CHARS:
        raise unclear
    for piece in _PIECE.findall(header):
        depth += (piece == "(") - (piece == ")")
        if depth < 0 or piece in ('"', "\\") or (depth and _UNPLAIN_QUOTE.match(piece)):
            raise unclear
        if piece == ";" and not depth:
            yield clause
            clause = ""
        else:
            clause += " " if depth or piece == ")" else piece
    if depth:
        raise unclear
    yield clause
