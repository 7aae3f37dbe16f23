"""A request of the `git` tool, as it is typed."""

import json
import re
import sys
from typing import get_origin

from runner.versioning import protocol
from runner.versioning.faults import Fault

_JOINED = ("hunks", "commits")  # ids have no comma, unlike paths
_LITERAL = re.compile(r"true|false|0|[1-9][0-9]{0,17}", re.IGNORECASE | re.ASCII)


def request_of(words: list[str]) -> protocol.Request:
    first, *pairs = words
    if first != "-" and not first.lstrip().startswith("{"):
        name = first.replace("-", "_")
        return request_with(name, **_fields(name, pairs))
    if pairs:
        raise Fault("invalid_request", "Give either one JSON object, or an operation and its fields.")
    return protocol.parse(_piped() if first == "-" else first)


def request_with(operation: str, /, **fields: object) -> protocol.Request:
    given = {name: value for name, value in fields.items() if value is not None}
    return protocol.parse(json.dumps({"operation": operation} | given, ensure_ascii=False))


def _piped() -> str:
    # In UTF-32, four times the limit is still within it.
    data = sys.stdin.buffer.read(4 * protocol.MAX_REQUEST_BYTES + 8)
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise Fault("invalid_request", f"The request is not text: {error.reason}.") from None


def _fields(operation: str, pairs: list[str]) -> dict[str, object]:
    known = protocol.REQUESTS[operation].model_fields if operation in protocol.REQUESTS else {}
    fields: dict[str, object] = {}
    lists: dict[str, list[object]] = {}
    for name, has_value, text in (pair.partition("=") for pair in pairs if known):
        name = name.replace("-", "_") if has_value else name
        if not has_value or name in (*fields, "operation"):
            cause = f"{name[:80]!r} is {'given twice' if has_value else 'not FIELD=VALUE'}."
            raise Fault("invalid_request", f"{cause} It takes: {protocol.usage(operation)}")
        kind = known[name].annotation if name in known else str
        if get_origin(kind) is list:
            lists.setdefault(name, []).extend(_items(name, text))
        else:
            is_literal = kind in (bool, int, int | None) and _LITERAL.fullmatch(text)
            fields[name] = json.loads(text.lower()) if is_literal else text
    return fields | lists


def _items(name: str, text: str) -> list[object]:
    if name != "resolutions":
        return [*text.split(",")] if name in _JOINED else [text]
    take, has_path, path = text.partition(":")
    if not has_path:
        raise Fault("invalid_request", "Write a resolution as file:PATH, ours:PATH or theirs:PATH.")
    return [{"take": take, "path": path}]
