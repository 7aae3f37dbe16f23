"""Keeps the values of known secrets out of what is stored, shown or sent to a model."""

import base64
import re
import threading
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import orjson

from runner.core.errors import RunnerError

REDACTED = "[redacted by runner]"
MAX_BYTES = 64 * 1024  # Linux takes no variable of twice that
# Local servers take placeholders such as "none" or "ollama" as keys; hiding those would garble plain text.
SHORTEST_SECRET = 8
PLACEHOLDERS = {"lm-studio", "lmstudio", "not-needed", "not-required", "sk-no-key-required", "anything"}
_adding = threading.Lock()  # secrets are opened in threads, and none may be lost


def without(secrets: Iterable[str], text: str) -> str:
    """For the output of a program that was given these, and may print them short, encoded or line by line."""
    forms = set()
    for secret in filter(None, map(str.strip, secrets)):
        forms |= {secret, quote(secret, safe=""), orjson.dumps(secret)[1:-1].decode()}
        parts = [*map(str.strip, secret.splitlines()), *in_base64(secret.encode())]
        forms |= {part for part in parts if len(part) >= SHORTEST_SECRET}
    pattern = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return re.sub(pattern, REDACTED, text) if forms else text


def in_base64(secret: bytes) -> list[str]:
    """What stays the same wherever it stands in a longer text, such as `user:secret`."""
    return [base64.b64encode(secret[skip:][: (len(secret) - skip) // 3 * 3]).decode() for skip in range(3)]


class Redactor:
    def __init__(self) -> None:
        self._secrets: dict[str, bytes] = {}

    def add(self, values: Iterable[str]) -> None:
        new = {value.strip() for value in values}
        with _adding:
            self._secrets = {
                secret: orjson.dumps(secret)[1:-1]
                for secret in sorted({*self._secrets, *new}, key=len, reverse=True)
                if len(secret) >= SHORTEST_SECRET and secret not in PLACEHOLDERS
            }

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text

    def so_far(self, text: str) -> tuple[str, str]:
        """Of a text that goes on: what can be shown, and an end that may be the start of a secret."""
        text = self.text(text)
        starts = (
            start
            for secret in self._secrets
            for start in range(max(0, len(text) - len(secret)), len(text))
            if text[start] == secret[0] and secret.startswith(text[start:])
        )
        cut = min(starts, default=len(text))
        return text[:cut], text[cut:]

    def json(self, encoded: bytes) -> bytes:
        """The same object if it holds no secret."""
        if not any(escaped in encoded for escaped in self._secrets.values()):
            return encoded
        return orjson.dumps(self.value(orjson.loads(encoded)))

    def value(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case list():
                return [self.value(item) for item in value]
            case dict():
                return {key: self.value(item) for key, item in value.items()}
        return value


def as_value(data: bytes) -> str:
    """What a file or a pipe holds, the same whichever editor or shell wrote it."""
    if len(data) > MAX_BYTES:
        raise RunnerError(f"it is over {MAX_BYTES // 1024} KiB", "Give only the key or the token itself.")
    try:
        text = data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise RunnerError("it is not UTF-8 text", "Save it as UTF-8, or encode binary data with base64.")
    text = re.sub(r"\r\n?", "\n", text).strip()
    # A token must not end in a line break, and some keys of several lines must.
    return f"{text}\n" if "\n" in text else text
