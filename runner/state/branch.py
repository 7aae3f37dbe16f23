"""The state branch itself: making it, and making sure that it can be trusted."""

import time

from runner.core import clock
from runner.core.errors import RunnerError
from runner.git.link import Link, Refs, Update
from runner.git.repository import Commit
from runner.git.tree import Tree

BRANCH = "refs/heads/runner/state"
# Moves with the branch but is not shown on a forge, so a rewind or a deletion leaves it behind.
GUARD = "refs/runner/guard"
PATTERNS = ("HEAD", "refs/heads/*", "refs/runner/*")
FORMAT = b"1\n"

_README = b"""\
# Runner state

`runner` alone writes this branch. Do not merge, edit or delete it.

- `status/` has the condition of each spec, and the latest run of each mission.
- `active/` lists the unfinished runs.
- `runs/` has each run's `report.md`, receipts and journal.
"""


def create(link: Link) -> bool:
    """Makes the branch, and says whether it had to."""
    refs = link.refs(*PATTERNS)
    if BRANCH in refs.tips or GUARD in refs.tips:
        settled(link, refs)
        return False
    first = Commit(None, {"FORMAT": FORMAT, "README.md": _README}, "Start the state", clock.now())
    [tip] = link.repository.commit([first])
    if failed := link.push(dict.fromkeys((BRANCH, GUARD), Update(None, tip)), atomic=True):
        raise RunnerError(
            f"Could not create runner/state on {link.remote.url}: {next(iter(failed.values()))}",
            "Check that you may push there.",
        )
    return True


def settled(link: Link, refs: Refs) -> Refs:
    """A listing in which the branch exists and its guard agrees."""
    for pause in (0.05, 0.2, 0.5):
        if refs.tips.get(GUARD) in (None, refs.tips.get(BRANCH)):
            break
        # A reader can catch a push between its two refs.
        time.sleep(pause)
        refs = link.refs(*PATTERNS)
    tip, guard = refs.tips.get(BRANCH), refs.tips.get(GUARD)
    if guard not in (None, tip):
        url = link.remote.url
        raise RunnerError(
            f"runner/state on {url} was {'moved' if tip else 'deleted'} by something other than the runner.",
            f"Restore it: git fetch {url} {GUARD} && git push --force {url} FETCH_HEAD:{BRANCH}",
        )
    if tip is None:
        raise RunnerError(
            f"{link.remote.url} has no runner/state branch.",
            "Run `runner init`. In a fork or a copy, bring the branch along, or all missions run again.",
        )
    return refs


def checked_tree(link: Link, tip: str) -> Tree:
    link.fetch({"state": tip})
    tree = Tree(link, tip)
    if tree.oid("FORMAT") != link.repository.blob_id(FORMAT):
        found = tree.read(["FORMAT"]).get("FORMAT")
        if found is None:
            raise RunnerError(
                "runner/state has no FORMAT file, so the runner did not make it.", "Rename that branch."
            )
        raise RunnerError(
            f"The state has format {found.decode(errors='replace').strip()}; this runner knows only 1.",
            "Upgrade the runner.",
        )
    return tree
