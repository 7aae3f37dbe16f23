"""Files on a branch, changed by transactions that share commits and pushes."""

import random
import threading
import time
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from runner.core import clock
from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.git.link import Link, Refs, Update
from runner.git.repository import Commit
from runner.git.tree import Tree
from runner.state import forgetting, keys, marks
from runner.state.archive import State
from runner.state.branch import BRANCH, GUARD, HIDDEN, PATTERNS, checked_tree, settled
from runner.state.spacing import Spacing
from runner.state.turns import Place, Streak

MAX_RACES = 50
MAX_REFUSALS = 3

BlobIds = Mapping[str, str | None]  # by path; None for no file


class Conflict(Exception):
    """A file that a transaction relied on has changed."""


class Unmet(Exception):
    """A transaction's condition does not hold."""


class Refused(RunnerError):
    """The remote can be reached, and will not take the push."""


@dataclass(frozen=True)
class View:
    """The state as it was last read, and what has been written over that since."""

    tree: Tree
    written: Mapping[str, bytes | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Transaction:
    """It counts as done once the expected files are as it writes them, so it is safe to submit again."""

    message: str
    expected: BlobIds  # of at least one of its files
    files: Mapping[str, bytes | None]
    # Files to add under hidden refs in the same push. None removes the ref.
    attachments: Mapping[str, Mapping[str, bytes] | None] = field(default_factory=dict)
    # Asked again after each race, of the state as it would be with this transaction.
    condition: Callable[[View], bool] | None = None

    def carrying(self, new: Mapping[str, bytes | None]) -> "Transaction":
        """With more files, which must not be there yet. One with no content stays away."""
        return replace(self, expected={**self.expected, **dict.fromkeys(new)}, files={**self.files, **new})

    def plus(self, *others: "Transaction") -> "Transaction":
        """All or none, under this one's message and condition."""
        parts = self, *others
        return replace(
            self,
            expected={path: oid for each in parts for path, oid in each.expected.items()},
            files={path: content for each in parts for path, content in each.files.items()},
            attachments={ref: added for each in parts for ref, added in each.attachments.items()},
        )

    def writing(self, more: Mapping[str, bytes | None]) -> "Transaction":
        """With more files, whatever is in their place."""
        return replace(self, files={**self.files, **more})


@dataclass(frozen=True)
class Basis:
    """What a writer had read when it made its transactions."""

    number: int  # of the commit
    purges: set[str]


@dataclass(frozen=True)
class Relayed:
    faults: Mapping[int, Exception | None]  # by the index of the transaction. The others may have landed.
    tips: Mapping[str, str]  # of the state's refs, afterwards


class Store:
    def __init__(self, link: Link, refs: Refs | None = None) -> None:
        self.link = link
        self._busy = threading.RLock()
        self._batcher = Batcher(self._commit_all, self._keep_to_rate)
        self._streak = Streak()
        self.spacing = Spacing()
        # Has another process commit them. None if it was not asked.
        self.relay: Callable[[list[Transaction], Basis], Relayed | None] | None = None
        # Gives more files for a push that changes those paths. It is asked again after each race.
        self.front_page: Callable[[View, Collection[str]], Mapping[str, bytes]] = lambda view, paths: {}
        self.rider: dict[str, bytes | None] = {}  # goes with the first transaction that lands, as `carrying`
        self._purges = forgetting.names(self.refresh(refs)[1])

    def refresh(self, listed: Refs | None = None) -> tuple[Refs, State]:
        """The remote's refs as of now, and the state that goes with them."""
        with self._busy:
            refs = settled(self.link, listed or self.link.refs(*PATTERNS))
            self.last_read = refs, checked_tree(self.link, refs.tips[BRANCH])
            # What we have pushed on top of that, so that checking our own writes reads no tree.
            self.view, self._tips = View(self.last_read[1]), dict(refs.tips)
            return self.last_read

    @property
    def tip(self) -> str:
        return self._tips[BRANCH]

    @property
    def basis(self) -> Basis:
        return Basis(marks.mark_of(self.link.repository, self.tip).number, self._purges)

    @property
    def own_tips(self) -> dict[str, str]:
        """Of the branch and the hidden refs."""
        return {ref: tip for ref, tip in self._tips.items() if _is_own(ref)}

    def require_key(self) -> None:
        """Raises if this runner lacks what it takes to write."""
        keys.require(self.link, self.tip)

    def require_unpurged(self) -> None:
        """As of the last read. Whatever this process made of an earlier state may hold the secret."""
        if forgetting.names(self.view.tree) - self._purges:
            raise RunnerError(
                "A secret was purged after this runner read the state, so it writes nothing more.",
                "Run the command again.",
            )

    def holds(self, expected: BlobIds) -> bool:
        """As of the last read or push."""
        return self._holds(expected, self.view.written)

    def attachment(self, ref: str) -> Tree | None:
        commit = self._tips.get(ref)
        if commit is None:
            return None
        self.link.fetch({"attachment": commit})
        return Tree(self.link, commit)

    async def commit(self, transaction: Transaction) -> None:
        """Returns once the remote has it. After a RunnerError, it may have it too."""
        if fault := await self._batcher.submit(
            transaction.carrying(self.rider) if self.rider else transaction
        ):
            raise fault
        self.rider.clear()  # in place, for the site and its other stores

    async def _keep_to_rate(self) -> None:
        if self.spacing.interval and self.spacing.patience:
            await self.spacing.wait(self.link.repository.read(self.tip))

    def _commit_all(self, transactions: list[Transaction]) -> list[Exception | None]:
        faults = self._relayed(transactions)
        if left := [index for index in range(len(transactions)) if index not in faults]:
            faults |= zip(left, self._commit_directly([transactions[index] for index in left]), strict=True)
        return [faults[index] for index in range(len(transactions))]

    def _relayed(self, transactions: list[Transaction]) -> dict[int, Exception | None]:
        if not self.relay:
            return {}
        with self._busy:
            self.require_key()
            self.require_unpurged()
        if not (relayed := self.relay(transactions, self.basis)):
            return {}
        if len(relayed.faults) < len(transactions):
            self.refresh()  # by an older state, one that has landed could be found to fail
            return dict(relayed.faults)
        with self._busy:
            # Its callers go by what others wrote before this commit, such as a note that forbids an effect.
            listed = self.last_read[0]
            others = {ref: tip for ref, tip in listed.tips.items() if not _is_own(ref)}
            self.refresh(replace(listed, tips={**others, **relayed.tips}))
        return dict(relayed.faults)

    def _commit_directly(self, transactions: list[Transaction]) -> list[Exception | None]:
        with self._busy:
            try:
                return self._commit_together(transactions, MAX_REFUSALS)
            except Refused as refusal:
                return self._commit_apart(transactions, refusal) if transactions[1:] else [refusal]

    def _commit_apart(self, transactions: list[Transaction], refusal: Refused) -> list[Exception | None]:
        """The remote may object to the content of just one, as a scan for secrets or a size limit does."""
        faults: list[Exception | None] = [refusal] * len(transactions)
        sizes = [sum(map(len, filter(None, each.files.values()))) for each in transactions]
        in_a_row = 0
        for index in sorted(range(len(transactions)), key=sizes.__getitem__):
            try:
                [faults[index]], in_a_row = self._commit_together([transactions[index]], 1), 0
            except Refused as error:
                faults[index], in_a_row = error, in_a_row + 1
            if in_a_row == MAX_REFUSALS:
                break
        return faults

    def _commit_together(self, transactions: list[Transaction], refusals_left: int) -> list[Exception | None]:
        if self._streak.keeps_others_waiting(self.link):
            self.refresh()
        place = Place(self.link)
        try:
            return self._race(transactions, place, refusals_left)
        finally:
            place.leave(self._tips)

    def _race(
        self, transactions: list[Transaction], place: Place, refusals_left: int
    ) -> list[Exception | None]:
        reason = None
        while place.races_lost < MAX_RACES:
            faults, chosen, written = self._judge(transactions)
            if not chosen:
                return faults
            if not refusals_left:
                break
            if seconds := place.seconds_to_wait(self._tips):
                time.sleep(seconds)
                self.refresh()
                continue
            before, paths = self.tip, {path for transaction in chosen for path in transaction.files}
            written |= (front := self.front_page(View(self.view.tree, written), paths))
            if not (reason := self._push(chosen, front, place.spent)):
                self.view = View(self.view.tree, written)
                self._streak.pushes += 1
                return faults
            time.sleep(random.uniform(0, min(0.02 * 2**place.races_lost, 1)))
            self.refresh()
            refusals_left -= self.tip == before
            place.races_lost += self.tip != before
        raise Refused(
            f"{self.link.remote.url} did not take the state ({transactions[0].message}): {reason}",
            "Check that you may push to runner/state and refs/runner/*. If it objects to what one run "
            "wrote, cancel that mission.",
        )

    def _judge(
        self, transactions: list[Transaction]
    ) -> tuple[list[Exception | None], list[Transaction], dict[str, bytes | None]]:
        """The fault of each, those to push, and what is written with them."""
        faults: list[Exception | None] = []
        chosen, written = [], dict(self.view.written)
        self.view.tree.prepare(path for each in transactions for path in each.files)
        for transaction in transactions:
            # A push can land and still report failure.
            own = {path: self._oid(transaction.files[path]) for path in transaction.expected}
            has_landed = self._holds(own, self.view.written)
            faults.append(None if has_landed else self._obstacle(transaction, written))
            if not (has_landed or faults[-1]):
                chosen.append(transaction)
                written |= transaction.files
        return faults, chosen, written

    def _obstacle(self, transaction: Transaction, written: dict[str, bytes | None]) -> Exception | None:
        if not self._holds(transaction.expected, written):
            return Conflict()
        after = View(self.view.tree, ChainMap(dict(transaction.files), written))
        return Unmet() if transaction.condition and not transaction.condition(after) else None

    def _holds(self, expected: BlobIds, written: Mapping[str, bytes | None]) -> bool:
        return all(
            oid == (self._oid(written[path]) if path in written else self.view.tree.oid(path))
            for path, oid in expected.items()
        )

    def _oid(self, content: bytes | None) -> str | None:
        return None if content is None else self.link.repository.blob_id(content)

    def _push(
        self, transactions: list[Transaction], front: Mapping[str, bytes], tickets: list[str]
    ) -> str | None:
        """One commit and one push for them all. Gives the reason if it failed."""
        files = {path: data for transaction in transactions for path, data in transaction.files.items()}
        files = {**self.last_read[1].recalling(files, self.view.written), **files, **front}
        attachments: dict[str, dict[str, bytes] | None] = dict.fromkeys(tickets)
        for ref, added in (item for each in transactions for item in each.attachments.items()):
            attachments[ref] = None if added is None else {**(attachments.get(ref) or {}), **added}
        self.require_key()
        self.require_unpurged()
        now = clock.now()
        number = marks.next_number([marks.mark_of(self.link.repository, self.tip), *marks.seen(self.link)])
        message = _message(transactions)
        if self.spacing.interval:
            message = self.spacing.noted(message, self.link.repository.read(self.tip))
        commits = {BRANCH: Commit(self.tip, files, marks.numbered(message, number), now)}
        for ref, added in attachments.items():
            if added is not None:
                parent = self.attachment(ref)
                commits[ref] = Commit(parent.commit if parent else None, added, ref, now)
        tips = dict(zip(commits, self.link.repository.commit(list(commits.values())), strict=True))
        tips[GUARD] = tips[BRANCH] = keys.signed(self.link, tips[BRANCH])
        moved = [ref for ref in (BRANCH, GUARD, *attachments) if ref in tips or ref in self._tips]
        updates = {ref: Update(self._tips.get(ref), tips.get(ref)) for ref in moved}
        if failed := self.link.push(updates, atomic=True):
            return next(iter(failed.values()))
        self._tips = {ref: tip for ref, tip in self._tips.items() if ref not in updates} | tips
        marks.note(self.link, marks.Mark(self.tip, number))
        return None


def _is_own(ref: str) -> bool:
    return ref == BRANCH or ref.startswith(HIDDEN)


def _message(transactions: list[Transaction]) -> str:
    lines = [transaction.message for transaction in transactions]
    return lines[0] if len(lines) == 1 else "\n".join([f"{lines[0]}, and {len(lines) - 1} more", "", *lines])
