"""Each effect had its intent, and each intent an approval that covers it and was not used before.

The rules are stated here a second time, apart from the engine's, so that a fault in either shows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from runner.core.ids import digest
from runner.history.audit.report import Fault
from runner.run import events, requests
from runner.run.segments import Stored

ADVICE = "Check in the outside system what was done, and read the run with `runner logs {run} --full`."


@dataclass
class _Effect:
    intent: events.EffectIntended
    has_started: bool = False
    receipts: list[events.EffectSettled] = field(default_factory=list)

    @property
    def never_started(self) -> bool:
        return bool(self.receipts) and all(r.outcome == "not_done" and not r.decision for r in self.receipts)


def check(stored: Stored) -> Iterator[Fault]:
    run, book = stored.state.id, _Book(stored)
    for event in stored.events:
        if problem := book.enter(event):
            yield Fault(run, f"event {event.seq}", problem, ADVICE.format(run=run))


class _Book:
    """What had happened before an event. Each method gives what is wrong with the next one."""

    def __init__(self, stored: Stored) -> None:
        self._run, self._revision = stored.state.id, stored.state.started.revision
        self._asked: dict[str, events.Requested] = {}
        self._decided: dict[str, events.Decided] = {}
        self._effects: dict[str, _Effect] = {}
        self._by_step: defaultdict[str, list[_Effect]] = defaultdict(list)
        self._used: dict[str, str] = {}  # the step that each approval was used for
        self._unreported: dict[str | None, list[_Effect]] = {}  # by task

    def enter(self, event: events.Event) -> str | None:
        match data := event.data:
            case events.Requested():
                return self._request(data)
            case events.Decided():
                if self._decided.setdefault(data.id, data) is not data:
                    return f"{data.id} is decided a second time."
            case events.EffectIntended():
                return self._intend(data)
            case events.EffectStarted() | events.EffectSettled() if data.id not in self._effects:
                return f"The effect {data.id} has no intent before it."
            case events.EffectStarted():
                return self._start(self._effects[data.id])
            case events.EffectSettled():
                return self._settle(data)
        return None

    def _request(self, request: events.Requested) -> str | None:
        if self._asked.setdefault(request.id, request) is not request:
            return f"{request.id} is asked a second time."
        if request.digest != requests.seal(self._run, request):
            return f"The digest of {request.id} does not cover what it asks."
        return None

    def _intend(self, intent: events.EffectIntended) -> str | None:
        if intent.id in self._effects:
            return f"The effect {intent.id} is intended a second time."
        problem = self._lacks_approval(intent) or self._repeats(intent)
        self._effects[intent.id] = effect = _Effect(intent)
        self._by_step[intent.step].append(effect)
        return problem and f"{intent.tool} was called {problem}."

    def _lacks_approval(self, intent: events.EffectIntended) -> str | None:
        if (name := intent.approval) is None:
            return None
        request, decided = self._asked.get(name), self._decided.get(name)
        if not (request and decided and decided.decision == "approved"):
            return f"although {name} had not been approved"
        if request.type == "effect":
            doubted = self._effects.get(str(request.subject.get("intent")))
            if decided.happened is not False or not doubted or doubted.intent.step != intent.step:
                return f"although {name} does not say that this call had not happened"
        elif request.type != "action":
            return f"on {name}, which approves no call"
        covered = {
            "tool": request.subject.get("tool") == intent.tool,
            "arguments": digest(request.subject.get("arguments")) == digest(intent.arguments),
            "definition": request.type == "effect" or request.definition == intent.definition,
            "revision": request.revision == self._revision,
        }
        if other := [what for what, is_same in covered.items() if not is_same]:
            return f"with other {' and '.join(other)} than {name} approved"
        if self._used.setdefault(name, intent.step) != intent.step:
            return f"on {name}, which another call had used"
        return None

    def _repeats(self, intent: events.EffectIntended) -> str | None:
        for earlier in self._by_step[intent.step]:
            is_safe = (
                intent.effect == earlier.intent.effect == "idempotent" and intent.key == earlier.intent.key
            )
            is_denied = any(each.outcome == "not_done" and each.decision for each in earlier.receipts[-1:])
            is_fresh = intent.approval not in (None, earlier.intent.approval)
            if not (is_safe or earlier.never_started or (is_denied and is_fresh)):
                return f"again, although the effect {earlier.intent.id} may have happened"
        return None

    def _start(self, effect: _Effect) -> str | None:
        is_late = effect.has_started or effect.receipts
        effect.has_started = True
        return f"The effect {effect.intent.id} starts on an intent that was used up." if is_late else None

    def _settle(self, receipt: events.EffectSettled) -> str | None:
        self._effects[receipt.id].receipts.append(receipt)
        if (name := receipt.decision) is None:
            return None
        request, decided = self._asked.get(name), self._decided.get(name)
        is_about_it = request and request.type == "effect" and request.subject.get("intent") == receipt.id
        said = decided and (decided.decision, "not_done" if decided.happened is False else "done")
        if is_about_it and said == ("approved", receipt.outcome):
            return None
        return f"The effect {receipt.id} is recorded as {receipt.outcome} on {name}, which does not say so."
