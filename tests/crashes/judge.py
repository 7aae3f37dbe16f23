"""Holds what the outside world saw against the promises. Of the runner's word it takes only the endings."""

from collections import Counter
from dataclasses import dataclass

from tests.crashes.work import APPROVED, IDEMPOTENT

ROUNDING = 1e-6


@dataclass(frozen=True)
class Evidence:
    jobs: dict
    entries: list
    bills: list
    decisions: list
    runs: list  # rows of the view `runs`

    def decided(self, type, verdict):
        return [each for each in self.decisions if (each.type, each.verdict) == (type, verdict)]


def faults(evidence):
    checks = repeated_effects, unapproved_attempts, passed_budgets, understated_costs, wrong_endings
    return [fault for check in checks for fault in check(evidence)]


def repeated_effects(evidence):
    # An idempotent tool honours its key, so only a new key is a new effect.
    deeds = {
        (entry.ticket, entry.key if entry.tool == IDEMPOTENT else index)
        for index, entry in enumerate(evidence.entries)
        if entry.what == "took-effect"
    }
    for ticket, count in Counter(ticket for ticket, _ in deeds).items():
        if count > 1:
            yield f"{ticket} took effect {count} times"


def unapproved_attempts(evidence):
    """An approval allows one attempt with its exact arguments, and so does `--not-happened`."""
    unused = evidence.decided("action", "approved") + evidence.decided("effect", "not-happened")
    unused.sort(key=lambda decision: decision.entries)
    attempted = set()
    for index, entry in enumerate(evidence.entries):
        if entry.what != "began" or entry.tool == IDEMPOTENT:
            continue
        if entry.tool == APPROVED or entry.ticket in attempted:
            call = entry.tool, entry.arguments
            covering = [each for each in unused if (each.subject["tool"], each.subject["arguments"]) == call]
            if covering and covering[0].entries <= index:
                unused.remove(covering[0])
            else:
                yield f"{entry.tool} began without approval: {entry.arguments}"
        attempted.add(entry.ticket)


def passed_budgets(evidence):
    """Each bill is held against the ceilings that stood when it came."""
    raises = [(each, _account_of(each)) for each in evidence.decided("budget", "approved")]
    spent = Counter()
    for index, bill in enumerate(evidence.bills):
        job = evidence.jobs[bill.mission]
        for account, first in (job.name, job.usd), (f"{job.pool} in {bill.month}", job.pool_usd):
            granted = [each for each, raised in raises if raised == account and each.bills <= index]
            ceiling = max([first, *(each.subject["newCeiling"]["usd"] for each in granted)])
            spent[account] += bill.usd
            if spent[account] > ceiling + ROUNDING:
                yield f"{account} was billed {spent[account]:.4f}, over its budget of {ceiling}"


def _account_of(decision):
    subject = decision.subject
    if "shared" not in subject:
        return decision.mission
    [pool] = subject["budget"]["match"]["labels"]["pool"]
    return f"{pool} in {subject['period']}"


def understated_costs(evidence):
    for run in evidence.runs:
        billed = sum(bill.usd for bill in evidence.bills if bill.mission == run["mission"])
        if (run["cost_usd"] or 0) < billed - ROUNDING:
            yield f"{run['run']} has booked {run['cost_usd']}, but was billed {billed:.4f}"


def wrong_endings(evidence):
    """Every request was answered, so each run must have succeeded, unless the person ended it."""
    refused = {each.subject["arguments"]["ticket"] for each in evidence.decided("action", "rejected")}
    done = {entry.ticket for entry in evidence.entries if entry.what == "took-effect"}
    ended = {("Failed", "BudgetSpent", each.mission) for each in evidence.decided("budget", "rejected")}
    ended |= {("Cancelled", "EffectUnknown", each.mission) for each in evidence.decided("effect", "rejected")}
    for name, job in evidence.jobs.items():
        match [run for run in evidence.runs if run["mission"] == name]:
            case [{"phase": "Succeeded"}]:
                if missing := set(job.tickets) - done - refused:
                    yield f"{name} succeeded without {sorted(missing)}"
            case [{"phase": phase, "reason": reason}]:
                if (phase, reason, name) not in ended:
                    yield f"{name} is left {phase} ({reason})"
            case runs:
                yield f"{name} has {len(runs)} runs"
