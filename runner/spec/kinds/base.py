"""What the kinds share. A validator's message is "cause; suggestion"."""

import re
from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    field_validator,
)
from pydantic.alias_generators import to_camel

from runner.core.clock import parse_duration
from runner.core.schemas import schema_fault, slips
from runner.spec.problems import CURLY_QUOTES, quoted

MAX_NAME = 63
MAX_LONG_NAME = 200
MAX_SECONDS = 365 * 86400

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*(\.[a-z0-9_-]+)*")
# The id of a run or a request, in which a time has capitals.
_LONG_NAME = re.compile(r"[a-z0-9][a-z0-9TZ_-]*(\.[a-z0-9TZ_-]+)*")
_NOT_IN_BRANCH = re.compile(
    r"[\0-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-/]|[/.]$|^refs/|^(HEAD|@)$"
)


def is_name(text: str, long: bool = False) -> bool:
    """Whether it is safe as a file name, a part of a git ref and a command-line argument."""
    fits = len(text) <= (MAX_LONG_NAME if long else MAX_NAME)
    return fits and bool((_LONG_NAME if long else _NAME).fullmatch(text)) and not text.endswith(".lock")


def _name(text: str, long: bool = False) -> str:
    if is_name(text, long):
        return text
    limit = MAX_LONG_NAME if long else MAX_NAME
    rule = f"use at most {limit} lower-case letters, digits, - and _, starting with a letter or a digit"
    mended = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-_")[:limit]
    raise ValueError(
        f"{quoted(text)} is not a valid name; {rule}" + (f", as in {mended!r}" if mended else "")
    )


def _seconds(text: object) -> float:
    if not isinstance(text, str | int | float):
        raise ValueError("it must be a duration; write a number and a unit, such as 90s, 5m or 1h30m")
    seconds = parse_duration(str(text))
    if not 0 < seconds <= MAX_SECONDS:
        raise ValueError("the duration is out of range; write one above zero and up to 365d")
    return seconds


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; give it a value")
    return text


def _os_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character; remove it")
    return text


def _literal(text: str) -> str:
    if text[0] in CURLY_QUOTES:
        raise ValueError("it starts with a curly quote, which YAML keeps as text; use straight quotes")
    return text


def _variable(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError("it is not the name of an environment variable; use letters, digits and _")
    return text


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if fault := schema_fault(schema):
        advice = "correct that part, as in `properties: {version: {type: string}}`"
        raise ValueError(f"it is not a JSON Schema: {fault.replace(';', ',')}; {advice}")
    for slip in slips(schema):
        raise ValueError(f"{slip}; correct the spelling")
    return schema


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
        advice = "write `type: object` and `properties`, with no oneOf, anyOf or allOf at the top"
        raise ValueError(f"it must describe one plain object; {advice}")
    return schema


def is_branch(text: str) -> bool:
    return len(text) <= MAX_LONG_NAME and not _NOT_IN_BRANCH.search(text)


def _branch(text: str) -> str:
    if not is_branch(text):
        raise ValueError(f"{quoted(text)} is not the name of a branch; write one such as deps/nightly")
    return text


def _login(text: str) -> str:
    if "," in text:
        raise ValueError("it holds a comma; write several people as a list, as in [ana, bo]")
    if "/" in text:
        raise ValueError("it names a team, whose members are not known here; name the people")
    return text.removeprefix("@")


def one_or_more(item: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=item | list[item]
    )


def short_for(key: str, whole: Any, short: Any = str) -> BeforeValidator:
    """Lets a text stand for a mapping with that one key."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=short | whole
    )


def _public_key(text: str) -> str:
    if not re.fullmatch(r"(ssh|ecdsa|sk)-[\w@.-]+ AAAA[A-Za-z0-9+/]+=*( .*)?", text.strip()):
        raise ValueError("it is not an SSH public key; paste the line of a .pub file")
    return " ".join(text.split()[:2])


# An editor takes `2027` or `true` for a number or a boolean, where the loader keeps the text.
TEXT_TYPES = ["string", "number", "boolean"]
_NAME_SCHEMA = {"type": TEXT_TYPES, "pattern": f"^{_NAME.pattern}$"}
DURATION_SCHEMA = {"type": "string", "pattern": r"^([0-9]+(\.[0-9]+)? ?(ms|[smhd]) ?)+$"}

Name = Annotated[str, AfterValidator(_name), WithJsonSchema(_NAME_SCHEMA | {"maxLength": MAX_NAME})]
LongName = Annotated[
    str,
    AfterValidator(lambda text: _name(text, long=True)),
    WithJsonSchema(_NAME_SCHEMA | {"pattern": f"^{_LONG_NAME.pattern}$", "maxLength": MAX_LONG_NAME}),
]
Seconds = Annotated[float, BeforeValidator(_seconds), WithJsonSchema(DURATION_SCHEMA)]
Text = Annotated[str, AfterValidator(_filled)]
OsText = Annotated[str, AfterValidator(_os_text)]
Verbatim = Annotated[Text, AfterValidator(_os_text), AfterValidator(_literal)]
"""A command, path or pattern."""
Variable = Annotated[str, AfterValidator(_variable)]
JsonSchema = Annotated[dict[str, Any], AfterValidator(_json_schema)]
ObjectSchema = Annotated[JsonSchema, AfterValidator(_object_schema)]
Branch = Annotated[Verbatim, AfterValidator(_branch)]
Login = Annotated[Text, AfterValidator(_login)]
Patterns = Annotated[list[Verbatim], Field(min_length=1), one_or_more(str)]
"""One pattern, or a list of which any may match."""
PublicKey = Annotated[str, AfterValidator(_public_key)]
RequestType = Literal["plan", "action", "question", "file", "budget", "effect"]
VendorValue = Annotated[Any, "vendor"]
"""Free-form, where `0.70` is a number and not a version."""


class Fields(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False
    )

    @classmethod
    def unset(cls) -> Self:
        """With every default. Unlike a call of the class, it builds no validator."""
        return cast(Self, cls.model_construct())

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """Pydantic copies a default for each use, which is slow, and needless for what never changes."""
        return self


class Filled(Fields):
    """Where a key that is left blank would widen what is allowed, if it were taken for absent."""

    @field_validator("*", mode="before")
    @classmethod
    def _is_not_blank(cls, value: object) -> object:
        if value in (None, ""):
            raise ValueError("it is empty; give it a value, or remove the key")
        return value
