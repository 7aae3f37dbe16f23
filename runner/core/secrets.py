"""Keeps the values of known secrets out of what is stored, shown or sent to a model."""

import os
from collections.abc import Iterable
from typing import Any

import orjson

REDACTED = "[redacted by runner]"
# Local servers take placeholders such as "none" or "ollama" as keys; hiding those would garble plain text.
SHORTEST_SECRET = 8
PLACEHOLDERS = {"lm-studio", "lmstudio", "not-needed", "not-required", "sk-no-key-required", "anything"}


def unset(variables: Iterable[str]) -> list[str]:
    return sorted(name for name in variables if not os.environ.get(name))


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
