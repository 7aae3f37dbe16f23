"""Files on a branch, changed by transactions that share commits and pushes."""

import random
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from runner.core import clock
from runner.core.batch import Batcher
from runner.core.errors import RunnerError
from runner.git.link import Link, Refs, Update
from runner.git.repository import Commit
from runner.git.tree import Tree
from runner.state.branch import BRANCH, GUARD, PATTERNS, checked_tree, tip_of

MAX_RACES = 50
MAX_REFUSALS = 3


class Conflict(Exception):
    """A file that a transaction relied on has changed."""


@dataclass(frozen=True)
class Transaction:
    message: str
    expected: Mapping[str, str | None]  # blob ids; None for a file that must not exist
    files: Mapping[str, bytes | None]
    # Files to add under hidden refs in the same push. None removes the ref.
    attachments: Mapping[str, Mapping[str, bytes] | None] = field(default_factory=dict)


class Store:
    def __init__(self, link: Link, refs: Refs | None = None) -> None:
        self.link = link
        self._busy = threading.RLock()
        self._batcher = Batcher(self._commit_all)
        self._adopt(refs or link.refs(*PATTERNS))

    def refresh(self) -> tuple[Refs, Tree]:
        """The remote's refs as of now, and the state that goes with them."""
        with self._busy:
            refs = self.link.refs(*PATTERNS)
            self._adopt(refs)
            return refs, self.tree

    def attachment(self, ref: str) -> Tree | None:
        commit = self._tips.get(ref)
        if commit is None:
            return None
        self.link.fetch({"attachment": commit})
        return Tree(self.link, commit)

    async def commit(self, transaction: Transaction) -> None:
        """Returns once the remote has it."""
        if not await self._batcher.submit(transaction):
            raise Conflict

    def _adopt(self, refs: Refs) -> None:
        tip, self._tips = tip_of(self.link, refs)
        self.tree = checked_tree(self.link, tip)
        # What we pushed since `_read_tree`, so that checking our own writes reads no tree.
        self._read_tree = self.tree
        self._written: dict[str, str | None] = {}

    def _commit_all(self, transactions: list[Transaction]) -> list[bool]:
        with self._busy:
            landed = [False] * len(transactions)
            writes = [self._blob_ids(transaction) for transaction in transactions]
            refusals = 0
            for race in range(MAX_RACES):
                written = dict(self._written)
                chosen = []
                for index, transaction in enumerate(transactions):
                    if not landed[index] and self._holds(transaction.expected, written):
                        chosen.append(index)
                        written |= writes[index]
                before = self.tree.commit
                refusal = self._push([transactions[index] for index in chosen]) if chosen else None
                if refusal is None:
                    self._written = written
                    return [done or index in chosen for index, done in enumerate(landed)]
                time.sleep(random.uniform(0, min(0.02 * 2**race, 1)))
                self.refresh()
                # A push can land and still report failure.
                for index in chosen:
                    landed[index] = self._holds(writes[index], {})
                refusals += self.tree.commit == before
                if refusals == MAX_REFUSALS:
                    break
            raise RunnerError(
                f"{self.link.remote.url} did not take the state: {refusal}",
                "Check that you may push to runner/state and refs/runner/*; `runner doctor` tests it.",
            )

    def _blob_ids(self, transaction: Transaction) -> dict[str, str | None]:
        blob_id = self.link.repository.blob_id
        return {path: None if data is None else blob_id(data) for path, data in transaction.files.items()}

    def _holds(self, expected: Mapping[str, str | None], written: Mapping[str, str | None]) -> bool:
        return all(
            oid == (written[path] if path in written else self._read_tree.oid(path))
            for path, oid in expected.items()
        )

    def _push(self, transactions: list[Transaction]) -> str | None:
        """One commit and one push for them all. Gives the reason if it failed."""
        files = {path: data for transaction in transactions for path, data in transaction.files.items()}
        attachments = {ref: data for each in transactions for ref, data in each.attachments.items()}
        message, now = _message(transactions), clock.now()
        commits = {BRANCH: Commit(self.tree.commit, files, message, now)}
        for ref, added in attachments.items():
            if added is not None:
                parent = self.attachment(ref)
                commits[ref] = Commit(parent.commit if parent else None, added, ref, now)
        tips = dict(zip(commits, self.link.repository.commit(list(commits.values())), strict=True))
        tips[GUARD] = tips[BRANCH]
        moved = [ref for ref in (BRANCH, GUARD, *attachments) if ref in tips or ref in self._tips]
        updates = {ref: Update(self._tips.get(ref), tips.get(ref)) for ref in moved}
        if failed := self.link.push(updates, atomic=True):
            return next(iter(failed.values()))
        self._tips = {ref: tip for ref, tip in self._tips.items() if ref not in updates} | tips
        self.tree = Tree(self.link, tips[BRANCH])
        return None


def _message(transactions: list[Transaction]) -> str:
    lines = [transaction.message for transaction in transactions]
    return lines[0] if len(lines) == 1 else "\n".join([f"{lines[0]}, and {len(lines) - 1} more", "", *lines])
