"""A write to the specs: a commit on their branch, or where that is not allowed, a pull request.

The commit is made in the cache and checked there as a whole, so what is pushed is what was checked.
"""

import asyncio
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from runner.api import validating
from runner.api.service.acting import Act
from runner.api.service.refusals import Refusal
from runner.api.service.snapshot import Snapshot
from runner.api.sharing import package
from runner.api.sharing.package import File
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.text import one_line
from runner.git.link import Update
from runner.git.repository import EXECUTABLE, FILE, FOLDER, Author, Commit, mode_of
from runner.git.tree import Tree
from runner.history import gates
from runner.mission.blueprint import Blueprint
from runner.reconcile.files import Committed
from runner.run import deeds
from runner.run.deeds import Deed
from runner.shapes.specs import Change, Proposed
from runner.spec import layout
from runner.spec.catalog import Ref
from runner.spec.kinds import Token
from runner.spec.problems import Problem, quoted
from runner.workspace.changes import parents
from runner.workspace.ignore import is_unstorable

Files = Mapping[str, File | None]  # by the path from the top; None removes one
Edit = Callable[[Snapshot], Files]  # it may block, and is asked again after each race
MAX_RACES, PROBLEMS_SHOWN = 5, 10


@dataclass(frozen=True)
class Trial:
    commit: str
    files: list[str]  # that differ
    problems: list[Problem]  # that are new
    bears_on_approvals: bool = False


async def propose(act: Act, title: str, edit: Edit, given: Change) -> Proposed:
    """`spec_edits` makes the usual edits. One that is refused does not use up its key."""
    act.caller.require("admin")
    mirror, principal = act.service.mirror, act.caller.principal
    act.service.key(snapshot := await mirror.afresh())
    title = given.message or title
    message = f"{title}\n\nProposed-by: {principal}\nRunner-Deed: {act.id}\n"

    def checked(snapshot: Snapshot) -> Trial:
        return _require_valid(tried(snapshot, edit(snapshot), principal, message))

    is_repeat = act.key and await asyncio.to_thread(snapshot.world.state.entry, deeds.path_of(act.id))
    first = None if is_repeat else await asyncio.to_thread(checked, snapshot)

    async def land(deed: Deed) -> dict[str, Any]:
        now, trial = snapshot, first
        for _ in range(MAX_RACES):
            trial, parent = trial or await asyncio.to_thread(checked, now), now.world.specs.commit
            facts = {"deed": deed.id, "commit": trial.commit, "files": trial.files}
            if not trial.files:
                return facts | {"outcome": "unchanged", "branch": now.world.branch_name}
            if not (why := await asyncio.to_thread(_why_by_review, now, trial, given)):
                is_taken = await asyncio.to_thread(_push, now, now.world.branch, parent, trial.commit)
                mirror.note_write()
                now = await mirror.afresh()
                if is_taken or now.world.specs.commit == trial.commit:
                    act.service.on_write()
                    return facts | {"outcome": "committed", "branch": now.world.branch_name}
                if now.world.specs.commit != parent:
                    trial = None
                    continue
                why = "The remote refused the commit, as it does for a protected branch."
            return facts | await asyncio.to_thread(_offer, act, now, trial, title, why)
        raise Refusal("unavailable", "Others keep changing the specs.", "Try again, with a new key.")

    return Proposed(**await act.outside(land))


def tried(snapshot: Snapshot, files: Files, principal: str, message: str = "") -> Trial:
    """It blocks, and moves no ref."""
    specs, origin, root = snapshot.world.specs, snapshot.observer.site.origin, snapshot.world.blueprint.root
    entries: dict[str, str | None] = {}
    for path, file in files.items():
        _require_writable(specs, root, path, files)
        is_executable = (file and file.is_executable) or mode_of(specs.entry(path) or "") == EXECUTABLE
        mode = EXECUTABLE if is_executable else FILE
        entry = f"{mode} {origin.repository.write_blob(file.content)}" if file else None
        entries |= {path: entry} if entry != specs.entry(path) else {}
    if not entries:
        return Trial(specs.commit, [], [])
    author = Author(f"{re.sub('[<>]', '', one_line(principal))} <gateway@localhost>")
    [commit] = origin.repository.commit([Commit(specs.commit, entries, message, clock.now(), author)])
    after = validating.checked(Committed(Tree(origin, commit)), set(entries), snapshot.catalog)
    if after.root != root:
        raise Refusal("conflict", f"That would empty {root}, and so put other folders in force.")
    problems = after.catalog.problems
    if problems:
        # By their words, since an edit moves the lines below it.
        old = {(each.file, each.cause) for each in validating.checked(Committed(specs)).catalog.problems}
        problems = [each for each in problems if (each.file, each.cause) not in old]
    return Trial(commit, sorted(entries), problems, _bears_on_approvals(snapshot, after, entries))


def _require_writable(specs: Tree, root: str, path: str, files: Files) -> None:
    above = list(parents(path))
    if (
        not path.startswith(root)
        or path != posixpath.normpath(path)
        or any(map(is_unstorable, path.split("/")))
    ):
        why: str | None = "it is outside the spec folders"
    elif any(files.get(each) or mode_of(specs.entry(each) or FOLDER) != FOLDER for each in above):
        why = "a link or a file stands in the place of its folder"
    elif mode_of(specs.entry(path) or FILE) not in (FILE, EXECUTABLE):
        why = "it is a link or a folder"
    else:
        why = package.why_barred(path.removeprefix(root), files[path] or File(b""))
    if why:
        raise Refusal("forbidden", f"{quoted(path)} cannot be written, since {why}.", "Change it in git.")


def _require_valid(trial: Trial) -> Trial:
    if trial.problems:
        cause = "\n".join(map(str, trial.problems[:PROBLEMS_SHOWN]))
        raise Refusal("invalid_request", cause, "Nothing was written.")
    return trial


def _bears_on_approvals(snapshot: Snapshot, after: Blueprint, paths: Mapping[str, object]) -> bool:
    """Nearly any change could get round named approvers: a Token in one's name, a label, a Tool's twin."""
    before, revisions = snapshot.catalog, {run.revision for run in snapshot.world.active.values()}
    pinned = (snapshot.observer.revision(each).blueprint.catalog for each in revisions)
    if not any(policy.approvals for each in chain([before], pinned) for policy in each.policies.values()):
        return False
    gated = {gate.query for purpose in gates.PURPOSES for gate in gates.declared(before, purpose)}
    old, new = before.documents, after.catalog.documents

    def is_harmless(ref: Ref) -> bool:
        if ref in old and ref in new and old[ref].digest == new[ref].digest:
            return True
        if ref.kind == "Token":
            token = new[ref].spec if ref in new else None
            return not (isinstance(token, Token) and {"approve", "admin"} & set(token.scopes))
        return ref.kind == "Query" and ref.name not in gated

    refs = [ref for each in (old, new) for ref in each if each[ref].file in paths]
    defining = {each[ref].file for each in (old, new) for ref in each}
    is_plain = all(path in defining and layout.is_spec_file(path) for path in paths)
    return not (is_plain and all(map(is_harmless, refs)))


def _why_by_review(snapshot: Snapshot, trial: Trial, given: Change) -> str | None:
    checkout = snapshot.observer.site.checkout
    if given.review:
        return "A review was asked for."
    if trial.bears_on_approvals or snapshot.catalog.halted:
        return "A Policy names approvers or cannot be read, so a person merges what could get round them."
    if not checkout.has_remote and checkout.branch == snapshot.world.branch:
        return "There is no remote, and the spec branch is checked out."
    return None


def _push(snapshot: Snapshot, ref: str, old: str | None, commit: str) -> bool:
    return not snapshot.observer.site.origin.push({ref: Update(old, commit)}, atomic=False)


def _offer(act: Act, snapshot: Snapshot, trial: Trial, title: str, why: str) -> dict[str, Any]:
    world, branch = snapshot.world, f"runner/propose/{act.id[:12]}"
    if not _push(snapshot, f"refs/heads/{branch}", None, trial.commit):
        raise Refusal("unavailable", f"The remote refused {branch}.", "Let the server push such branches.")
    offer = {"outcome": "branch", "branch": branch, "why": why}
    try:
        if forge := snapshot.observer.forge(world):
            body = f"`{act.caller.principal}` proposes this through the gateway. {why}"
            pull = forge.open(branch, world.branch_name, title, body)
            return offer | {"outcome": "pull_request", "pull_request": pull.url}
    except RunnerError as error:
        act.service.log(f"No pull request was opened for {branch}: {error.cause}")
        return offer | {"why": f"{why} No pull request could be opened; the server's log says why."}
    return offer
