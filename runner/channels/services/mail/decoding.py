"""Turns the bytes of a mail into text, as mail programs label them."""

import re
import subprocess
import sys
from contextlib import suppress
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesHeaderParser
from email.policy import Compat32
from itertools import count
from typing import Any

import webencodings

from runner.core import pages

MAX_MAIL_BYTES = 40 << 20  # Gmail's 25 MB of attachments, encoded
MAX_HEAD_BYTES = 256 << 10
MAX_HEADER_CHARS = 8000
MAX_LINES, MAX_PARTS, MAX_DEPTH = 1_000_000, 100, 10
MAX_HTML_BYTES, HTML_SECONDS = 2 << 20, 20


class Unusable(Exception):
    """Why a mail starts nothing."""


class _Raw(Compat32):
    """Gives a header as it came, on one line. Decoded first, its text could pass for its structure."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value.replace("\r", "").replace("\n", "")[:MAX_HEADER_CHARS]


def head_of(raw: bytes) -> Message:
    return BytesHeaderParser(policy=_Raw()).parsebytes(
        re.split(rb"\n\r?\n", raw[:MAX_HEAD_BYTES], maxsplit=1)[0]
    )


def parse(raw: bytes) -> Message:
    """The parser's work is the lines times the depth, so the limits hold while it runs."""
    numbers = count(1)

    class Part(Message):
        depth = 0

        def attach(self, payload: Any) -> None:
            payload.depth = self.depth + 1
            if next(numbers) > MAX_PARTS or payload.depth > MAX_DEPTH:
                raise Unusable(f"it has over {MAX_PARTS} parts, or over {MAX_DEPTH} inside each other")
            super().attach(payload)

    if not re.search(rb"\n\r?\n|\A.{0,%d}\Z" % MAX_HEAD_BYTES, raw[: MAX_HEAD_BYTES + 1], re.DOTALL):
        raise Unusable(f"its headers are over {MAX_HEAD_BYTES >> 10} KiB")
    if max(raw.count(b"\n"), raw.count(b"\r")) > MAX_LINES:
        raise Unusable(f"it has over {MAX_LINES:,} lines")
    return message_from_bytes(raw, Part, policy=_Raw())


def text_of_html(html: str) -> str:
    if len(content := html.encode()) > MAX_HTML_BYTES:
        raise Unusable(f"it has no plain text, and over {MAX_HTML_BYTES >> 20} MiB of HTML")
    command = [sys.executable, "-P", pages.__file__, "mail", "utf-8"]
    try:
        done = subprocess.run(
            command, input=b"\n" + content, capture_output=True, timeout=HTML_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        raise Unusable("it has no plain text, and its HTML is too complex to read") from None
    return done.stdout.decode().replace("\xa0", " ")


def text_of(content: bytes, label: str | None) -> str:
    """Labels mean what they do on the web: gb2312, ks_c_5601-1987 and iso-8859-1 stand for larger sets."""
    encoding = webencodings.lookup(label or "") or webencodings.lookup("windows-1252")
    if encoding.name == "windows-1252":  # the label of programs that do not know
        with suppress(UnicodeError):
            return content.decode("utf-8-sig")
    return str(webencodings.decode(content, "gb18030" if encoding.name == "gbk" else encoding)[0])


def header_text(value: str, label: str | None = None) -> str:
    """Some programs write their own charset there, unlabelled, and others UTF-8 (RFC 6532)."""
    if not value.isascii():
        content = value.encode(errors="surrogateescape")
        with suppress(UnicodeError):
            return content.decode()
        return text_of(content, label)
    try:
        words = decode_header(value)
    except HeaderParseError:
        return value
    return "".join(word if isinstance(word, str) else text_of(word, charset) for word, charset in words)


def unflowed(text: str, deletes_space: bool) -> str:
    """Joins the lines that format=flowed (RFC 3676) broke."""
    pieces, open_depth = [], None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        line = line[depth:].removeprefix(" ")
        if depth != open_depth or line == "-- ":
            pieces.append("\n" + (">" * depth + " " if depth else ""))
        open_depth = depth if line.endswith(" ") and line != "-- " else None
        pieces.append(line[:-1] if deletes_space and open_depth is not None else line)
    return "".join(pieces)[1:]
