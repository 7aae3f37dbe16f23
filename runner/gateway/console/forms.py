"""What a person has typed, and the fields that a JSON Schema asks for."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.requests import Request

from runner.api.service.refusals import Refusal
from runner.core.text import spelled_out
from runner.models.messages import Json
from runner.spec import inputs

MOST_FIELDS, MOST_FILES, FIELD_BYTES = 2000, 200, 4 * 2**20


@dataclass(frozen=True)
class Form:
    texts: dict[str, list[str]] = field(default_factory=dict)
    files: list[tuple[str, bytes]] = field(default_factory=list)

    @classmethod
    async def of(cls, request: Request) -> "Form":
        form = cls()
        try:
            sent = await request.form(max_files=MOST_FILES, max_fields=MOST_FIELDS, max_part_size=FIELD_BYTES)
        except HTTPException as error:
            raise Refusal("invalid_request", f"The form cannot be read. {error.detail}") from error
        for name, value in sent.multi_items():
            if isinstance(value, str):
                form.texts.setdefault(name, []).append(value.replace("\r\n", "\n"))  # as it was typed
            elif value.filename:
                form.files.append((value.filename, await value.read()))
        await sent.close()
        if any("\0" in text for texts in form.texts.values() for text in texts):
            raise Refusal("invalid_request", "The form holds a NUL character.", "Send binary data as a file.")
        return form

    def get(self, name: str, default: str = "") -> str:
        return self.texts.get(name, [default])[-1]

    def all(self, name: str) -> list[str]:
        return self.texts.get(name, [])

    def given(self, name: str) -> str | None:
        return self.get(name) if self.get(name).strip() else None

    def required(self, name: str) -> str:
        if not (text := self.given(name)):
            raise Refusal("invalid_request", f"The form has no {name}.", "Nothing was done.")
        return text

    @property
    def key(self) -> str:
        return self.required("key")

    def values(self, fields: Sequence["Field"]) -> Json:
        """One that is left blank is left out, so that its default applies."""
        texts = ((each, self.given(each.id)) for each in fields)
        return {each.name: inputs.typed(text, each.schema) for each, text in texts if text}


@dataclass(frozen=True)
class Field:
    id: str
    name: str
    schema: Json
    is_required: bool

    @property
    def choices(self) -> list[str]:
        usual = [True, False] if self.schema.get("type") == "boolean" else []
        return list(map(spelled, self.schema.get("enum", usual)))

    @property
    def default(self) -> str:
        return spelled(self.schema["default"]) if "default" in self.schema else ""

    @property
    def hint(self) -> str:
        return spelled_out(" ".join(filter(None, self._hints())))

    def _hints(self) -> Iterator[str]:
        yield self.schema.get("description", "")
        yield "" if self.choices else inputs.example_of(self.schema)
        if self.schema.get("type") == "array":
            yield "A list in YAML or JSON, such as [a, b]."
        if self.schema.get("type") == "object":
            yield "In YAML or JSON."


def fields_of(schema: Json | None) -> list[Field]:
    """Each goes by its name, so a form that is older than its spec fills no other input."""
    whole = schema or {}
    required = whole.get("required", ())
    return [
        Field(f"field-{name.encode().hex()}", name, inputs.schema_of(whole, name), name in required)
        for name in dict.fromkeys([*required, *whole.get("properties", ())])
    ]


def spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
