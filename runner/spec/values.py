"""Decides what a node stands for, by the type that will receive it.

Typed fields get the text as written, and pydantic makes numbers and booleans of it where they belong.
Only free-form fields have to go by a value's looks.
"""

import math
import re
from decimal import Decimal
from typing import Any

from runner.spec.nodes import Node
from runner.spec.shapes import Shape

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")
_JSON_INTEGERS = range(-(2**63), 2**64)
# No leading or trailing zero that reading would drop: `1.10` and `010` are versions and codes.
_EXACT_FLOAT = re.compile(r"-?((0|[1-9][0-9]*)\.(0|[0-9]*[1-9])|[1-9](\.[0-9]+)?[eE][-+]?[0-9]{1,3})")
_ANY_FLOAT = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def value_of(node: Node, shape: Shape) -> Any:
    if isinstance(node.value, dict):
        return {
            key: value_of(child, shape.child(key))
            for key, child in node.value.items()
            if shape.keeps_blanks or not (child.is_blank and key in shape.fields)
        }
    if isinstance(node.value, list):
        item_shape = shape.child(0)
        return [value_of(item, item_shape) for item in node.value]
    if not node.plain:
        return node.value
    if shape.for_vendor and _ANY_FLOAT.fullmatch(node.value) and math.isfinite(float(node.value)):
        return float(node.value)
    if shape.free_form:
        return meaning(node.value)
    return None if node.value in _NULLS and (shape.nullable or not shape.text) else node.value


def meaning(text: str) -> str | int | float | bool | None:
    """The JSON value of unquoted text. It stays text wherever a number would lose something typed."""
    if text in _NULLS:
        return None
    if _INTEGER.fullmatch(text) and int(text) in _JSON_INTEGERS:
        return int(text)
    if _EXACT_FLOAT.fullmatch(text) and Decimal(text) == Decimal(repr(float(text))):
        return float(text)
    return _BOOLEANS.get(text, text)
