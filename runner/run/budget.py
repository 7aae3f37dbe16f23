"""Keeps a run under its ceilings: the worst case of each call is reserved before it is made."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from runner.core import clock
from runner.run import events, raising, requests, spending
from runner.run.amounts import UNLIMITED, fits, least, left, limit_of, share, stretched, total, widened
from runner.run.context import Run
from runner.run.events import AllowanceSet, Spend
from runner.run.halts import Failure, Outage
from runner.run.spending import Account
from runner.run.state import RunState
from runner.spec.kinds import Budget, SharedBudget
from runner.state.store import View

DEFAULT_USD = 5.0
# What a holder may spend between pushes, and so what is booked if it vanishes.
SHARE_OF_CEILING = 0.2
SHARE_OF_FREE = 0.1  # of a shared budget
LEAST_SECONDS = 0.25  # less is not worth a push


def ceiling_of(budget: Budget, is_priced: bool, state: RunState | None = None) -> Spend:
    """Of a run in that state, or of one that has not begun."""
    if state and (granted := raising.granted(state, budget)):
        return limit_of(granted)
    usd = DEFAULT_USD if budget.usd is None else budget.usd
    return Spend(budget.tokens, usd if is_priced else None, budget.time)


@dataclass
class Purse:
    run: Run
    budget: Budget
    is_priced: bool  # whether any of the run's models has a price
    _busy_until: str = ""

    def follow(self, budget: Budget, shared: list[SharedBudget]) -> None:
        """A changed budget applies at once, and ends a request to raise the old one."""
        has_changed = (budget, shared) != (self.budget, self.run.shared)
        self.budget, self.run.shared = budget, shared
        if has_changed and self.run.has_pushed:
            ledger = self.run.state.ledger
            self.run.emit(AllowanceSet(ledger.committed(Spend(seconds=self._seconds())), ledger.day))
            self.run.decided.set()
        for request in self.run.state.open_requests:
            if request.type == "budget" and raising.is_outdated(request, budget, self._accounts()):
                requests.withdraw(self.run, request, "The budget changed.")

    @property
    def ceiling(self) -> Spend:
        return ceiling_of(self.budget, self.is_priced, self.run.state)

    def allow(self, more: Spend) -> None:
        """Sets the allowance to cover this, and a margin. It counts once it is pushed."""
        ledger, ceiling = self.run.state.ledger, self.ceiling
        free = least(UNLIMITED, *(account.free for account in self._accounts()))
        promised = clock.seconds_between(clock.later(0), self._busy_until) if self.run.performing else 0
        wanted = self._with_commitments(replace(more, seconds=max(more.seconds or 0, promised)))
        margin = least(share(ceiling, SHARE_OF_CEILING), share(left(free, wanted), SHARE_OF_FREE))
        room = least(left(ceiling, ledger.spent), free)
        # Calls in flight stay covered, even by a budget that has shrunk since.
        beyond = stretched(
            least(widened(margin, wanted), room), self._with_commitments(Spend(), with_time=False)
        )
        self.run.emit(AllowanceSet(widened(beyond, ledger.spent), self._day()))

    async def reserve(
        self, task: str, choices: Iterator[events.ModelRequested], *, may_ask: bool = True
    ) -> events.ModelRequested:
        self.run.emit(request := await self.afford(choices, may_ask=may_ask), task)
        return request

    async def afford(
        self, choices: Iterator[events.ModelRequested], *, may_ask: bool
    ) -> events.ModelRequested:
        """Takes the first choice. The smaller ones after it serve to use up the last of a budget."""
        run, ledger, request = self.run, self.run.state.ledger, next(choices)
        if request.reserved.usd is None and (self.budget.usd or any(each.usd for each in self.run.shared)):
            model = f"{request.provider}/{request.model}"
            raise Outage("Unpriced", f"A budget is in dollars, but {model} has no price. Add it to `prices`.")
        while True:
            await run.before_step()
            if self._is_covered(request.reserved):
                return request
            accounts, wanted = self._accounts(), self._with_commitments(request.reserved, with_time=False)
            unspent = least(left(self.ceiling, ledger.spent), *(account.unspent for account in accounts))
            has_room = fits(wanted, least(unspent, *(account.free for account in accounts)))
            if ledger.in_flight and not (has_room and ledger.day == clock.today()):
                # Those calls are likely to cost less than was reserved for them.
                run.call_ended.clear()
                await run.call_ended.wait()
            elif has_room:
                await self._renew(request.reserved)
            elif not fits(wanted, unspent) and (smaller := next(choices, None)):
                request = smaller
            elif not (may_ask or fits(wanted, unspent)):
                raise Failure("BudgetSpent", "The budget has no room for its next call.")
            else:
                raising.ask(run, self.budget, self.ceiling, accounts, wanted)

    def seconds_allowed(self) -> float | None:
        """How long the run may go on before `buy_time` is due."""
        ledger = self.run.state.ledger
        allowed = least(ledger.allowance, self.run.allowance.total).seconds
        return None if allowed is None else allowed - ledger.seconds - self._seconds()

    async def buy_time(self, least_seconds: float = 0) -> bool:
        """Says whether there was that much left."""
        while (seconds := self.seconds_allowed()) is not None and seconds <= least_seconds:
            ledger, more = self.run.state.ledger, Spend(seconds=least_seconds + LEAST_SECONDS)
            room = least(left(self.ceiling, ledger.spent), *(account.free for account in self._accounts()))
            if not fits(replace(self._with_commitments(more), tokens=0, usd=0), room):
                return False
            self.allow(more)
            await self.run.sync()
        return True

    async def reserve_time(self, seconds: float) -> None:
        """For what cannot be cut off."""
        while not await self.buy_time(seconds):
            self.ask_for_time(seconds)
        self._busy_until = max(self._busy_until, clock.later(seconds))

    def ask_for_time(self, seconds: float = 0) -> None:
        self.allow(Spend())
        wanted = Spend(seconds=seconds + 2 * LEAST_SECONDS)
        raising.ask(self.run, self.budget, self.ceiling, self._accounts(), wanted)

    async def _renew(self, more: Spend) -> None:
        ledger = self.run.state.ledger
        # Another task may have asked for enough already.
        if not (ledger.day == clock.today() and _covers([ledger.allowance], ledger.committed(more))):
            self.allow(more)
        await self.run.sync()

    def _is_covered(self, more: Spend) -> bool:
        ledger, pushed = self.run.state.ledger, self.run.allowance
        limits = (self.ceiling, pushed.total, ledger.allowance)
        return _covers(limits, ledger.committed(more)) and ledger.day == pushed.day == clock.today()

    def _with_commitments(self, more: Spend, *, with_time: bool = True) -> Spend:
        """Beyond what is booked."""
        reserved = (request.reserved for request in self.run.state.ledger.in_flight.values())
        return total(more, *reserved, Spend(seconds=self._seconds() if with_time else 0))

    def _seconds(self) -> float:
        return self.run.state.ledger.unbooked_seconds(clock.later(0))

    def _day(self) -> str:
        """A call is booked on the day whose budget covered it."""
        ledger = self.run.state.ledger
        return ledger.day if ledger.in_flight else clock.today()

    def _accounts(self) -> list[Account]:
        if not self.run.shared:
            return []
        holder, stored = self.run.holder, self.run.holder.store.view
        view = View(stored.tree, ChainMap(dict(spending.files_of(self.run.state)), dict(stored.written)))
        return holder.books.accounts(view, self.run.shared, self.run.id, self._day())


def _covers(limits: Iterable[Spend], needed: Spend) -> bool:
    """Time is kept by the clock, and not by calls."""
    timeless = Spend(needed.tokens, needed.usd)
    return all(fits(timeless, limit) for limit in limits)
