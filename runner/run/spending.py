"""What runs spend together. Each run keeps a share for each day, and a shared budget adds them up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import orjson

from runner.core.ids import digest
from runner.core.memo import memoized
from runner.git.repository import Entry
from runner.git.tree import Tree
from runner.models.messages import Json
from runner.run import layout
from runner.run.amounts import ANY_TOKENS, fits, left, limit_of, stretched, total
from runner.run.events import Spend
from runner.run.matching import Owner, covers_run
from runner.run.state import RunState
from runner.spec.catalog import Catalog
from runner.spec.kinds import SharedBudget
from runner.spec.kinds.token import TOKEN
from runner.state import records
from runner.state.store import View


@dataclass(frozen=True)
class Share:
    run: str
    team: str | None
    labels: dict[str, str]
    spent: Spend
    held: Spend  # what its holder may spend without another push
    # Its requests to raise a shared budget, by the account's key. None while open, or if refused.
    raises: dict[str, Json | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Account:
    """One shared budget in one period, as one run sees it."""

    budget: SharedBudget
    period: str
    key: str  # changes with the budget, the period and the ceiling
    ceiling: Spend
    spent: Spend
    held: Spend  # by other runs
    is_asked_for: bool

    @property
    def unspent(self) -> Spend:
        return left(self.ceiling, self.spent)

    @property
    def free(self) -> Spend:
        return left(self.unspent, self.held)


def all_shared(catalog: Catalog) -> list[SharedBudget]:
    written = (budget for policy in catalog.policies.values() for budget in policy.budgets)
    return [*written, *(token.shared_budget(name) for name, token in catalog.tokens.items())]


def shared_budgets(catalog: Catalog, owner: Owner) -> list[SharedBudget]:
    return [budget for budget in all_shared(catalog) if covers_run(budget.match, owner)]


def is_unbounded(catalog: Catalog, owner: Owner) -> bool:
    """Whether its Token is invalid or deleted. Neither must lift the ceiling."""
    return TOKEN in owner.labels and owner.labels[TOKEN] not in catalog.tokens


def written_ceiling(budget: SharedBudget) -> Spend:
    return Spend(budget.tokens or ANY_TOKENS, budget.usd, budget.time)


def files_of(state: RunState) -> dict[str, bytes]:
    ledger, owner = state.ledger, state.started
    raises: dict[str, dict[str, Json | None]] = {}
    for request in state.steps.values():
        if key := request.asked.type == "budget" and request.asked.subject.get("shared"):
            granted = request.asked.subject["newCeiling"] if request.is_approved else None
            raises.setdefault(request.asked_at[:10], {})[key] = granted
    held = {ledger.day: total(left(ledger.allowance, ledger.spent))}
    return {
        layout.spending(day, state.id): orjson.dumps(
            Share(
                state.id,
                owner.team,
                owner.labels,
                ledger.days.get(day, Spend()),
                held.get(day, Spend()),
                raises.get(day, {}),
            ),
            option=orjson.OPT_APPEND_NEWLINE,
        )
        # A request that was withdrawn must leave its day's share, too.
        for day in {ledger.day, *ledger.days, *(each.asked_at[:10] for each in state.requests.values())}
    }


class Books:
    """Reads each folder once, so that a pass pays for a period only the first time."""

    def __init__(self) -> None:
        self._folders: dict[str, tuple[Entry, dict[str, Share]]] = {}  # each as it was last read

    def accounts(self, view: View, budgets: Sequence[SharedBudget], run: str, day: str) -> list[Account]:
        return [self._account(view, budget, run, day) for budget in budgets]

    def _account(self, view: View, budget: SharedBudget, run: str, day: str) -> Account:
        period = day if budget.per == "day" else day[:7]
        shares = [share for share in self._shares(view, period) if covers_run(budget.match, share)]
        raises = [each for share in shares for each in share.raises.items()]
        granted = {key: ceiling for key, ceiling in raises if ceiling}
        ceiling = written_ceiling(budget)
        while (key := digest([written(budget), period, ceiling])[-12:]) in granted:
            ceiling = limit_of(granted.pop(key))
        spent = total(*(share.spent for share in shares))
        held = total(*(share.held for share in shares if share.run != run))
        return Account(budget, period, key, ceiling, spent, held, key in dict(raises))

    def _shares(self, view: View, period: str) -> Iterable[Share]:
        top = layout.spending_folder(period)
        shares: dict[str, Share] = {}
        for folder in self._stored(view.tree, top, is_day=len(period) > 7):
            shares |= folder
        shares |= {
            path: _decoded(data) for path, data in view.written.items() if data and path.startswith(top)
        }
        return shares.values()

    def _stored(self, tree: Tree, top: str, is_day: bool) -> list[dict[str, Share]]:
        days = [top] if is_day else [f"{top}/{day}" for day in tree.entries(top)]
        folders = {f"{day}/{name}": entry for day in days for name, entry in tree.entries(day).items()}
        known = {
            path: kept for path in folders if (kept := self._folders.get(path)) and kept[0] == folders[path]
        }
        unread = {folder: tree.walk(folder) for folder in folders.keys() - known.keys()}
        contents = tree.read(path for paths in unread.values() for path in paths)
        for folder, paths in unread.items():
            known[folder] = folders[folder], {path: _decoded(contents[path]) for path in paths}
        self._folders |= known
        return [known[folder][1] for folder in folders]


@dataclass(frozen=True)
class Claim:
    """A run's claim to a larger allowance."""

    budgets: list[SharedBudget]
    run: str
    day: str
    had: Spend


@dataclass(frozen=True)
class HasRoom:
    """The condition of a push that makes a claim. A relay checks the same claim by its own books."""

    books: Books
    claim: Claim

    def __call__(self, view: View) -> bool:
        """Whether what the run holds fits beside all the others, as far as it is more than it had."""
        claim = self.claim
        held = _decoded(view.written[layout.spending(claim.day, claim.run)] or b"").held
        accounts = self.books.accounts(view, claim.budgets, claim.run, claim.day)
        return all(fits(held, stretched(account.free, claim.had)) for account in accounts)


def written(budget: SharedBudget) -> Json:
    """A raise belongs to this, and outlasts a change of the alerts."""
    return budget.model_dump(exclude_defaults=True, exclude={"alert_at"})


@memoized(limit=4096)
def _decoded(content: bytes) -> Share:
    share: Share = records.adapter(Share).validate_json(content)
    return share
