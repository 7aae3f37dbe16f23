"""Digests and random identifiers."""

import hashlib
import os

import orjson


def digest(value: object) -> str:
    """Equal for equal JSON values, whatever the order of their keys."""
    return "sha256:" + hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()


def nonce() -> str:
    return os.urandom(12).hex()
