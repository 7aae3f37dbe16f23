"""The YAML files on the state branch, each read into a dataclass."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import orjson
import yaml
from pydantic import TypeAdapter, ValidationError

from runner.core.errors import RunnerError

RecordT = TypeVar("RecordT")
adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def plain(record: object) -> Any:
    """Dataclasses become dictionaries."""
    return orjson.loads(orjson.dumps(record))


def encode(record: object) -> bytes:
    fields = {key: value for key, value in plain(record).items() if value not in (None, "", [], {})}
    return yaml.dump(fields, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, encoding="utf-8")


def decode(kind: type[RecordT], path: str, content: bytes, is_typed: bool = False) -> RecordT:
    """A record `is_typed` if its fields say what each value is, and none is null. That is faster."""
    try:
        fields = _texts(content) if is_typed else yaml.load(content, yaml.CSafeLoader)
        record: RecordT = adapter(kind).validate_python(fields)
    except (yaml.YAMLError, ValidationError, TypeError) as error:
        raise RunnerError(
            f"{path} on runner/state cannot be read: {error}",
            "Upgrade the runner, or restore the file from the branch's history.",
        ) from error
    return record


def unreadable(path: str, outcome: str) -> RunnerError:
    """Of a file that the rest can do without."""
    advice = "Upgrade the runner, or remove the file from that branch."
    return RunnerError(f"{path} on runner/state cannot be read, so {outcome}.", advice)


def _texts(content: bytes) -> object:
    levels: list[list[object]] = [[]]
    event: Any
    for event in iter(yaml.CBaseLoader(content).get_event, None):
        if (kind := type(event)) is yaml.ScalarEvent:
            levels[-1].append(event.value)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            levels.append([])
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            items = levels.pop()
            levels[-1].append(
                items if kind is yaml.SequenceEndEvent else dict(zip(items[::2], items[1::2], strict=False))
            )
    return next(iter(levels[0]), None)
