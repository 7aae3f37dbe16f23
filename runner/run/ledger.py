"""What a run has spent and reserved, as folded from the journal."""

from dataclasses import dataclass, field

from runner.models.messages import Usage
from runner.run import events
from runner.run.events import Event, Spend


@dataclass(frozen=True, slots=True)
class Charge:
    """One model call, or one estimate that stands for calls whose outcome is unknown."""

    event: Event
    request: events.ModelRequested | None
    usage: Usage
    usd: float | None
    source: str | None
    duration_ms: int | None = None


@dataclass
class Ledger:
    charges: list[Charge] = field(default_factory=list)
    in_flight: dict[str, events.ModelRequested] = field(default_factory=dict)  # by task
    allowance: Spend = field(default_factory=Spend)
    input_tokens: int = 0
    output_tokens: int = 0
    priced_usd: float = 0.0
    has_unpriced: bool = False

    @property
    def usd(self) -> float | None:
        return None if self.has_unpriced else round(self.priced_usd, 10)

    @property
    def spent(self) -> Spend:
        return Spend(self.input_tokens + self.output_tokens, self.priced_usd)

    def committed(self, more: Spend) -> Spend:
        """The most that the run will have spent once the calls in flight, and one more, are answered."""
        amounts = [self.spent, more, *(request.reserved for request in self.in_flight.values())]
        return Spend(sum(each.tokens for each in amounts), sum(each.usd or 0 for each in amounts))

    def apply(self, event: Event) -> None:
        task = event.task or ""
        match data := event.data:
            case events.ModelRequested():
                self.in_flight[task] = data
            case events.ModelReplied() if data.reply.usage:
                request = self.in_flight.pop(task)
                self._book(
                    Charge(event, request, data.reply.usage, data.usd, data.cost_source, data.duration_ms)
                )
            case events.ModelReplied() | events.ModelFailed(maybe_billed=True):
                request = self.in_flight.pop(task)
                self._estimate(event, request, request.reserved)
            case events.ModelFailed():
                del self.in_flight[task]
            case events.AllowanceSet(total=total):
                self.allowance = total
            case events.AllowanceLost(spend=spend):
                self.in_flight.clear()
                self._estimate(event, None, spend)
                self.allowance = Spend()
            case events.RunPaused():
                self.allowance = Spend()

    def _estimate(self, event: Event, request: events.ModelRequested | None, spend: Spend) -> None:
        if spend.tokens or spend.usd:
            self._book(Charge(event, request, Usage(input_tokens=spend.tokens), spend.usd, "estimated"))

    def _book(self, charge: Charge) -> None:
        self.charges.append(charge)
        self.input_tokens += charge.usage.input_tokens
        self.output_tokens += charge.usage.output_tokens
        self.priced_usd += charge.usd or 0
        self.has_unpriced |= charge.usd is None
