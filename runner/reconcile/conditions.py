"""The conditions that channels announce: stalls, budgets that run low, and Queries that hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from runner.channels import payloads
from runner.channels.layout import ALERTS
from runner.channels.outbox import Owner
from runner.channels.payloads import MAX_STALLED, MAX_TEXT_CHARS
from runner.core import clock
from runner.core.ids import digest
from runner.core.text import clip
from runner.history.gates import Reply
from runner.reconcile.world import World
from runner.run import amounts, spending
from runner.run.matching import covers_run
from runner.spec.catalog import Ref
from runner.state.store import View


@dataclass(frozen=True)
class Alert:
    type: str
    key: str  # the same for as long as it is the same condition
    payload: object | None  # None if it is not known whether it holds, which changes nothing
    owners: list[Owner]  # a channel gets it if its `match` covers one of them
    is_old: bool = False  # it held before this pass, so a channel that is new does not get it

    @property
    def path(self) -> str:
        name = digest([self.type, self.key])[-24:]
        return f"{ALERTS}/{name[0]}/{name}"


def stalls(world: World) -> Iterator[Alert]:
    """One for each broken file, however many specs it stalls, and for each Schedule that keeps failing."""
    catalog, stalled = world.catalog, dict[str, list[Ref]]()
    for ref, problem in sorted(catalog.stalled.items()):
        stalled.setdefault(problem.file, []).append(ref)
    for file, problems in groupby(catalog.problems, lambda problem: problem.file):
        yield _stall(world, file, file, stalled.get(file, []), "InvalidSpec", "\n".join(map(str, problems)))
    for ref in world.failing:
        status = world.status(ref)
        yield _stall(world, str(ref), status.file or "", [ref], status.reason, status.message)


def thresholds(world: World, books: spending.Books) -> Iterator[Alert]:
    """Of several that are passed at once, only the highest is told."""
    for name, policy in world.catalog.policies.items():
        watched = [budget for budget in policy.budgets if budget.alert_at]
        for account in books.accounts(View(world.state), watched, "", clock.today()):
            used = amounts.part_of(account.spent, account.ceiling)
            passed = [each for each in account.budget.alert_at if each / 100 <= used + amounts.ROUNDING]
            owners = _owners(world, partial(_is_covered, account))
            for percent in passed:
                told = owners if percent == max(passed) else []
                yield Alert(
                    "budget.threshold", f"{name} {account.key} {percent}", _low(name, account, percent), told
                )


def of_query(world: World, name: str, reply: Reply | None) -> Iterator[Alert]:
    """Without a reply it was not asked. One that fails must not pass for good news, so that is told too."""
    ref = Ref("Query", name)
    if not reply or reply.error:
        yield Alert("query.alert", name, None, [])
    if not reply:
        yield Alert("spec.stalled", str(ref), None, [])
    elif reply.error:
        yield _stall(world, str(ref), world.catalog.file_of(ref) or "", [ref], "QueryFailed", reply.error)
    elif reply.holds:
        row = dict(zip(reply.columns[1:], reply.rows[0][1:], strict=True))
        message = clip(world.catalog.queries[name].description or "", MAX_TEXT_CHARS)
        yield Alert("query.alert", name, payloads.Holds(query=name, message=message, row=row), [Owner()])


def _is_covered(account: spending.Account, mission: str, owner: Owner) -> bool:
    return covers_run(account.budget.match, owner)


def _low(policy: str, account: spending.Account, percent: int) -> payloads.Threshold:
    spent, ceiling = (amounts.shown(each, account.ceiling) for each in (account.spent, account.ceiling))
    return payloads.Threshold(
        policy=policy,
        match=spending.written(account.budget).get("match", {}),
        period=account.period,
        percent=percent,
        spent=spent,
        ceiling=ceiling,
        message=f"Runs have spent {amounts.in_words(spent)} of {amounts.in_words(ceiling)}.",
    )


def _stall(world: World, key: str, file: str, refs: list[Ref], reason: str, message: str) -> Alert:
    specs, stalled = [f"{kind}/{name}" for kind, name in refs[:MAX_STALLED]], set(refs)
    payload = payloads.Stalled(file=file, specs=specs, reason=reason, message=clip(message, MAX_TEXT_CHARS))
    was_stalled = [ref in world.statuses and world.statuses[ref].phase == "Stalled" for ref in refs]
    owners = _owners(world, lambda mission, owner: world.catalog.defining(Ref("Mission", mission)) in stalled)
    owners += (Owner(ref.name) for ref in sorted(stalled) if ref.kind == "Team")
    return Alert("spec.stalled", key, payload, owners, bool(refs) and all(was_stalled))


def _owners(world: World, is_concerned: Callable[[str, Owner], bool]) -> list[Owner]:
    """The whole repository, and the missions that are concerned."""
    catalog, owners = world.catalog, [Owner()]
    for name, mission in catalog.missions.items():
        owner = Owner(mission.team, catalog.labels_of(name))
        if is_concerned(name, owner) and owner not in owners:
            owners.append(owner)
    return owners
