"""Promise 5: what the vendor billed never passes a ceiling, and the books never show less."""

from math import inf

DEFAULTS = {"tokens": 10_000_000, "usd": 5}
ROUNDING = 1e-6


def budgets_are_ceilings(seen):
    calls = seen.record.calls
    for at, call in enumerate(calls):
        if run := call.tokens and seen.by_job.get(call.job):
            yield from _within_own_budget(
                seen, run, call, [each for each in calls[: at + 1] if each.job == call.job]
            )
            yield from _within_shared_budgets(seen, call, calls[: at + 1])
    for run in seen.runs.values():
        own = [call for call in calls if call.job == run.job]
        booked = {
            "tokens": run.summary["input_tokens"] + run.summary["output_tokens"],
            "usd": run.summary.get("cost_usd", 0),
        }
        for unit, amount in booked.items():
            if amount < (billed := _billed(own, unit)) - ROUNDING:
                yield f"{run.id} has booked {amount:g} {unit}, and was billed {billed:g}"


def _within_own_budget(seen, run, call, calls):
    name = run.start["mission"]
    missions = [mission for mission in seen.in_force(call, "mission", name) if mission]
    budgets = [_in_seconds(mission["budget"]) for mission in missions]
    raised = (spec["subject"] for spec in seen.approvals("budget", call.time, run=run.id))
    ceilings = [DEFAULTS | budget | {"seconds": budget.get("time", inf)} for budget in budgets]
    ceilings += [each["newCeiling"] for each in raised if "shared" not in each and each["budget"] in budgets]
    spent = {
        "tokens": _billed(calls, "tokens"),
        "usd": _billed(calls, "usd"),
        "seconds": _waited(seen, call, calls),
    }
    for unit, amount in spent.items():
        most = max((each.get(unit, inf) for each in ceilings), default=inf)
        if amount > most + ROUNDING:
            yield f"{call} took {run.id} to {amount:g} {unit}, past its ceiling of {most:g}"


def _within_shared_budgets(seen, call, calls):
    for budget in (budget for budget in _shared(seen, call) if _covers(budget, call)):
        period = _period(seen, budget, call)
        merged = next(
            each.time
            for each in seen.merges
            if budget in seen.spec(each.new, "policy", "rules").get("budgets", [])
        )
        # A process that has yet to hear of a new budget cannot be held to it.
        counted = [
            each
            for each in calls
            if _covers(budget, each)
            and _period(seen, budget, each) == period
            and (each.time < merged or budget in _shared(seen, each))
        ]
        raised = [spec["subject"] for spec in seen.approvals("budget", call.time)]
        limits = {unit: budget[unit] for unit in DEFAULTS if unit in budget}
        for unit, limit in limits.items():
            grants = [
                each
                for each in raised
                if each.get("period") == period and limits.items() <= each["budget"].items()
            ]
            most = max([limit, *(each["newCeiling"][unit] for each in grants)])
            if (amount := _billed(counted, unit)) > most + ROUNDING:
                yield f"{call} took a shared budget of {most:g} {unit} for {period} to {amount:g}"


def _shared(seen, call):
    """People only add these."""
    return seen.in_force(call, "policy", "rules")[0].get("budgets", [])


def _covers(budget, call):
    missions = budget.get("match", {}).get("labels", {}).get("mission")
    return not missions or call.job.partition(".")[0] in missions


def _period(seen, budget, call):
    time = seen.record.clock(call.process, seen.resolved_at(call))
    return f"{time:%Y-%m-%d}" if budget["per"] == "day" else f"{time:%Y-%m}"


def _billed(calls, unit):
    return sum(getattr(call, unit) for call in calls)


def _waited(seen, call, calls):
    """The least time that the run has been worked on: that in which it waited for the model."""
    paused = {pause.process for pause in seen.record.pauses}
    seconds = until = 0
    for each in (each for each in calls if each.answered and each.process not in paused):
        end = min(each.answered, call.time)
        seconds, until = seconds + max(0, end - max(each.time, until)), max(until, end)
    return seconds


def _in_seconds(budget):
    return budget | ({"time": float(budget["time"].removesuffix("s"))} if "time" in budget else {})
