"""JSON as servers really write it, turned into values that the journal can store."""

import json
import math
from typing import Any

from runner.models.faults import Garbled
from runner.models.messages import Json


def decode(body: bytes | str) -> Json:
    # Not orjson: it refuses lone surrogates and rounds integers beyond 64 bits.
    try:
        value = json.loads(body.decode(errors="replace") if isinstance(body, bytes) else body)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise Garbled(body)
    return value


def storable(value: Any) -> Any:
    match value:
        case str() if not value.isascii():
            # Joins the halves of a character that a stream split, and replaces lone ones.
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        case dict():
            return {storable(key): storable(item) for key, item in value.items()}
        case list():
            return [storable(item) for item in value]
        case int() if not -(2**63) <= value < 2**64:
            return str(value)
        case float() if not math.isfinite(value):
            return None
    return value


def arguments_text(arguments: Any) -> str:
    """A call's arguments as text, whether the server sent text, an object or nothing."""
    if arguments is None or isinstance(arguments, str):
        return arguments if arguments and arguments.strip() else "{}"
    return _PLAIN.encode(arguments)


def arguments_object(text: str) -> Json | None:
    """None if the text is not a JSON object."""
    try:
        value = _STRICT.decode(text)
        _PLAIN.encode(value).encode()  # fails on an escaped lone surrogate
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


_STRICT = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_PLAIN = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def without(block: Json, *keys: str) -> Json:
    return {key: value for key, value in block.items() if key not in keys}
