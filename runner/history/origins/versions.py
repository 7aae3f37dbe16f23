"""The versions that a run's files went through, and which of them first had a line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from runner.git.repository import Entry
from runner.run import events
from runner.run.events import Event

# From an old file, a new one and a line of the new one, to that line's number in the old one.
Aligner = Callable[[Entry, Entry, int], int | None]


@dataclass(frozen=True, eq=False)
class Version:
    entry: Entry | None
    event: Event | None = None  # that made it; None if the run started with it
    parents: tuple["Version", ...] = ()

    def entries(self) -> list[Entry]:
        """Its own, and those of all that it came from."""
        seen, ahead = {self}, [self]
        while ahead:
            ahead += (new := set(ahead.pop().parents) - seen)
            seen |= new
        return [each.entry for each in seen if each.entry]

    def first_with(self, number: int, align: Aligner) -> tuple["Version", int]:
        version = self
        while earlier := version._earlier(number, align):
            version, number = earlier
        return version, number

    def _earlier(self, number: int, align: Aligner) -> tuple["Version", int] | None:
        for parent in sorted(self.parents, key=lambda each: each.entry != self.entry):
            if parent.entry and self.entry and (found := align(parent.entry, self.entry, number)):
                return parent, found
        return None


def merged_version(journal: Sequence[Event], path: str, in_base: Callable[[str], Entry | None]) -> Version:
    """The file after these events. `in_base` gives the files that the run started with."""
    copies: dict[str | None, dict[str, Version]] = {None: {}}  # by task; None is what was merged
    made: dict[tuple[str, Entry | None], Version] = {}

    set_aside: dict[str, list[Version]] = {}  # by a stash or a checkout, and so able to come back

    def at(task: str | None, path: str) -> Version:
        return copies[task].get(path) or Version(in_base(path))

    def changed(event: Event, files: dict[str, Entry | None], *sources: str | None) -> dict[str, Version]:
        # A file that goes in the same step may have been renamed.
        gone = [at(sources[0], each) for each, entry in files.items() if not entry]
        found = {}
        for each, entry in files.items():
            before = [at(source, each) for source in sources]
            renamed = () if any(version.entry for version in before) else gone
            found[each] = made[each, entry] = Version(entry, event, (*before, *renamed))
        return found

    for event in journal:
        task = event.task
        match data := event.data:
            case events.TaskStarted():
                copies[task] = dict(copies[None])
            case events.ToolFinished() | events.OutsideWorked() | events.Edited() if data.files:
                copies[task] |= changed(event, data.files, task)
            case events.GitChanged():
                earlier = {each: at(task, each) for each in data.files}
                for each, new in changed(event, data.files, task).items():
                    aside = set_aside.setdefault(each, [])
                    copies[task][each] = made[each, new.entry] = replace(new, parents=(*new.parents, *aside))
                    aside.insert(0, earlier[each])
            case events.TaskContinued():
                copies[task] = copies[None] | changed(event, data.files, None, task)
            case events.Merged():
                copies[None] |= changed(event, data.files, None, task)
            case events.Scaffolded() | events.CaughtUp():
                copies[None] |= changed(event, data.files, None)
            case events.RolledBack():
                files = {each: made.get((each, entry), Version(entry)) for each, entry in data.files.items()}
                copies = {each: dict(files) for each in copies}
    return at(None, path)
