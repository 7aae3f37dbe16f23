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


def decode(kind: type[RecordT], path: str, content: bytes) -> RecordT:
    try:
        record: RecordT = adapter(kind).validate_python(yaml.load(content, yaml.CSafeLoader))
    except (yaml.YAMLError, ValidationError) as error:
        raise RunnerError(
            f"{path} on runner/state cannot be read: {error}",
            "Upgrade the runner, or restore the file from the branch's history.",
        ) from error
    return record
