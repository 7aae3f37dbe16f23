"""A tool's parameters as a model meets them: their schema, the slips we forgive, and the faults we name."""

import reprlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson
from pydantic import BaseModel
from pydantic_core import ErrorDetails

from runner.models.messages import Json

# The keywords that every vendor accepts. The others still hold when a call is parsed.
PORTABLE = ("type", "description", "enum", "required", "minimum", "maximum", "minItems", "maxItems")


@lru_cache(maxsize=256)  # each run words some tools anew
def parameters_of(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema()
    schema.pop("description", None)  # the tool has its own
    return _plain(schema, schema.get("$defs", {}))


def _plain(schema: Json, definitions: Json) -> Json:
    plain = {keyword: schema[keyword] for keyword in PORTABLE if keyword in schema}
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions) | plain
    if "anyOf" in schema:
        choices = [_plain(choice, definitions) for choice in schema["anyOf"] if choice.get("type") != "null"]
        return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | plain
    if "const" in schema:
        plain["enum"] = [schema["const"]]
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(part, definitions) for name, part in schema["properties"].items()}
    return plain


def forgive(value: Any, schema: Json) -> Any:
    """Mends the slips whose intent is clear, since a refused call costs a whole request."""
    match schema.get("type"), value:
        case "object", dict():
            properties, required = schema.get("properties", {}), schema.get("required", ())
            return {
                name: forgive(part, properties.get(name, {}))
                for name, part in value.items()
                if part is not None or name in required
            }
        case "array", list():
            return [forgive(item, schema.get("items", {})) for item in value]
        case "object" | "array", str() if value.lstrip().startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError):
                return forgive(orjson.loads(value), schema)
        case "array", str() | dict():
            return forgive([value] if value else [], schema)
        case "string", int() if not isinstance(value, bool):
            return str(value)
    return value


def describe_fault(fault: ErrorDetails) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    subject = f"`{place.removeprefix('.')}`" if place else "The arguments"
    match fault["type"]:
        case "missing":
            return f"{subject} is missing."
        case "extra_forbidden":
            return f"{subject} is not a known argument."
        case "value_error":
            return f"{subject}: {fault['ctx']['error']}"
        case "model_type":
            return f"{subject} must be a JSON object, not {reprlib.repr(fault['input'])}."
    return f"{subject}: {fault['msg']}, not {reprlib.repr(fault['input'])}."


def signature(schema: Json) -> str:
    """The schema in one line, as in `{path: string, start?: integer}`."""
    if "enum" in schema:
        return " | ".join(orjson.dumps(choice).decode() for choice in schema["enum"])
    if "items" in schema:
        return f"[{signature(schema['items'])}]"
    if "properties" in schema:
        fields = (
            f"{name}{'' if name in schema.get('required', ()) else '?'}: {signature(part)}"
            for name, part in schema["properties"].items()
        )
        return "{" + ", ".join(fields) + "}"
    return str(schema.get("type", "any"))
