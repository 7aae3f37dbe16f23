"""Keeps the values of known secrets out of what is stored, shown or sent to a model."""

import base64
import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

import orjson

REDACTED = "[redacted by runner]"
# Local servers take placeholders such as "none" or "ollama" as keys; hiding those would garble plain text.
SHORTEST_SECRET = 8
PLACEHOLDERS = {"lm-studio", "lmstudio", "not-needed", "not-required", "sk-no-key-required", "anything"}


def unset(variables: Iterable[str]) -> list[str]:
    return sorted(name for name in variables if not os.environ.get(name))


def without(secrets: Iterable[str], text: str) -> str:
    """For the output of a program that was given these, and may print them short, encoded or line by line."""
    forms = set()
    for secret in filter(None, map(str.strip, secrets)):
        forms |= {secret, quote(secret, safe=""), orjson.dumps(secret)[1:-1].decode()}
        parts = [*map(str.strip, secret.splitlines()), *_in_base64(secret.encode())]
        forms |= {part for part in parts if len(part) >= SHORTEST_SECRET}
    pattern = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    return re.sub(pattern, REDACTED, text) if forms else text


def _in_base64(secret: bytes) -> list[str]:
    """What stays the same wherever it stands in a longer text, such as `user:secret`."""
    return [base64.b64encode(secret[skip:][: (len(secret) - skip) // 3 * 3]).decode() for skip in range(3)]


class Redactor:
    def __init__(self) -> None:
        self._secrets: dict[str, bytes] = {}

    def add(self, values: Iterable[str]) -> None:
        known = {*self._secrets, *(value.strip() for value in values)}
        self._secrets = {
            secret: orjson.dumps(secret)[1:-1]
            for secret in sorted(known, key=len, reverse=True)
            if len(secret) >= SHORTEST_SECRET and secret not in PLACEHOLDERS
        }

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text

    def json(self, encoded: bytes) -> bytes:
        """The same object if it holds no secret."""
        if not any(escaped in encoded for escaped in self._secrets.values()):
            return encoded
        return orjson.dumps(self._value(orjson.loads(encoded)))

    def _value(self, value: Any) -> Any:
        match value:
            case str():
                return self.text(value)
            case list():
                return [self._value(item) for item in value]
            case dict():
                return {key: self._value(item) for key, item in value.items()}
        return value
