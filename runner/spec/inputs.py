"""A mission's inputs, held against its `inputSchema`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from runner.core import schemas
from runner.core.text import one_line
from runner.spec.fitting import DEFINITIONS, fitted
from runner.spec.nodes import Path
from runner.spec.problems import did_you_mean, quoted
from runner.spec.reading import read_as

Json = dict[str, Any]


def schema_of(whole: Json, name: str) -> Json:
    """Of one input, with the definitions that it may refer to. Empty if it cannot stand alone."""
    own = _properties(whole).get(name, {})
    if "$ref" not in str(own):
        return own
    part = own | {key: whole[key] for key in DEFINITIONS if key in whole}
    return {} if schemas.schema_fault(part) else part


def typed(text: str, schema: Json | None) -> object:
    """Text stays text, unless the schema wants what it spells in JSON or YAML."""
    if schema and schema.get("type") != "string" and schemas.faults(text, schema):
        value, problems = read_as(object, "value", text.encode(errors="replace"))
        return text if problems else fitted(value, schema)
    return text


def completed(schema: Json | None, given: Mapping[str, Any]) -> Json:
    """With the schema's defaults."""
    defaults = {name: part["default"] for name, part in _properties(schema).items() if "default" in part}
    return defaults | dict(fitted(dict(given), schema))


def missing(schema: Json | None, inputs: Json) -> list[str]:
    return [name for name in (schema or {}).get("required", ()) if name not in inputs]


def described(schema: Json | None) -> dict[str, str]:
    return {name: part["description"] for name, part in _properties(schema).items() if "description" in part}


def example_of(schema: Json) -> str:
    """A sentence, or nothing."""
    values = schema.get("enum") or schema.get("examples", ())
    shown = ", ".join(json.dumps(each, ensure_ascii=False) for each in values)
    return shown and f"{'One of' if 'enum' in schema else 'For example'}: {shown}."


def is_closed(schema: Json) -> bool:
    """Whether it takes only the inputs that it lists. A mistyped name would leave a default in its place."""
    return bool(_properties(schema)) and not (
        schema.get("additionalProperties") or schema.get("patternProperties")
    )


def faults(
    schema: Json, given: Mapping[str, Any], one: str = "an input", owner: str = "inputSchema"
) -> Iterator[tuple[str, str, str]]:
    """The input, the cause and a suggestion. A missing input is no fault, since a person is asked for it."""
    known = _properties(schema)
    unknown = [name for name in given if name not in known] if is_closed(schema) else []
    for name in unknown:
        advice = did_you_mean(name, known, f"Use one of: {', '.join(known)}.")
        yield name, f"{owner} has no {one.split()[-1]} {quoted(name)}", advice
    rest = {name: value for name, value in given.items() if name not in unknown}
    for fault in schemas.faults(fitted(rest, schema), schema | {"required": []}):
        name = next((name for name in rest if fault.startswith((f"`{name}`", f"`{name}."))), "")
        advice = f"Correct the value. {example_of(known.get(name, {}))}".strip()
        if known.get(name, {}).get("type") == "array" and isinstance(rest[name], str):
            items = f"[{one_line(rest[name], 60)}]"
            advice = f"Write a list: `{name}: {items}` in a spec, or '{name}={items}' in a command."
        yield name, f"{one} does not fit {owner}: {fault}", advice


def sample_faults(schema: Json) -> Iterator[tuple[Path, str]]:
    """The examples and defaults that do not fit, each with its place in the schema."""
    parts = {("properties", name): schema_of(schema, name) for name in _properties(schema)}
    for at, part in [((), schema), *parts.items()]:
        for index, example in enumerate(part.get("examples", ())):
            for fault in schemas.faults(example, part):
                yield (*at, "examples", index), f"an example does not fit its schema: {fault}"
        for fault in schemas.faults(part["default"], part) if "default" in part else ():
            yield (*at, "default"), f"the default does not fit its schema: {fault}"


def _properties(schema: Json | None) -> dict[str, Json]:
    """`true` is a schema too."""
    parts = (schema or {}).get("properties", {})
    return {name: part if isinstance(part, dict) else {} for name, part in parts.items()}
