"""The state branch itself: making it, and making sure that it can be trusted."""

import time

from runner.core import clock
from runner.core.errors import RunnerError
from runner.git.link import Link, Refs, Update
from runner.git.repository import Commit
from runner.state import forgetting, keys, lineage, marks
from runner.state.archive import State
from runner.state.marks import Mark

BRANCH = "refs/heads/runner/state"
HIDDEN = "refs/runner/"
# Moves with the branch but is not shown on a forge, so a rewind or a deletion leaves it behind.
GUARD = "refs/runner/guard"
PATTERNS = ("HEAD", "refs/heads/*", "refs/runner/*")
FORMAT = b"1\n"
# From the first archiving or purge on. An older runner would start archived runs again, so it must stop.
FORMAT_2 = b"2\n"
NOTHING = "nothing"  # stands for the tip of a branch that is gone

_README = b"""\
# Runner state

Nothing has run yet. This page will show what is running, what waits for a person, and the latest results.

`runner` alone writes this branch: do not merge, edit or delete it.
"""
FIRST_FILES = {"FORMAT": FORMAT, "README.md": _README}


class Untrusted(RunnerError):
    """The branch is not as runners left it."""


def create(link: Link) -> bool:
    """Makes the branch, and says whether it had to."""
    refs = link.refs(*PATTERNS)
    if BRANCH in refs.tips or GUARD in refs.tips or marks.seen(link):
        settled(link, refs)
        return False
    first = Commit(None, FIRST_FILES, marks.numbered("Start the state", 1), clock.now())
    tip = keys.signed(link, link.repository.commit([first])[0])
    if failed := link.push(dict.fromkeys((BRANCH, GUARD), Update(None, tip)), atomic=True):
        raise RunnerError(
            f"Could not create runner/state on {link.remote.url}: {next(iter(failed.values()))}",
            "Check that you may push there.",
        )
    marks.note(link, Mark(tip, 1))
    return True


def settled(link: Link, refs: Refs) -> Refs:
    """A listing in which the branch exists, agrees with its guard, is signed, and has not gone back."""
    seen = marks.seen(link)
    refs = steady(link, refs, seen)
    tip = refs.tips[BRANCH]
    mark = _mark(link, tip, seen)
    if not keys.trusted(link, [tip]):
        raise Untrusted(
            f"The tip of runner/state on {link.remote.url} is not signed by a key that Settings lists.",
            "If signing is new, or a key was taken off the list, check the state with `runner verify` and "
            f"run `runner restore --accept {tip[:12]}`. Otherwise `runner restore` goes back to the last "
            "signed commit.",
        )
    checked_tree(link, tip)
    if later := _later(mark, seen):
        lineage.fetch(link, {"state": tip})
        with lineage.opened(link) as held:
            if lost := held.lost(held.line(tip), later):
                raise rewound(link, tip, lost[0])
    believed = Mark(tip, max(each.number for each in [mark, *seen]))
    if believed != marks.noted(link):
        marks.note(link, believed)
    return refs


def steady(link: Link, refs: Refs, seen: list[Mark]) -> Refs:
    """A listing in which the branch exists and its guard agrees."""
    # A reader can catch a push between its two refs, or hold a listing older than what it has seen since.
    for pause in (0, 0.05, 0.2, 0.5):
        if not _may_be_stale(link, refs, seen):
            break
        time.sleep(pause)
        refs = link.refs(*PATTERNS)
    tip, guard, url = refs.tips.get(BRANCH), refs.tips.get(GUARD), link.remote.url
    if guard not in (None, tip) or (seen and not tip):
        raise Untrusted(
            f"runner/state on {url} was {'moved' if tip else 'deleted'} by something other than the runner.",
            f"Run `runner restore` to put it back. {how_to_accept(tip)}",
        )
    if tip is None:
        raise RunnerError(
            f"{url} has no runner/state branch.",
            "Run `runner init`. In a fork or a copy, bring the branch along, or all missions run again.",
        )
    return refs


def rewound(link: Link, tip: str, lost: Mark) -> Untrusted:
    return Untrusted(
        f"runner/state on {link.remote.url} was rewound: it lacks {lost.commit[:12]}, which this machine "
        "has seen on it. To go on could repeat work and effects.",
        f"Run `runner restore` here to put it back. {how_to_accept(tip)}",
    )


def how_to_accept(tip: str | None) -> str:
    if tip is None:
        return f"To start anew, so that all missions run again: `runner restore --accept {NOTHING}`."
    return f"To take it as it stands: `runner restore --accept {tip[:12]}`."


def _may_be_stale(link: Link, refs: Refs, seen: list[Mark]) -> bool:
    tip = refs.tips.get(BRANCH)
    if refs.tips.get(GUARD) not in (None, tip):
        return True
    if tip is None:
        return bool(seen)
    mark = _mark(link, tip, seen)
    return bool(mark.number and _later(mark, seen))


def _mark(link: Link, tip: str, seen: list[Mark]) -> Mark:
    link.fetch_top("state", tip)
    alike = [marks.mark_of(link.repository, tip), *(each for each in seen if each.commit == tip)]
    return max(alike, key=lambda mark: mark.number)


def _later(tip: Mark, seen: list[Mark]) -> list[Mark]:
    """Those that the tip may lack. Only history can tell, since a commit made by hand has no number."""
    own = [mark for mark in seen if mark.commit == tip.commit]
    return [
        mark for mark in seen if mark.commit != tip.commit and mark.number >= max(1, tip.number + bool(own))
    ]


def checked_tree(link: Link, tip: str) -> State:
    link.fetch_top("state", tip)
    tree = State(link, tip)
    if tree.oid("FORMAT") not in [link.repository.blob_id(each) for each in (FORMAT, FORMAT_2)]:
        found = tree.read(["FORMAT"]).get("FORMAT")
        if found is None:
            raise RunnerError(
                "runner/state has no FORMAT file, so the runner did not make it.", "Rename that branch."
            )
        raise RunnerError(
            f"The state has format {found.decode(errors='replace').strip()}; this runner knows 1 and 2.",
            "Upgrade the runner.",
        )
    forgetting.notice(link, tree)
    return tree
