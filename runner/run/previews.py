"""A git operation's preview, in the parts that a person reads."""

from dataclasses import dataclass

from runner.core.text import spelled_out
from runner.models.messages import Json
from runner.spec.writing import dump_in_blocks

LEFT_OUT = "left_out"  # says so, where a request has only the start of the patch
_APART = ("protocol", "digest", "operation", "preview", "summary", "conflicts", "cannot_restore", "patch")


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
    facts = {name: part for name, part in preview.items() if name not in (*_APART, LEFT_OUT)}
    return Parts(
        spelled_out(preview.get("summary", "")),
        in_yaml({name: part for name, part in facts.items() if part not in ([], {}, None)}),
        in_yaml({"conflicts": preview["conflicts"]} if preview.get("conflicts") else {}),
        spelled_out(preview.get("patch", "")).rstrip("\n"),
        preview.get(LEFT_OUT, ""),
        preview.get("cannot_restore", ""),
    )


def in_yaml(fields: Json) -> str:
    return spelled_out(dump_in_blocks(_brief(fields)).decode()).rstrip("\n") if fields else ""


def _brief(value: object) -> object:
    """A commit takes one line, as in git's own lists."""
    if isinstance(value, list):
        return list(map(_brief, value))
    if not isinstance(value, dict):
        return value
    if value.keys() == {"id", "subject"}:
        return f"{value['id']} {value['subject']}"
    return {name: _brief(part) for name, part in value.items()}
