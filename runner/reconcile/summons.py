"""The runs that messages start. The Trigger says who may, what runs, and how often."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from runner.channels import inbox, threads
from runner.channels.inbox import Waiting
from runner.channels.messages import Attachment, Incoming
from runner.core import clock
from runner.core.ids import digest
from runner.core.text import one_line
from runner.mission.brief import start_of
from runner.mission.opening import material
from runner.models.messages import Json
from runner.reconcile import cursor, lanes
from runner.reconcile.observer import Observer
from runner.reconcile.replies import Declined
from runner.reconcile.status import Lane
from runner.reconcile.world import World
from runner.run import checkpoint, layout, queueing, senders
from runner.run.matching import allows
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import Trigger
from runner.spec.kinds.mission import MAX_MATERIALS
from runner.state.store import Transaction
from runner.workspace.ignore import is_unstorable

MAX_NAME_BYTES = 200


def trigger_for(catalog: Catalog, channel: str, message: Incoming) -> str | None:
    """A thread has one run, so only the most specific counts, and of those the first by name."""
    fitting = (
        (not each.command, not each.subject, not senders.is_listed(each, channel, message.sender), name)
        for name, each in catalog.triggers.items()
        if senders.may_start(each, channel, message.sender) and _fits(each, message)
    )
    return min(fitting, default=[None])[-1]


class Summons:
    """Of one Trigger, as of one world."""

    def __init__(self, observer: Observer, world: World, name: str) -> None:
        self.held = 0
        self.queued: dict[str, Waiting] = {}  # by run
        self._observer, self._world, self._owner = observer, world, Ref("Trigger", name)
        self._trigger, self._now = world.catalog.triggers[name], clock.later(0)
        self._parts: list[Transaction] = []
        self._lanes = {
            mission: world.lanes(self._owner).get(mission) or Lane("", self._now)
            for mission in world.catalog.started_by(name, self._trigger)
            if not lanes.is_paused(world.catalog, self._trigger, mission)
        }

    def take(self, waiting: Waiting) -> None:
        """Unless the rate limit keeps it waiting."""
        state, limit = self._world.state, self._trigger.rate_limit
        runs = {mission: self._run_of(mission, waiting) for mission in self._lanes}
        if not runs:
            raise Declined(f"{self._owner} or its mission is suspended")
        if any(state.entry(layout.summary(run)) for run in runs.values()):
            raise Declined("it has started a run already", is_told=False)
        starts = {mission: cursor.counted(lane, limit, self._now) for mission, lane in self._lanes.items()}
        if any(len(each) >= limit.runs for each in starts.values()):
            self.held += 1
            return
        attachments = self._attachments(waiting)
        for mission, run in runs.items():
            self._parts.append(self._queueing(mission, run, waiting, attachments))
            self._lanes[mission] = replace(
                self._lanes[mission], runs=[run], starts=[*starts[mission], self._now]
            )
            self.queued[run] = waiting
        thread = threads.files_of(waiting.channel, waiting.message.id, threads.Thread(min(runs.values())))
        # A mail's writer chooses its id, and must not take over another's thread with it.
        new = {path: content for path, content in thread.items() if not state.entry(path)}
        self._parts.append(inbox.removing(state, waiting).writing(new))

    def transaction(self) -> Transaction | None:
        if not self._parts:
            return None
        moves = [lanes.Move(self._owner, mission, lane) for mission, lane in self._lanes.items()]
        [moving] = lanes.transactions(self._world, moves, self._observer.site.redactor)
        runs = ", ".join(self.queued)
        return replace(moving, message=f"{self._owner}: {one_line(runs, 200)}").plus(*self._parts)

    def _attachments(self, waiting: Waiting) -> list[Attachment]:
        missions = self._world.catalog.missions
        if len(waiting.attached) > (
            room := MAX_MATERIALS - max(len(missions[each].materials) for each in self._lanes)
        ):
            raise Declined(f"it has more than {room} attachments")
        try:
            return list(_plainly_named(waiting.attachments(self._observer.store), self._own_names()))
        except LookupError:
            raise Declined("its attachments were lost") from None

    def _own_names(self) -> set[str]:
        """An attachment must not take the place of a material that was merged."""
        missions = self._world.catalog.missions
        return {path.rpartition("/")[2].lower() for each in self._lanes for path in missions[each].materials}

    def _queueing(self, mission: str, run: str, waiting: Waiting, files: list[Attachment]) -> Transaction:
        site, world = self._observer.site, self._world
        start = start_of(world.catalog, mission, world.specs.commit, self._owner)
        start = replace(start, trigger=self._owner.name, key=f"message {waiting.key}", event=_event(waiting))
        added = [material(site.origin.repository, each.name, each.content) for each in files]
        contents = {
            checkpoint.path_of(each.entry): file.content for each, file in zip(added, files, strict=True)
        }
        queued = queueing.files_of(run, [start, *added], site.redactor)
        return Transaction(
            run, {layout.summary(run): None}, queued, {layout.checkpoint(run): contents} if files else {}
        )

    def _run_of(self, mission: str, waiting: Waiting) -> str:
        parts = (
            self._owner.name,
            self._world.catalog.origins[mission].item,
            digest([waiting.key, mission])[-12:],
        )
        return "-".join(filter(None, parts))


def _fits(trigger: Trigger, message: Incoming) -> bool:
    first_words = [text.lower().split(None, 1)[:1] for text in (message.text, message.subject)]
    subjects = trigger.subject and [each.lower() for each in trigger.subject]
    is_meant = not trigger.command or [trigger.command.lower()] in first_words
    return is_meant and allows(subjects or None, message.subject.lower())


def _event(waiting: Waiting) -> Json:
    message = waiting.message
    said = {"subject": message.subject, "text": message.text}
    data = {key: value for key, value in message.data.items() if key not in said or said[key] != value}
    facts = {"type": "message", "channel": waiting.channel, "sender": message.sender, **said, "data": data}
    return {key: value for key, value in facts.items() if value} | {"replyTo": message.reply_to}


def _plainly_named(attachments: list[Attachment], taken: set[str]) -> Iterator[Attachment]:
    """No folder, nothing hidden, and nothing that a shell, a terminal or a prompt would act on."""
    for each in attachments:
        name = unicodedata.normalize("NFC", re.split(r"[/\\]", each.name)[-1])
        name = re.sub(r"[^\w .+,=@()-]", "_", name)
        name = name.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").lstrip(" .-").rstrip(" .")
        name = name or "attachment"
        names = (f"{number}-{name}" if number > 1 else name for number in count(1))
        name = next(free for free in names if not (free.lower() in taken or is_unstorable(free)))
        taken.add(name.lower())
        yield Attachment(name, each.content)
