"""Keeps a run under its ceiling: the worst case of each call is reserved before it is made."""

from dataclasses import dataclass

from runner.core.text import dollars
from runner.models.messages import Json
from runner.run import events, requests
from runner.run.context import Run
from runner.run.events import Spend
from runner.run.halts import Failure, Outage
from runner.spec.kinds import Budget

DEFAULT_USD = 5.0
ALLOWANCE_SHARE = 0.2


@dataclass
class Purse:
    run: Run
    budget: Budget
    is_priced: bool  # whether any of the run's models has a price

    def follow(self, budget: Budget) -> None:
        """A changed budget applies at once, and ends a request to raise the old one."""
        self.budget = budget
        for request in self.run.state.open_requests:
            if is_outdated(request, budget):
                requests.decide(
                    self.run, events.Decided(request.id, "withdrawn", reason="The budget changed.")
                )

    @property
    def ceiling(self) -> Spend:
        for request in reversed(self.run.state.requests.values()):
            is_granted = request.decided and request.decided.decision == "approved"
            if request.asked.type == "budget" and is_granted and not is_outdated(request.asked, self.budget):
                return Spend(**request.asked.subject["newCeiling"])
        usd = DEFAULT_USD if self.budget.usd is None else self.budget.usd
        return Spend(self.budget.tokens, usd if self.is_priced else None)

    def allow(self, needed: Spend) -> None:
        """Sets the allowance to a share of the ceiling beyond what is needed. It counts once it is pushed."""
        ceiling = self.ceiling
        tokens = min(ceiling.tokens, needed.tokens + int(ceiling.tokens * ALLOWANCE_SHARE))
        usd = ceiling.usd and min(ceiling.usd, (needed.usd or 0) + ceiling.usd * ALLOWANCE_SHARE)
        self.run.emit(events.AllowanceSet(Spend(tokens, usd)))

    async def reserve(self, task: str, request: events.ModelRequested) -> None:
        run, ledger = self.run, self.run.state.ledger
        if self.budget.usd is not None and request.reserved.usd is None:
            model = f"{request.provider}/{request.model}"
            raise Outage(
                "Unpriced", f"The budget is in dollars, but {model} has no price. Add it to `prices`."
            )
        while True:
            await run.before_step()
            needed = ledger.committed(request.reserved)
            if not _fits(needed, self.ceiling):
                if ledger.in_flight:
                    # Those calls are likely to cost less than was reserved for them.
                    run.call_ended.clear()
                    await run.call_ended.wait()
                else:
                    self._ask_for_more(needed)
            elif _fits(needed, run.allowance) and _fits(needed, ledger.allowance):
                run.emit(request, task)
                return
            else:
                if not _fits(needed, ledger.allowance):
                    self.allow(needed)
                await run.sync()

    def _ask_for_more(self, needed: Spend) -> None:
        state, ceiling = self.run.state, self.ceiling
        earlier = [r.decided for r in state.requests.values() if r.asked.type == "budget" and r.decided]
        if earlier and earlier[-1].decision == "rejected":
            spent = f"{state.ledger.spent.tokens:,} tokens ({dollars(state.ledger.usd)})"
            raise Failure("BudgetSpent", f"After {spent} the next call did not fit, and no more was granted.")
        tokens, usd = ceiling.tokens, ceiling.usd
        if needed.tokens > tokens:
            tokens = 2 * needed.tokens if needed.tokens > 2 * tokens else 2 * tokens
        if usd is not None and needed.usd and needed.usd > usd:
            usd = round(2 * needed.usd + 0.005, 2) if needed.usd > 2 * usd else 2 * usd
        subject: Json = {
            "budget": _written(self.budget),
            "spent": {"tokens": state.ledger.spent.tokens, "usd": state.ledger.usd},
            "needed": {"tokens": needed.tokens, "usd": ceiling.usd and round(needed.usd or 0, 6)},
            "ceiling": {"tokens": ceiling.tokens, "usd": ceiling.usd},
            "newCeiling": {"tokens": tokens, "usd": usd},
        }
        requests.decision(self.run, f"budget/{len(earlier) + 1}", "budget", subject)


def is_outdated(request: events.Requested, budget: Budget) -> bool:
    return request.type == "budget" and request.subject["budget"] != _written(budget)


def _written(budget: Budget) -> Json:
    """Without defaults, so that a field which a later version adds voids no grant."""
    return budget.model_dump(exclude_defaults=True)


def _fits(amount: Spend, limit: Spend) -> bool:
    return amount.tokens <= limit.tokens and (limit.usd is None or (amount.usd or 0) <= limit.usd)
