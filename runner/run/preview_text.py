"""Previews and results of git operations, in words."""

from textwrap import indent

from runner.models.messages import Json
from runner.run.previews import in_yaml, parts_of

_NOTHING = {
    "status": "No file has changed.",
    "log": "There is no such commit.",
    "stash_list": "There is no stash.",
}


def question(subject: Json) -> str:
    arguments = dict(subject["arguments"])
    heading = f"Allow `git {arguments.pop('operation')}`?"
    return "\n".join([heading, indent(_joined(in_yaml(arguments), text(subject["preview"])), "    ")])


def text(preview: Json) -> str:
    parts = parts_of(preview)
    lost = parts.cannot_restore and f"A checkpoint comes first. {parts.cannot_restore}"
    return _joined(parts.summary, parts.facts, parts.conflicts, parts.patch, parts.left_out, lost)


def found(operation: str, result: Json) -> str:
    """What an operation that looks has found. An empty list is put in words."""
    if operation == "hunks":
        hunks = [f"{each['id']}  {each['path']!r}\n{parts_of(each).patch}" for each in result["hunks"]]
        rest = {name: part for name, part in result.items() if name not in ("hunks", "for")}
        return _joined(*hunks or [f"There is no hunk for {result['for']}."], in_yaml(rest))
    is_empty = not any(part for part in result.values() if isinstance(part, list))
    return _joined(text(result), _NOTHING.get(operation, "No file differs.") * is_empty)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
