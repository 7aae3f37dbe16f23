"""Checks JSON against JSON Schema. A schema can reach nothing outside itself."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from runner.core.text import one_line

MAX_FAULTS = 10
_KEYWORDS = """type enum const required properties additionalProperties items pattern format minimum maximum
exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems minProperties
maxProperties patternProperties unevaluatedProperties additionalItems prefixItems minContains maxContains
dependentRequired unevaluatedItems propertyNames description default""".split()  # noqa: SIM905


def schema_fault(schema: dict[str, Any]) -> str | None:
    import jsonschema_rs

    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except jsonschema_rs.ValidationError as error:
        return _described(error.instance_path, error.message)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return one_line(str(error), 300)
    return None


def slips(schema: Any) -> Iterator[str]:
    """What JSON Schema passes over in silence, though it turns a check off."""
    if not isinstance(schema, dict):
        return
    for key in schema.keys() - _KEYWORDS:
        yield from (
            f"{key!r} is no keyword, unlike {near!r}" for near in get_close_matches(key, _KEYWORDS, 1, 0.85)
        )
    properties = schema.get("properties", {})
    yield from (
        f"{name!r} is required, but is no property"
        for name in schema.get("required", ())
        if properties and name not in properties
    )
    for part in (*properties.values(), schema.get("items")):
        yield from slips(part)


def faults(value: Any, schema: dict[str, Any]) -> list[str]:
    import jsonschema_rs

    errors = jsonschema_rs.validator_for(schema, offline=True, validate_formats=True).iter_errors(value)
    return [_described(error.instance_path, error.message) for error in errors][:MAX_FAULTS]


def _described(path: list[str | int], message: str) -> str:
    return (f"`{'.'.join(map(str, path))}`: " if path else "") + one_line(message, 300)
