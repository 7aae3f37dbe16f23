"""Checks JSON against JSON Schema. A schema can reach nothing outside itself."""

from typing import Any

from runner.core.text import one_line

MAX_FAULTS = 10


def schema_fault(schema: dict[str, Any]) -> str | None:
    import jsonschema_rs

    try:
        jsonschema_rs.validator_for(schema, offline=True)
    except jsonschema_rs.ValidationError as error:
        return _described(error.instance_path, error.message)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return one_line(str(error), 300)
    return None


def faults(value: Any, schema: dict[str, Any]) -> list[str]:
    import jsonschema_rs

    errors = jsonschema_rs.validator_for(schema, offline=True, validate_formats=True).iter_errors(value)
    return [_described(error.instance_path, error.message) for error in errors][:MAX_FAULTS]


def _described(path: list[str | int], message: str) -> str:
    return (f"`{'.'.join(map(str, path))}`: " if path else "") + one_line(message, 300)
