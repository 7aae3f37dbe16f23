"""The parts of a message, as plain values."""

import json
from dataclasses import dataclass
from typing import Any

from a2a.types import Message, Part, Role
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict, ParseDict

from runner.api.service.refusals import Refusal
from runner.core.text import spelled_out
from runner.models.messages import Json

MOST_ID_CHARS = 200
EXACT = 2**53  # the SDK holds every number as a float
MOST_DEPTH = 24  # protobuf reads 100 levels, and an object takes three


@dataclass(frozen=True)
class Said:
    key: str
    text: str
    data: Json | None
    files: list[tuple[str, bytes]]


def said_in(message: Message) -> Said:
    if message.role != Role.ROLE_USER:
        raise Refusal("invalid_request", "A message's role must be that of the user.")
    for id in (message.message_id, message.context_id):
        if len(id) > MOST_ID_CHARS or not (id.isascii() and id.isprintable()):
            raise Refusal("invalid_request", f"An id has up to {MOST_ID_CHARS} printable ASCII characters.")
    texts, values, files = [], [], list[tuple[str, bytes]]()
    for part in message.parts:
        match part.WhichOneof("content"):
            case "url":
                raise ContentTypeNotSupportedError("No URL is fetched. Send the file's bytes in the part.")
            case "data":
                values.append(_whole(MessageToDict(part.data)))
            case "text" if not part.filename:
                texts.append(part.text)
            case "text" | "raw":
                files.append((part.filename or f"file-{len(files) + 1}", part.raw or part.text.encode()))
    if values[1:] or not all(isinstance(each, dict) for each in values):
        raise Refusal("invalid_request", "A message takes one data part at most, which is an object.")
    if not ((text := "\n".join(texts).strip()) or values or files):
        raise Refusal("invalid_request", "The message is empty.")
    return Said(message.message_id, text, values[0] if values else None, files)


def data_part(value: object) -> Part:
    """What would not arrive as it is goes as JSON in text."""
    if not _fits(value, MOST_DEPTH):
        return Part(text=quoted(value), media_type="application/json")
    part: Part = ParseDict({"data": value, "mediaType": "application/json"}, Part())
    return part


def quoted(value: object) -> str:
    """On one line, so that nothing in it can pass for the server's words."""
    return spelled_out(json.dumps(value, ensure_ascii=False))


def _fits(value: object, depth: int) -> bool:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_fits(each, depth - 1) for each in parts)
    return not isinstance(value, int) or abs(value) < EXACT


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return list(map(_whole, value))
    if isinstance(value, int | float) and abs(value) >= EXACT:
        raise Refusal("invalid_request", "A number is too large to arrive exactly.", "Send it as text.")
    return int(value) if isinstance(value, float) and value.is_integer() else value
