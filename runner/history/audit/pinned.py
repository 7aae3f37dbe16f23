"""A run's effects, held against the Tools and Policies of the revision that it was pinned to."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from runner.git.link import Link
from runner.git.process import GitError
from runner.git.tree import Tree
from runner.history.audit.effects import ADVICE
from runner.history.audit.report import Fault
from runner.run import events
from runner.run.segments import Stored
from runner.spec import layout
from runner.spec.catalog import Catalog, load
from runner.state.archive import Archive


class Revisions:
    def __init__(self, held: Archive, origin: Link | None) -> None:
        """What this machine lacks is asked of the origin, if there is one."""
        self.absent: list[str] = []  # the runs whose revisions are not at hand
        self._links = [held.link, *([origin] if origin else [])]
        self._catalog = lru_cache(maxsize=16)(self._load)

    def check(self, stored: Stored) -> Iterator[Fault]:
        run = stored.state.id
        intents = [event for event in stored.events if isinstance(event.data, events.EffectIntended)]
        catalog = self._catalog(stored.state.started.revision) if intents else None
        if catalog is None:
            self.absent += [run] if intents else []
            return
        for event in intents:
            assert isinstance(event.data, events.EffectIntended)
            if event.data.tool not in catalog.tools:
                yield Fault(
                    run, f"event {event.seq}", "The pinned revision has no such Tool.", ADVICE.format(run=run)
                )

    def _load(self, revision: str) -> Catalog | None:
        for link in self._links:
            with suppress(GitError):
                if link is not self._links[0]:
                    link.fetch({"pinned": revision})
                specs = Tree(link, revision)
                root = layout.spec_root(specs.entries())
                paths = [path for folder in layout.FOLDERS for path in specs.walk(root + folder)]
                return load(specs.read(p for p in paths if not layout.is_approval_file(root, p)))
        return None
