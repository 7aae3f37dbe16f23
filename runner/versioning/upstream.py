"""The remote's branches and tags. They are fetched only when an operation needs them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from runner.core.ids import digest
from runner.git.link import Link, Refs
from runner.git.process import GitError
from runner.spec.problems import did_you_mean
from runner.state.branch import BRANCH as STATE
from runner.versioning.faults import Fault

HEADS, TAGS, PEELED = "refs/heads/", "refs/tags/", "^{}"
RESULTS = "runner/result/"
# These hold what other runs did, which whoever asked for this one may have no right to see.
_PRIVATE = (f"{STATE}/", f"{HEADS}runner/approve/", HEADS + RESULTS)


class OutOfReach(GitError):
    """No fault of the request's: the run waits, and asks again."""


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise OutOfReach(error.cause, error.suggestion) from error


class Upstream:
    def __init__(self, link: Link | None, own: Iterable[str] = ()) -> None:
        """A folder and a zip have no link. Of the result branches, only the run's `own` are seen."""
        self._link, self._own = link, {HEADS + name for name in own}

    @cached_property
    @_reaching()
    def _refs(self) -> Refs:
        return self._link.refs("HEAD", f"{HEADS}*", f"{TAGS}*") if self._link else Refs({}, None)

    @property
    def default(self) -> str | None:
        return self._refs.head and self._refs.head.removeprefix(HEADS)

    @cached_property
    def branches(self) -> dict[str, str]:
        return self._named(HEADS)

    @cached_property
    def tags(self) -> dict[str, str]:
        named = self._named(TAGS)
        return {name: named.get(name + PEELED, named[name]) for name in named if not name.endswith(PEELED)}

    def tip(self, kind: str, name: str) -> str:
        """Of a `branch` or a `tag`."""
        known = self.branches if kind == "branch" else self.tags
        if name not in known:
            some = f"It has: {', '.join(sorted(known, key=len)[:20])}." if known else "It has none."
            advice = did_you_mean(name.removeprefix("origin/"), known, some)
            raise Fault("unknown_branch", f"The remote has no {kind} {name}. {advice}")
        self.fetch([known[name]])
        return known[name]

    @_reaching()
    def fetch(self, tips: Iterable[str]) -> None:
        """Each is kept under the name that leads to it, so that the next fetch is small."""
        wanted = set(tips)
        names = {oid: name for name, oid in (*self.tags.items(), *self.branches.items()) if oid in wanted}
        if self._link:
            kept = {f"tips/{digest(ascii(name))[-16:]}": oid for oid, name in names.items()}
            self._link.fetch(kept, tags=False)

    def _named(self, folder: str) -> dict[str, str]:
        refs = self._refs.tips.items()
        return {
            ref.removeprefix(folder): oid
            for ref, oid in refs
            if ref.startswith(folder) and not self._is_private(ref)
        }

    def _is_private(self, ref: str) -> bool:
        is_own_result = ref in self._own and ref.startswith(HEADS + RESULTS)
        return f"{ref}/".startswith(_PRIVATE) and not is_own_result
