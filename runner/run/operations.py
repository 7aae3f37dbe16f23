"""Reads the intent and the receipt of a git operation, which is the only effect on the workspace."""

from contextlib import suppress

import orjson

from runner.models.messages import Json
from runner.run.events import EffectIntended, EffectSettled


def is_operation(intent: EffectIntended) -> bool:
    return intent.effect == "workspace"


def name_of(intent: EffectIntended) -> str:
    return f"{intent.tool} {intent.arguments.get('operation')}" if is_operation(intent) else intent.tool


def person_of(intent: EffectIntended) -> str | None:
    """Who ran it, unless an agent did."""
    return intent.definition.get("principal") if is_operation(intent) else None


def result_of(intent: EffectIntended, receipt: EffectSettled) -> Json | None:
    """The typed receipt. One that was cut off gave nothing, and so is only named."""
    if not is_operation(intent):
        return None
    about = {"protocol": intent.definition.get(intent.tool), "operation": intent.arguments.get("operation")}
    return given(receipt) or about | {"preview": intent.definition.get("preview"), "error": receipt.outcome}


def given(receipt: EffectSettled) -> Json:
    """Empty for any other effect's."""
    with suppress(orjson.JSONDecodeError):
        if receipt.output.startswith('{"protocol":"git-'):
            return dict(orjson.loads(receipt.output))
    return {}


def gist(receipt: EffectSettled | None) -> str:
    """What came of it, in a sentence or two."""
    result = given(receipt) if receipt else {}
    found = result.get("first_bad")
    culprit = f" The first bad one is {str(found.get('id'))[:7]}." if isinstance(found, dict) else ""
    return f"{result.get('message') or result.get('summary') or ''}{culprit}"
