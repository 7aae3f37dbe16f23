"""Writes YAML that is pleasant to review and reads back as exactly the same JSON value."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from runner.spec.nodes import Node
from runner.spec.values import meaning

# YAML takes these for line breaks and may rewrite them, unless they are escaped.
_FRAGILE = re.compile("[\r\x85\u2028\u2029\ufeff]")
_UNFIT_FOR_A_BLOCK = re.compile(r"\A\s|[ \t]$", re.MULTILINE)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.representer.SafeRepresenter, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, _style(text))


def _style(text: str) -> str:
    return '"' if _FRAGILE.search(text) or meaning(text) != text else "|" if "\n" in text else ""


_Dumper.add_representer(str, _represent_text)


def dump(value: object) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, encoding="utf-8", allow_unicode=True, sort_keys=False, width=-1)


class _BlockDumper(yaml.SafeDumper):
    """LibYAML puts a text on one line for a single tab or emoji, and nobody can read a patch like that."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        assert isinstance(self.event, yaml.ScalarEvent)
        text, is_block = self.event.value, self.event.style == "|" and not self.simple_key_context
        if is_block and not _UNFIT_FOR_A_BLOCK.search(text) and re.sub("[\t\n]", "", text).isprintable():
            return "|"
        style: str = super().choose_scalar_style()
        return style


_BlockDumper.add_representer(str, _represent_text)


def dump_in_blocks(value: object) -> bytes:
    """Slower than `dump`."""
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": 2**30}
    text: str = yaml.dump(value, Dumper=_BlockDumper, **options)
    return text.encode()


def dump_documents(roots: Iterable[Node]) -> bytes:
    """As they were typed, but without comments and aliases. What was quoted stays so."""
    events: list[yaml.Event] = [yaml.StreamStartEvent()]
    for root in roots:
        events += [yaml.DocumentStartEvent(), *_events(root), yaml.DocumentEndEvent()]
    text: str = yaml.emit([*events, yaml.StreamEndEvent()], allow_unicode=True, width=2**30)
    return text.encode()


def _events(node: Node) -> Iterator[yaml.Event]:
    if isinstance(node.value, dict):
        yield yaml.MappingStartEvent(None, None, True)
        for key, child in node.value.items():
            yield from _events(Node(key, child.line, plain=key not in ("", "<<")))
            yield from _events(child)
        yield yaml.MappingEndEvent()
    elif isinstance(node.value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for child in node.value:
            yield from _events(child)
        yield yaml.SequenceEndEvent()
    else:
        style = _style(node.value)
        is_bare = node.plain and style != "|" and not _FRAGILE.search(node.value)
        yield yaml.ScalarEvent(None, None, (True, True), node.value, style=None if is_bare else style or '"')
