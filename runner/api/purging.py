"""Taking a leaked secret out of the state. One atomic push replaces every ref that reaches it."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from runner.api.controlling import MAX_RACES, require_text
from runner.channels import outbox
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.core.ids import nonce
from runner.core.secrets import SHORTEST_SECRET
from runner.core.text import one_line
from runner.git.link import Link, Update
from runner.git.repository import Commit
from runner.history.audit.report import some
from runner.history.purge import leftovers, sealing
from runner.history.purge.contents import Contents, versions
from runner.history.purge.record import Record
from runner.history.purge.rewriting import Rewriter
from runner.history.purge.secret import Eraser, Secret
from runner.reconcile.observer import Observer
from runner.reconcile.offering import PREFIX
from runner.reconcile.plan import is_held
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run.summary import read_summaries
from runner.spec.layout import approval_path
from runner.state import archive, forgetting, keys, lineage, marks, records
from runner.state.archive import State
from runner.state.branch import BRANCH, FORMAT_2, GUARD
from runner.state.restoring import REPLACED
from runner.state.store import View

MAX_REASON_CHARS = 1000


@dataclass(frozen=True)
class Purge:
    record: Record
    refs: list[str]  # of the state, that were replaced; none if it lacks the value
    requests: list[str]  # the branches of requests that were rewritten
    names: list[str]  # of runs, that keep a part of the value
    beyond: list[str]  # branches that hold it too, and are not the runner's to rewrite
    cache: Path


def purge(site: Site, value: str, reason: str, *, dry_run: bool, notice: Callable[[str], None]) -> Purge:
    if len(value.strip()) < SHORTEST_SECRET:
        cause = (
            f"Nothing was purged: a value of under {SHORTEST_SECRET} characters also stands in other text."
        )
        raise UsageError(cause, "Give all of the secret.")
    require_text("The reason", reason)
    if not reason.strip() or len(reason) > MAX_REASON_CHARS:
        raise UsageError(f"A reason needs some text, and at most {MAX_REASON_CHARS:,} characters.")
    site.redactor.add([value])
    eraser, observer, now = Eraser(Secret(value)), Observer(site), clock.later(0)
    who, why = (eraser.text(site.redactor.text(each)) for each in (site.checkout.user, reason.strip()))
    record = Record(id=f"{now[:10]}-{nonce()[:8]}", at=now, principal=who, reason=why)
    world = observer.observe()
    if not dry_run:
        observer.store.require_key()
    with closing((whole := lineage.link_of(observer.store.link)).repository):
        contents = Contents(whole.repository, eraser)
        for _ in range(MAX_RACES):
            _require_idle(site, world)
            notice("Searching all of the state's history.")
            whole.keyring = None if dry_run else observer.store.link.keyring
            record, updates = _prepared(observer, whole, contents, record)
            if dry_run or not updates or _landed(observer, whole, updates):
                break
            world = observer.observe()
        else:
            raise RunnerError(
                "Nothing was purged: other runners keep changing the state.", "Stop them first."
            )
    tips = site.origin.refs(f"{PREFIX}*").tips  # only now, since a pass may have offered one meanwhile
    offers = _offers(site.source, world, tips, eraser)
    tips |= {ref: update.new for ref, update in offers.items() if update.new}
    beyond = leftovers.branches(site.source, eraser.secret, _outside(world, record))
    beyond += leftovers.branches(site.source, eraser.secret, tips, f"^{world.specs.commit}")
    failed = site.source.push(offers, atomic=False) if offers and not dry_run else {}
    if not dry_run:
        # Also where the state lacks it: a run that died here may have left it.
        forgetting.forget(site.origin.repository, observer.store.refresh()[1])
    requests, names = sorted(offers.keys() - failed.keys()), leftovers.names(record.events, value)
    return Purge(
        record, sorted(updates), requests, names, list(dict.fromkeys([*beyond, *failed])), site.cache
    )


def _prepared(
    observer: Observer, whole: Link, contents: Contents, record: Record
) -> tuple[Record, dict[str, Update]]:
    listed = observer.store.last_read[0].tips
    tips = {ref: tip for ref, tip in listed.items() if ref == BRANCH or ref.startswith("refs/runner/")}
    whole.fetch({ref.removeprefix("refs/"): tip for ref, tip in tips.items()}, tags=False)
    lines = {ref: tip for ref, tip in tips.items() if ref in (BRANCH, GUARD) or ref.startswith(REPLACED)}
    attached = {ref: versions(whole.repository, [tips[ref]]) for ref in tips.keys() - lines.keys()}
    contents.search(versions(whole.repository, lines.values()), set().union(*attached.values()))
    rewriter = Rewriter(whole, contents)
    new = {ref: rewriter.line(tip) for ref, tip in lines.items()}
    for ref in (ref for ref, own in attached.items() if not own.isdisjoint(contents.replaced)):
        new[ref] = rewriter.attachment(ref, tips[ref])
    if new.items() <= tips.items():
        return record, {}
    paths = sorted({contents.eraser.text(path) for path, _ in contents.replaced})
    before, after = State(whole, tips[BRANCH]), State(whole, new[BRANCH])
    runs = read_summaries(before, {each.rpartition("/")[2] for p in paths if (each := archive.folder_of(p))})
    sealed = [
        sealing.seal(whole.repository, before, after, summary, record) for _, summary in sorted(runs.items())
    ]
    record = replace(
        record, events={each.summary.run: each.seqs for each in sealed if each.seqs}, files=paths
    )
    files = {path: content for each in sealed for path, content in each.files.items()}
    files |= {record.path: records.encode(record), "FORMAT": FORMAT_2}
    number = marks.next_number(
        [marks.mark_of(whole.repository, tips[BRANCH]), *marks.seen(observer.store.link)]
    )
    # As after a restore, other machines let go of the tips that they have seen, and never put them back.
    message = marks.numbered(f"A person purged a secret: see {record.path}", number, "restored")
    [tip] = whole.repository.commit([Commit(after.commit, files, message, clock.now())])
    new |= dict.fromkeys((BRANCH, GUARD), keys.signed(whole, tip))
    return record, {ref: Update(tips.get(ref), tip) for ref, tip in new.items() if tips.get(ref) != tip}


def _require_idle(site: Site, world: World) -> None:
    """Any holder, alive or not, may have read the value in steps that it has not pushed.

    A claim that comes later either makes the purge's push fail, or is refused by the claimant's store.
    """
    for name, standing in outbox.standings(View(world.state)).items():
        if standing.claim:
            raise UsageError(
                f"Nothing was purged: a runner has claimed the messages of {name}, and may send the value.",
                f"Try again in a moment. If it died, the first pass after {standing.claim.until} ends that.",
            )
    leased = [run for _, run in sorted(world.active.items()) if run.lease]
    if held := [run.run for run in leased if is_held(run, clock.now(), site.live.dead())]:
        raise UsageError(
            f"Nothing was purged: a runner is working on {some(held)}, and may have read the value.",
            "Wait, or run `runner suspend RUN` for each, and purge once they have stopped. "
            "`runner resume RUN` then lets them go on.",
        )
    if leased:
        raise UsageError(
            f"Nothing was purged: a runner left {some([run.run for run in leased])} in the middle of its "
            "work, and its unpushed steps may hold the value.",
            "Run `runner suspend RUN` for each, and purge again. `runner resume RUN` then lets them go on.",
        )


def _landed(observer: Observer, whole: Link, updates: dict[str, Update]) -> bool:
    if not (failed := whole.push(updates, atomic=True)):
        return True
    tip = whole.refs(BRANCH).tips.get(BRANCH)
    if tip == updates[BRANCH].old:
        # Git's own advice would be to pull.
        why = re.sub(r" \(you should pull first\)|\nerror: failed to push.*", "", next(iter(failed.values())))
        raise RunnerError(
            f"Nothing was purged: {whole.remote.url} did not take it: {one_line(why, 500)}",
            "Allow force-pushes to runner/state and refs/runner/* for the time of the purge.",
        )
    # A push can land and still report failure.
    state = observer.store.refresh()[1]
    return state.entry(forgetting.PURGES) == State(whole, updates[BRANCH].new or "").entry(forgetting.PURGES)


def _offers(source: Link, world: World, tips: dict[str, str], eraser: Eraser) -> dict[str, Update]:
    """The branch of a request shows what is asked. It stays, since to close its pull request is to refuse.

    So does all that people have added to it.
    """
    updates, but = {}, f"^{world.specs.commit}"
    for ref, tip in tips.items():
        source.fetch({"base": world.specs.commit, "review": tip})
        path = approval_path(world.blueprint.root, ref.removeprefix(PREFIX))
        contents = Contents(source.repository, eraser)
        contents.search({each for each in versions(source.repository, [tip, but]) if each[0] == path}, set())
        if contents.replaced:
            updates[ref] = Update(tip, Rewriter(source, contents).line(tip, but))
    return updates


def _outside(world: World, record: Record) -> dict[str, str]:
    """The spec branch, and the results of the runs that held the value."""
    results = (run.branch for run in read_summaries(world.state, record.events).values())
    refs = [world.branch, *(f"refs/heads/{branch}" for branch in results)]
    return {ref: world.tips[ref] for ref in refs if ref in world.tips}
