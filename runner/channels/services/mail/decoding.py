"""Turns the bytes of a mail into text, as mail programs label them."""

import re
from contextlib import suppress
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32

import webencodings

MAX_HEADER_CHARS = 4000


class _Raw(Compat32):
    """Gives a header as it came, on one line. Decoded first, its text could pass for its structure."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return re.sub(r"[\r\n]", "", value)


def parse(raw: bytes) -> Message:
    return message_from_bytes(raw.removeprefix(b"\xef\xbb\xbf"), policy=_Raw())


def text_of(content: bytes, label: str | None) -> str:
    """Labels mean what they do on the web: gb2312, ks_c_5601-1987 and iso-8859-1 stand for larger sets."""
    encoding = webencodings.lookup(label or "") or webencodings.lookup("windows-1252")
    if encoding.name == "windows-1252":  # the label of programs that do not know
        with suppress(UnicodeError):
            return content.decode("utf-8-sig")
    return str(webencodings.decode(content, "gb18030" if encoding.name == "gbk" else encoding)[0])


def header_text(value: str, label: str | None = None) -> str:
    value = value[:MAX_HEADER_CHARS]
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
