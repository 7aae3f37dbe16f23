"""Requests to raise a budget: a run's own, or one that it shares."""

from collections.abc import Sequence

from runner.core.text import dollars
from runner.models.messages import Json
from runner.run import events, requests, spending
from runner.run.amounts import doubled_for, fits, left, shown, total
from runner.run.context import Run
from runner.run.events import RunPaused, Spend
from runner.run.halts import Failure, Postponed
from runner.run.spending import Account
from runner.run.state import RunState
from runner.spec.kinds import Budget

HELD = "SharedBudgetHeld"


def ask(run: Run, budget: Budget, ceiling: Spend, accounts: Sequence[Account], wanted: Spend) -> None:
    """Halts the step, if any budget lacks room for what is wanted."""
    state, spent = run.state, run.state.ledger.spent
    if not fits(wanted, left(ceiling, spent)):
        subject = {"budget": _written(budget), **_amounts(spent, wanted, ceiling)}
        grants = sum(request.is_approved for request in state.requests.values() if _is_own(request.asked))
        requests.decision(run, f"budget/{grants + 1}", "budget", subject)
        used = f"{spent.tokens:,} tokens ({dollars(state.ledger.usd)})"
        raise Failure("BudgetSpent", f"After {used} the next step did not fit, and no more was granted.")
    for account in accounts:
        if not fits(wanted, account.unspent):
            _ask_for_all(run, account, wanted)
            message = (
                f"The shared budget for {account.period} is spent. It goes on when that is raised or over."
            )
            raise Postponed(RunPaused("Waiting", "SharedBudgetSpent", message, needs=wanted))
    if not all(fits(wanted, account.free) for account in accounts):
        message = "Other runs hold the rest of a shared budget. It goes on when they let go."
        raise Postponed(RunPaused("Waiting", HELD, message, needs=wanted))


def granted(state: RunState, budget: Budget) -> Json | None:
    """The ceiling that a person last approved for this budget."""
    for request in reversed(state.requests.values()):
        if request.is_approved and _is_own(request.asked) and not is_outdated(request.asked, budget, ()):
            ceiling: Json = request.asked.subject["newCeiling"]
            return ceiling
    return None


def is_outdated(request: events.Requested, budget: Budget, accounts: Sequence[Account]) -> bool:
    subject = request.subject
    if _is_own(request):
        return bool(subject["budget"] != _written(budget))
    wanted = left(total(Spend(**subject["needed"])), Spend(**subject["spent"]))
    return all(each.key != subject["shared"] or fits(wanted, each.unspent) for each in accounts)


def is_due(accounts: Sequence[Account], needs: Spend, reason: str) -> bool:
    """Whether a run that waits for shared budgets can go on, must ask, or now waits for something else."""
    short = [account for account in accounts if not fits(needs, account.unspent)]
    if short:
        return reason == HELD or not short[0].is_asked_for
    return all(fits(needs, account.free) for account in accounts)


def _ask_for_all(run: Run, account: Account, wanted: Spend) -> None:
    """One request serves every run that shares the budget."""
    step, askers = f"budget/{account.key}", run.holder.askers
    is_asked_for = account.is_asked_for or askers.get(account.key, run.id) != run.id
    if step in run.state.steps or not is_asked_for:
        askers[account.key] = run.id
        about = {"shared": account.key, "budget": spending.written(account.budget), "period": account.period}
        requests.decision(run, step, "budget", about | _amounts(account.spent, wanted, account.ceiling))


def _amounts(spent: Spend, wanted: Spend, ceiling: Spend) -> Json:
    needed = total(spent, wanted)
    amounts = {
        "spent": spent,
        "needed": needed,
        "ceiling": ceiling,
        "newCeiling": doubled_for(ceiling, needed),
    }
    return {name: shown(amount, ceiling) for name, amount in amounts.items()}


def _is_own(request: events.Requested) -> bool:
    return request.type == "budget" and "shared" not in request.subject


def _written(budget: Budget) -> Json:
    """Without defaults, so that a field which a later version adds voids no grant."""
    return budget.model_dump(exclude_defaults=True)
