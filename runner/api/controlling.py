"""Orders and corrections for one run. They go to the state, and need no merge."""

import asyncio
from collections.abc import Callable
from typing import Literal

from runner.api.looking import find_run, history
from runner.core import clock
from runner.core.errors import RunnerError, UsageError
from runner.core.ids import digest, nonce
from runner.reconcile.executor import Executor
from runner.reconcile.observer import Observer
from runner.reconcile.plan import Action, is_held
from runner.reconcile.progress import Progress, Silence
from runner.reconcile.site import Site
from runner.reconcile.turn import Turn
from runner.reconcile.world import World
from runner.run import events, inbox, layout
from runner.run.summary import Summary
from runner.spec.kinds.mission import MAX_MESSAGE_CHARS
from runner.spec.problems import did_you_mean
from runner.state.store import Conflict, Transaction
from runner.tools.tool import ToolError, decoded

MAX_RACES = 5
RERUN = "To run the mission again, give it a new `rerun`."

Verb = Literal["cancel", "suspend", "resume", "retry"]


def order(
    site: Site, name: str, verb: Verb, reason: str | None = None, progress: Progress | None = None
) -> Summary:
    """How the run stands afterwards. With a lease, its holder has yet to obey."""

    def note(world: World, run: Summary) -> list[events.Note]:
        (_check_retry if verb == "retry" else _check_unfinished)(world, run)
        if verb == "resume":
            _check_resume(world, run)
        return [events.Ordered(nonce(), verb, site.user, reason)]

    return tell(site, name, note, progress)


def message(site: Site, name: str, text: str) -> Summary:
    if not text.strip() or len(text) > MAX_MESSAGE_CHARS:
        raise UsageError(f"A message needs some text, and at most {MAX_MESSAGE_CHARS:,} characters.")
    require_text("The message", text)

    def note(world: World, run: Summary) -> list[events.Note]:
        # An unfinished run that is about to be superseded would take the message with it.
        if run.finished_at or not world.catalog.problem_of(run.mission):
            check_reopening(world, run)
        return [events.Messaged(nonce(), text.strip(), site.user)]

    return tell(site, name, note)


def signal(site: Site, name: str, key: str, text: str) -> Summary:
    """The same signal again changes nothing, so its sender may retry."""
    value = json_of("The signal", text)

    def note(world: World, run: Summary) -> list[events.Note]:
        mail = history(site, world, run).state.mail
        waiting = (each for each in world.notes.get(run.run, ()) if isinstance(each, events.Signalled))
        if earlier := mail.signals.get(key) or next((each for each in waiting if each.key == key), None):
            if digest(earlier.value) != digest(value):
                cause = f"Conflict: {run.run} has had the signal {key} already, with another value."
                raise UsageError(cause, "The first one counts. `runner message` can tell the agents more.")
            return []
        _check_unfinished(world, run)
        keys = Observer(site).revision(run.revision).blueprint.catalog.missions[run.mission].signals
        if key not in keys:
            advice = (
                f"It knows: {', '.join(keys)}." if keys else "List the key under the mission's `signals`."
            )
            raise UsageError(f"{run.run} waits for no signal {key!r}.", did_you_mean(key, keys, advice))
        return [events.Signalled(f"signal-{key}", key, value, site.user)]

    return tell(site, name, note)


def check_reopening(world: World, run: Summary) -> None:
    if obstacle := world.obstacle_to_reopening(run):
        raise UsageError(f"{run.run} cannot go on, since {obstacle}.", "Start a new run.")


def require_text(what: str, text: str) -> None:
    """An argument can hold any bytes."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UsageError(f"{what} is not UTF-8 text.", "Convert it, as with `iconv -t utf-8`.") from error


def json_of(what: str, text: str) -> object:
    """Such as a journal can hold."""
    require_text(what, text)
    if not text.strip():
        raise UsageError(f"{what} is empty.", "Give `{}` if it has nothing to say.")
    if len(text) > MAX_MESSAGE_CHARS:
        raise UsageError(
            f"{what} can be at most {MAX_MESSAGE_CHARS:,} characters.", "Send where the rest is."
        )
    try:
        return decoded(text, "")
    except ToolError as error:
        advice = """Quote it for the shell, as in '{"ok": true}' or '"text"'."""
        raise UsageError(f"{what} is not JSON, or is nested too deep.", advice) from error


def tell(
    site: Site,
    name: str,
    note_for: Callable[[World, Summary], list[events.Note]],
    progress: Progress | None = None,
) -> Summary:
    observer = Observer(site)
    for _ in range(MAX_RACES):
        world = observer.observe()
        run = find_run(world, name)
        if not (notes := note_for(world, run)):
            return run
        site.attest(notes)
        must_queue = _reopens(run, notes) and world.rival(run)
        if must_queue or is_held(run, clock.now(), site.live.dead()):
            telling = _tell_holder(observer, world, run, notes)
        else:
            telling = _tell_directly(observer, world, run, notes, progress or Silence())
        if summary := asyncio.run(telling):
            return summary
    raise RunnerError(f"Other runners keep changing {name}.", "Try again.")


async def _tell_holder(
    observer: Observer, world: World, run: Summary, notes: list[events.Note]
) -> Summary | None:
    files = inbox.letters(world.state, run.run, notes)
    if isinstance(notes[0], events.Signalled):
        # A rival with the same key is in the inbox, or has changed the summary. One of the two must lose.
        files |= world.state.read([layout.summary(run.run)])
    expected = {path: world.state.oid(path) for path in files}
    try:
        await observer.store.commit(Transaction(f"{run.run}: a note for its holder", expected, files))
    except Conflict:
        return None
    return run


async def _tell_directly(
    observer: Observer, world: World, run: Summary, notes: list[events.Note], progress: Progress
) -> Summary | None:
    is_retry = isinstance(notes[0], events.Ordered) and notes[0].verb == "retry"
    executor = Executor(observer, world, progress)
    try:
        action = Action(
            "retry" if is_retry else "reopen" if _reopens(run, notes) else "update",
            run.mission,
            run.run,
            "a person said so",
        )
        return await Turn(executor, action, notes).carry_out()
    finally:
        await executor.close()


def _reopens(run: Summary, notes: list[events.Note]) -> bool:
    return bool(run.finished_at) and isinstance(notes[0], events.Messaged)


def _check_unfinished(world: World, run: Summary) -> None:
    if run.finished_at:
        advice = f"`runner retry {run.run}` continues it." if run.phase == "Failed" else RERUN
        raise UsageError(f"{run.run} has ended already: {run.phase} ({run.reason}).", advice)


def _check_resume(world: World, run: Summary) -> None:
    mission = world.catalog.missions.get(run.mission)
    if mission and mission.suspend:
        raise UsageError(f"The mission {run.mission} has `suspend: true`.", "Remove that, and merge it.")
    if run.phase != "Suspended" and not (run.lease or run.run in world.notes):
        raise UsageError(f"{run.run} is not suspended: it is {run.phase} ({run.reason}).", run.message)


def _check_retry(world: World, run: Summary) -> None:
    if run.effects and not run.finished_at:
        raise UsageError(
            f"{run.run} has an effect whose outcome is unknown, and to retry could repeat it.",
            "Say what became of it: see `runner approvals`.",
        )
    if run.phase != "Failed":
        advice = (
            RERUN if run.finished_at else "`runner reconcile` goes on with it, or says what it waits for."
        )
        raise UsageError(f"Only a failed run can be retried, and {run.run} is {run.phase}.", advice)
    check_reopening(world, run)
    if rival := world.rival(run):
        raise UsageError(
            f"Its Schedule has one run at a time, and {rival} is unfinished.", "Wait for it, or cancel it."
        )
