"""A git operation happens once, between its start and its receipt, and as its intent says."""

from contextlib import suppress
from dataclasses import dataclass

import orjson

from runner.run import events

_RECIPE = "bisect_run"
_VERDICTS = ("bisect_good", "bisect_bad", "bisect_skip")


@dataclass
class Operation:
    """Each method gives what is wrong with the next event."""

    intent: events.EffectIntended
    task: str | None
    changes: int = 0

    @property
    def _is_recipe(self) -> bool:
        return self.intent.arguments.get("operation") == _RECIPE

    def change(self, changed: events.GitChanged, task: str | None) -> str | None:
        self.changes += 1
        meant = _VERDICTS if self._is_recipe else (self.intent.arguments.get("operation"),)
        if changed.operation not in meant or task != self.task:
            return "is not the one that its intent names"
        if self._is_recipe:
            return None
        return "was done twice" if self.changes > 1 else self._other_preview(changed.receipt or "")

    def settle(self, receipt: events.EffectSettled) -> str | None:
        if receipt.outcome == "done":
            is_shown = self.changes or self._is_recipe
            return self._other_preview(receipt.output) if is_shown else "is recorded as done, but never was"
        # A recipe's verdicts are kept, however it ends.
        if self.changes and (receipt.outcome == "not_done" or not self._is_recipe):
            return f"was done, but is recorded as {receipt.outcome}"
        return None

    def _other_preview(self, result: str) -> str | None:
        with suppress(orjson.JSONDecodeError, LookupError, TypeError):
            if orjson.loads(result)["preview"] == self.intent.definition["preview"]:
                return None
        return "was done on another preview than its intent names"
