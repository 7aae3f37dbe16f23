"""A git operation's preview, in the parts that a person reads."""

from dataclasses import dataclass

from runner.core.text import spelled_out
from runner.models.messages import Json
from runner.spec.writing import dump_in_blocks

LEFT_OUT = "left_out"  # says so, where a request has only the start of the patch
_APART = ("summary", "conflicts", "cannot_restore", "patch", LEFT_OUT)
_FOR_PROGRAMS = ("protocol", "digest", "operation", "preview", "hashes")


@dataclass(frozen=True)
class Parts:
    summary: str
    facts: str  # in YAML, like the conflicts
    conflicts: str
    patch: str
    left_out: str
    cannot_restore: str


def parts_of(preview: Json) -> Parts:
    """Also of a result."""
    # Where a recipe leaves the head is not known beforehand.
    renamed = {"head": "head_afterwards"} if "digest" in preview and "command" not in preview else {}
    facts = {
        renamed.get(name, name): part
        for name, part in preview.items()
        if name not in (*_APART, *_FOR_PROGRAMS) and part not in ([], {}, None)
    }
    return Parts(
        spelled_out(preview.get("summary", "")),
        in_yaml(facts),
        in_yaml({"conflicts": preview["conflicts"]} if preview.get("conflicts") else {}),
        spelled_out(preview.get("patch", "")).rstrip("\n"),
        preview.get(LEFT_OUT, ""),
        preview.get("cannot_restore", ""),
    )


def in_yaml(fields: Json) -> str:
    return spelled_out(dump_in_blocks(_brief(fields)).decode()).rstrip("\n") if fields else ""


def _brief(value: object) -> object:
    """A commit takes one line, as in git's own lists, and a plain file's side of a conflict is its text."""
    if isinstance(value, list):
        return list(map(_brief, value))
    if not isinstance(value, dict):
        return value
    if value.keys() == {"id", "subject"}:
        return f"{value['id']} {value['subject']}"
    if value.keys() == {"id", "mode", "text"} and value["mode"] == "100644":
        return value["text"]
    return {name: _brief(part) for name, part in value.items()}
