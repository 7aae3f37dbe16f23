"""Where each waiting message goes: to the run of its thread, or to the Trigger that admits it."""

from runner.channels import ignoring, inbox, outbox, threads
from runner.channels.inbox import Waiting
from runner.channels.verdicts import verdict_in
from runner.core import clock
from runner.core.errors import RunnerError
from runner.core.text import one_line, plural
from runner.reconcile.observer import Observer
from runner.reconcile.replies import Declined, Replies
from runner.reconcile.summons import Summons, trigger_for
from runner.reconcile.world import World
from runner.run import layout, senders
from runner.spec.catalog import Ref
from runner.state.records import unreadable
from runner.state.store import Transaction

MAX_TOLD_A_DAY = 20  # for each sender, so that a program which answers every notice falls silent


class Router:
    """Of one world. A message leaves the inbox in the transaction that acts on it."""

    def __init__(self, observer: Observer, world: World) -> None:
        self.remarks: list[str] = []
        self.errors: dict[str, RunnerError] = {}
        self._observer, self._world = observer, world
        self._replies: dict[str, Replies] = {}  # by run
        self._summons: dict[str, Summons] = {}  # by Trigger
        self._dropped: list[Transaction] = []
        self._ignored: list[ignoring.Ignored] = []
        self._threadless: set[tuple[str, str]] = set()  # the messages that may yet begin a thread

    def transactions(self) -> list[Transaction]:
        state = self._world.state
        messages, damaged = inbox.read(state)
        self.errors |= {path: unreadable(path, "that message waits") for path in damaged}
        for waiting in messages:
            try:
                self._route(waiting)
            except Declined as reason:
                self._drop(waiting, reason)
            except RunnerError as error:
                self.errors[waiting.path] = error
        for name, summons in self._summons.items():
            for run, each in summons.queued.items():
                self.remarks.append(f"{run} is queued, for a message from {one_line(each.message.sender)}")
            if summons.held:
                held = plural(summons.held, "message")
                self.remarks.append(f"Trigger/{name} is at its rate limit, and {held} must wait.")
        made = [*map(Replies.transaction, self._replies.values())]
        made += map(Summons.transaction, self._summons.values())
        if self._dropped:
            self.remarks += map(str, self._ignored[:10])
            first, *rest = self._dropped
            made.append(first.plus(*rest).writing(ignoring.files_of(state, self._ignored)))
        return list(filter(None, made))

    def _route(self, waiting: Waiting) -> None:
        world, catalog, message = self._world, self._world.catalog, waiting.message
        channel = catalog.channels.get(waiting.channel)
        if Ref("Channel", waiting.channel) in catalog.stalled or (channel and channel.suspend):
            return
        if not channel:
            raise Declined("its Channel was deleted", is_told=False)
        if message.unreadable:
            is_known = senders.is_known(catalog, waiting.channel, message.sender)
            raise Declined(message.unreadable, is_told=is_known)
        thread = threads.find(world.state, waiting.channel, message.follows)
        if thread and world.state.entry(layout.summary(thread.run)):
            if thread.run not in self._replies:
                self._replies[thread.run] = Replies(world, world.summary(thread.run))
            self._replies[thread.run].take(waiting)
        elif any((waiting.channel, each) in self._threadless for each in message.follows):
            return
        elif not message.is_addressed:
            self._dropped.append(inbox.removing(world.state, waiting))
        elif self._is_stray_verdict(message.text):
            why = "it is in no run's thread; send it as a reply to the message that asks"
            raise Declined(why, is_told=senders.is_known(catalog, waiting.channel, message.sender))
        else:
            self._start(waiting)
            self._threadless.add((waiting.channel, message.id))

    def _is_stray_verdict(self, text: str) -> bool:
        """It must not start a run, while its sender believes a request decided."""
        said = verdict_in(text)
        if not (said and said.code):
            return False
        return said.has_own_line or any(id.endswith(f"-{said.code}") for id in self._world.requests)

    def _start(self, waiting: Waiting) -> None:
        catalog = self._world.catalog
        if not (name := trigger_for(catalog, waiting.channel, waiting.message)):
            if senders.are_in_doubt(catalog):
                return
            raise Declined("no Trigger fits its sender, subject and first word", is_told=False)
        if Ref("Trigger", name) not in catalog.stalled:
            if name not in self._summons:
                self._summons[name] = Summons(self._observer, self._world, name)
            self._summons[name].take(waiting)

    def _drop(self, waiting: Waiting, reason: Declined) -> None:
        channel, message, why = waiting.channel, waiting.message, one_line(str(reason), 500)
        entry = ignoring.entry_of(channel, message, why, self._observer.site.redactor)
        self._ignored.append(entry)
        removing = inbox.removing(self._world.state, waiting)
        if reason.is_told and message.reply_to and self._count_today(entry) <= MAX_TOLD_A_DAY:
            text = f"Your message changed nothing, since {why}."
            removing = removing.writing(outbox.reply(channel, waiting.key, text, message.reply_to))
        self._dropped.append(removing)

    def _count_today(self, entry: ignoring.Ignored) -> int:
        """How many of its sender's messages came to nothing in the last 24 hours."""
        since, origin = clock.later(-86400), (entry.channel, entry.sender)
        entries = *ignoring.read(self._world.state, entry.channel), *self._ignored
        return sum((each.channel, each.sender) == origin and each.at > since for each in entries)
