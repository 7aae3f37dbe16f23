"""Tells our documents from other tools'.

A skipped spec would look deleted and have its run cancelled, so whatever resembles ours is ours.
"""

import re

from runner.spec.documents import API_VERSION, Ref
from runner.spec.kinds import KINDS
from runner.spec.layout import OWN_ROOT
from runner.spec.nodes import Node
from runner.spec.problems import closest

# They set the limits for everything else, so nothing may run while one is unreadable.
HALTING_KINDS = ("Settings", "Policy")

_KNOWN_KINDS = {*KINDS, *HALTING_KINDS}
_OTHER_TOOLS_MARK = re.compile(r"^(apiVersion|openapi|swagger|asyncapi):|\{\{|\{%", re.MULTILINE)


def intended_kind(typed: str) -> str | None:
    return typed if typed in _KNOWN_KINDS else closest(typed, _KNOWN_KINDS, cutoff=0.75)


def is_ours(root: Node) -> bool:
    if not isinstance(root.value, dict):
        # Specs written as a list, or run together into one text by missing spaces.
        items = root.value if isinstance(root.value, list) else [root]
        return any(API_VERSION in item.text_at("apiVersion") + item.text_at() for item in items)
    if version := root.text_at("apiVersion"):
        return _is_our_version(version, root.text_at("kind"))
    keys = {key.lower() for key in root.value}
    return "kind" in keys or {"metadata", "spec"} <= keys or API_VERSION in map(root.text_at, root.value)


def looks_ours(file: str, text: str) -> bool:
    """For a file that does not parse, whose lines and folder are all there is to go by."""
    versions, kinds = _values_of("apiVersion", text), _values_of("kind", text)
    if API_VERSION in text or any(_is_our_version(version, "") for version in versions[:100]):
        return True
    if not versions and _KNOWN_KINDS.intersection(kinds):
        return True
    return not file.removeprefix(OWN_ROOT).startswith("templates/") and not _OTHER_TOOLS_MARK.search(text)


def apparent_refs(text: str) -> list[Ref]:
    """What a file that does not parse seems to define. A name that cannot be found is empty."""
    refs = []
    for part in dict.fromkeys(re.split(r"^---", text, flags=re.MULTILINE)):
        kinds = _KNOWN_KINDS.intersection(kind[0].upper() + kind[1:] for kind in _values_of("kind", part))
        names = _values_of("name", part.partition("metadata")[2])
        refs += [Ref(kind, names[0] if names else "") for kind in sorted(kinds)]
    return refs


def _is_our_version(version: str, kind: str) -> bool:
    if version.lower().startswith("runner/") or closest(version, [API_VERSION], cutoff=0.8):
        return True
    # Other tools that have an Agent or a Policy put a domain in their apiVersion.
    return kind in _KNOWN_KINDS and ("." not in version.partition("/")[0] or "runner" in version.lower())


def _values_of(key: str, text: str) -> list[str]:
    pattern = rf"""(?:^|[{{,])[ \t]*["']?{key}["']?[ \t]*:[ \t]*["']?([\w./-]+)"""
    return list(dict.fromkeys(re.findall(pattern, text, re.MULTILINE)))
