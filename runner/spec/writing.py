"""Writes YAML that is pleasant to review and reads back as exactly the same JSON value."""

import re
from typing import Any

import yaml

from runner.spec.values import meaning

# YAML takes these for line breaks and may rewrite them, unless they are escaped.
_FRAGILE = re.compile("[\r\x85\u2028\u2029\ufeff]")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else ""
    if _FRAGILE.search(text) or meaning(text) != text:
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def dump(value: object) -> bytes:
    return yaml.dump(value, Dumper=_Dumper, encoding="utf-8", allow_unicode=True, sort_keys=False, width=-1)
