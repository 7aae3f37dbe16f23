"""Previews and results of git operations, for a terminal."""

from textwrap import indent

from runner.models.messages import Json
from runner.run.previews import in_yaml, parts_of


def question(subject: Json) -> str:
    arguments = dict(subject["arguments"])
    heading = f"Allow `git {arguments.pop('operation')}`?"
    return "\n".join([heading, indent(_joined(in_yaml(arguments), text(subject["preview"])), "    ")])


def text(preview: Json) -> str:
    parts = parts_of(preview)
    lost = parts.cannot_restore and f"Cannot be restored: {parts.cannot_restore}"
    return _joined(parts.summary, parts.facts, parts.conflicts, parts.patch, parts.left_out, lost)


def listing(result: Json) -> str:
    hunks = [f"{each['id']}  {each['path']!r}\n{parts_of(each).patch}" for each in result["hunks"]]
    rest = {name: part for name, part in result.items() if name != "hunks"}
    return _joined(*hunks or ["There is no hunk."], in_yaml(rest))


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
