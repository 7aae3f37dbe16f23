"""The history as one command or pass sees it. Each part is made when it is first needed."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from runner.core.locks import lock
from runner.history.manifest import edition
from runner.reconcile.bookmark import Bookmark, Signs, age_of
from runner.reconcile.site import Site

if TYPE_CHECKING:
    from runner.history.cache import Cache, History
    from runner.reconcile.world import World


class Past:
    def __init__(
        self,
        site: Site,
        *,
        offline: bool = False,
        world: "World | None" = None,
        notice: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.site, self.offline, self.notice = site, offline, notice
        self._world, self._is_given = world, world is not None
        self._signs = Signs(site, offline)
        self._has_noted_age = False
        self._held = ExitStack()
        self._has_commits = self._has_deliveries = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def world(self) -> "World":
        if not self._world:
            from runner.reconcile.looking import look

            self._signs.take()
            self._world = look(self.site, offline=self.offline, notice=self._note_age, refs=self._signs.refs)
        return self._world

    @cached_property
    def history(self) -> "History":
        """The views that follow from the journals alone."""
        return self._opened(
            self._cache.open_at(self._bookmark.state, lambda: self.world.state, self._note_progress)
        )

    def with_at_least(self, runs: Callable[[], Sequence[str]]) -> "History":
        """All runs where the cache is built. Otherwise only these, since building it reads every journal."""
        if self._cache.is_built:
            return self.history
        return self._opened(self._cache.open_aside(self.world.state, runs()))

    def with_commits(self) -> "History":
        """Also the views that need the history of the branches that results are for."""
        from runner.reconcile import commits

        if not self._has_commits:
            commits.add_views(self)
            self._has_commits = True
        return self.history

    def with_deliveries(self) -> "History":
        """While the state stays the same, this reads no spec."""
        from runner.history import deliveries

        history, folder = self.history, self.site.cache / "deliveries"
        if not self._has_deliveries:
            with lock(folder / "lock"):
                stamp, due = folder / "stamp", f"{edition()} {self._bookmark.state}"
                if not stamp.exists() or stamp.read_text() != due:
                    stamp.unlink(missing_ok=True)
                    history.problems.extend(
                        problems := deliveries.update(history.database, folder, self.world.state)
                    )
                    stamp.write_text("" if problems else f"{edition()} {self.world.state.commit}")
                    for problem in problems:
                        self.notice(f"warning: {problem}")
                deliveries.add_table(history.database, folder)
            self._has_deliveries = True
        return history

    def with_all(self) -> "History":
        self.with_deliveries()
        return self.with_commits()

    def answering(self, query: str) -> "History":
        """With each view that the query may need."""
        from runner.history.commit_views import COMMIT_VIEWS
        from runner.history.views import DELIVERIES, needs

        if needs(query, DELIVERIES):
            self.with_deliveries()
        return self.with_commits() if needs(query, *COMMIT_VIEWS) else self.history

    def remembered(self, question: str, answer: "Callable[[World], Any]") -> Any:
        """An answer in JSON's types, which holds for as long as the specs and the state stay the same."""
        bookmark = self._bookmark
        if question not in bookmark.answers:
            bookmark.answers[question] = answer(self.world)
            self._signs.leave(bookmark)
        return bookmark.answers[question]

    @cached_property
    def _cache(self) -> "Cache":
        from runner.history.cache import Cache

        return Cache(self.site.cache / "sql", self.site.origin)

    def _opened(self, opening: "AbstractContextManager[History]") -> "History":
        history = self._held.enter_context(opening)
        for problem in history.problems:
            self.notice(f"warning: {problem}")
        return history

    @cached_property
    def _bookmark(self) -> Bookmark:
        if self._is_given:
            return Bookmark("", self.world.state.commit, None)
        found = self._signs.bookmark()
        if found and (not self._world or self._world.state.commit == found.state):
            if self.offline:
                self._note_age(age_of(self.site, found.state))
            return found
        made = Bookmark(self._signs.take(), self.world.state.commit, self.world.catalog.settings.state_remote)
        self._signs.leave(made)
        return made

    def _note_age(self, text: str) -> None:
        if not self._has_noted_age:
            self._has_noted_age = True
            self.notice(text)

    def _note_progress(self, done: int, total: int) -> None:
        if done % 1000 == 0:
            self.notice(f"Read {done:,} of {total:,} runs.")
