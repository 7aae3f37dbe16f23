"""Each effect had its intent, and each intent an approval that covers it and was not used before.

The rules are stated here a second time, apart from the engine's, so that a fault in either shows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from runner.core.ids import digest
from runner.history import trace
from runner.history.audit.operations import Operation
from runner.history.audit.report import Fault
from runner.models.messages import Part
from runner.run import events, requests
from runner.run.segments import Stored


@dataclass
class _Effect:
    intent: events.EffectIntended
    has_started: bool = False
    is_proven: bool = False  # the tool itself reported an end
    receipt: events.EffectSettled | None = None  # the latest that knows the outcome

    @property
    def outcome(self) -> str:
        return self.receipt.outcome if self.receipt else "unknown"

    @property
    def may_have_happened(self) -> bool:
        return self.is_proven or self.outcome != "not_done"


def check(stored: Stored) -> Iterator[Fault]:
    book = _Book(stored)
    for event, asked in trace.with_calls(stored.events):
        if wrong := book.enter(event, asked):
            yield fault_at(stored.state.id, event, wrong)


def fault_at(run: str, event: events.Event, problem: str) -> Fault:
    advice = f"Check in the outside system what was done, and read the run with `runner logs {run} --full`."
    if isinstance(event.data, events.GitChanged):
        advice = f"Read the run with `runner logs {run} --full` before you merge its result."
    return Fault(run, f"event {event.seq}", problem, advice)


class _Book:
    """What had happened before an event. Each method gives what is wrong with the next one."""

    def __init__(self, stored: Stored) -> None:
        self._run, self._revision = stored.state.id, stored.state.started.revision
        self._purged = stored.chain.purged
        self._asked: dict[str, events.Requested] = {}
        self._decided: dict[str, events.Decided] = {}
        self._effects: dict[str, _Effect] = {}
        self._operations: dict[str, Operation] = {}
        self._lapsed: set[str] = set()
        self._by_step: defaultdict[str, list[_Effect]] = defaultdict(list)
        self._by_call: defaultdict[str, list[_Effect]] = defaultdict(list)
        self._of_reply: defaultdict[str | None, list[_Effect]] = defaultdict(list)  # each task's latest

    def enter(self, event: events.Event, asked: Part | None) -> str | None:
        match data := event.data:
            case events.Requested():
                return self._request(data, is_purged=event.seq in self._purged)
            case events.Decided():
                if self._decided.setdefault(data.id, data) is not data:
                    return f"{data.id} is decided a second time."
            case events.Lapsed():
                self._lapsed.add(data.id)
            case events.GitChanged():
                return self._change(data, event.task)
            case events.EffectIntended():
                return self._intend(data, event.task)
            case events.EffectStarted() | events.EffectSettled() if data.id not in self._effects:
                return f"The effect {data.id} has no intent before it."
            case events.EffectStarted():
                return self._start(self._effects[data.id])
            case events.EffectSettled():
                return self._settle(data)
            case events.ModelReplied():
                self._of_reply.pop(event.task, None)
            case events.ToolFinished(outcome="ok") if data.effect in events.OUTSIDE or trace.is_operation(
                asked, data
            ):
                own = (
                    each for each in self._of_reply[event.task] if each.intent.step.endswith(f"/{data.call}")
                )
                if not any(each.outcome == "done" for each in own):
                    what = "A call of a Tool" if data.effect in events.OUTSIDE else "A git operation"
                    return f"{what} succeeded with no intent and receipt before it."
        return None

    def _request(self, request: events.Requested, is_purged: bool) -> str | None:
        if self._asked.setdefault(request.id, request) is not request:
            return f"{request.id} is asked a second time."
        if not is_purged and request.digest != requests.seal(self._run, request):
            return f"The digest of {request.id} does not cover what it asks."
        return None

    def _intend(self, intent: events.EffectIntended, task: str | None) -> str | None:
        if intent.id in self._effects:
            return f"The effect {intent.id} is intended a second time."
        alike = self._by_call[digest([intent.tool, intent.arguments])]
        problem = self._lacks_approval(intent) or self._repeats(intent, alike)
        self._effects[intent.id] = effect = _Effect(intent)
        if intent.effect == "workspace":
            self._operations[intent.id] = Operation(intent, task)
        for kept in (self._by_step[intent.step], alike, self._of_reply[task]):
            kept.append(effect)
        return problem and f"{intent.tool} was called {problem}."

    def _lacks_approval(self, intent: events.EffectIntended) -> str | None:
        if (name := intent.approval) is None:
            return None
        request, decided = self._asked.get(name), self._decided.get(name)
        if not (request and decided and decided.decision == "approved"):
            return f"although {name} had not been approved"
        if name in self._lapsed:
            return f"although {name} no longer stood"
        if request.type == "effect":
            doubted = self._effects.get(str(request.subject.get("intent")))
            if decided.happened is not False or not doubted or doubted.intent.step != intent.step:
                return f"although {name} does not say that this call had not happened"
        elif request.type != "action" or request.step.rpartition("/")[0] != intent.step:
            return f"on {name}, which was asked for another step"
        covered = {
            "tool": request.subject.get("tool") == intent.tool,
            "arguments": digest(request.subject.get("arguments")) == digest(intent.arguments),
            "definition": request.definition == intent.definition,
            "preview": request.subject.get("preview", {}).get("digest") == intent.definition.get("preview"),
            "revision": request.revision == self._revision,
        }
        if other := [what for what, is_same in covered.items() if not is_same]:
            return f"with other {' and '.join(other)} than {name} approved"
        return None

    def _repeats(self, intent: events.EffectIntended, alike: list[_Effect]) -> str | None:
        for earlier in self._by_step[intent.step]:
            # Later specs may have made it external, and then a person allows the repeat.
            is_allowed = intent.effect == "idempotent" or intent.approval not in (
                None,
                earlier.intent.approval,
            )
            if earlier.intent.effect == "idempotent" and intent.key == earlier.intent.key and is_allowed:
                continue
            if earlier.may_have_happened:
                return f"again, although the effect {earlier.intent.id} may have happened"
            # A person's word that it did not happen leaves its approval used.
            if (
                earlier.receipt
                and earlier.receipt.decision
                and intent.approval in (None, earlier.intent.approval)
            ):
                return f"again, on the approval that the effect {earlier.intent.id} had used"
        if intent.effect == "external" and not intent.approval and any(e.may_have_happened for e in alike):
            return "again with the same arguments, and no fresh approval"
        return None

    def _start(self, effect: _Effect) -> str | None:
        is_used = effect.has_started or effect.receipt
        effect.has_started = True
        return f"The effect {effect.intent.id} starts on an intent that was used up." if is_used else None

    def _change(self, changed: events.GitChanged, task: str | None) -> str | None:
        if not (operation := self._operations.get(changed.effect)):
            return f"The git operation {changed.effect} has no intent before it."
        effect, problem = self._effects[changed.effect], operation.change(changed, task)
        if effect.receipt or not effect.has_started:
            problem = problem or "was done before its start, or after its receipt"
        return problem and f"The git operation {changed.effect} {problem}."

    def _settle(self, receipt: events.EffectSettled) -> str | None:
        effect, operation = self._effects[receipt.id], self._operations.get(receipt.id)
        problem = operation and ("has a second receipt" if effect.receipt else operation.settle(receipt))
        effect.receipt = effect.receipt if receipt.outcome == "unknown" else receipt
        effect.is_proven |= receipt.outcome in ("done", "failed") and not receipt.decision
        if problem:
            return f"The git operation {receipt.id} {problem}."
        if (name := receipt.decision) is None:
            return None
        request, decided = self._asked.get(name), self._decided.get(name)
        is_about_it = request and request.type == "effect" and request.subject.get("intent") == receipt.id
        said = decided and (decided.decision, "not_done" if decided.happened is False else "done")
        if is_about_it and said == ("approved", receipt.outcome):
            return None
        return f"The effect {receipt.id} is recorded as {receipt.outcome} on {name}, which does not say so."
