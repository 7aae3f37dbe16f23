"""What is made from the state's files, made once for all who ask and kept while there is room."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from runner.api.service.kept import Kept
from runner.api.service.listing import apart
from runner.core.batch import Batcher, outcome_of
from runner.core.errors import RunnerError
from runner.git.tree import Tree

MadeT = TypeVar("MadeT")
FILES_PER_FETCH = 100  # they are in memory together


@dataclass(frozen=True)
class Reading(Generic[MadeT]):
    key: Hashable  # equal only where the same would be made
    state: Tree
    make: Callable[[Tree], MadeT]
    paths: Callable[[Tree], Iterable[str]] = lambda state: ()  # that it reads; they come in a shared fetch


class Readings(Kept[MadeT]):
    def __init__(self, most_bytes: int, size: Callable[[MadeT], int]) -> None:
        super().__init__(most_bytes, size)
        self._batcher: Batcher[Reading[MadeT], MadeT | Exception] = Batcher(_make_all)
        self._begun: dict[Hashable, asyncio.Task[MadeT | Exception]] = {}

    async def of(self, readings: Sequence[Reading[MadeT]]) -> list[MadeT]:
        found = [self._begin(each) if (made := self.known(each.key)) is None else made for each in readings]
        results = []
        for each in found:
            # One who leaves must not end it for the others.
            result = await asyncio.shield(each) if isinstance(each, asyncio.Task) else each
            if isinstance(result, Exception):
                raise result
            results.append(result)
        return results

    def _begin(self, reading: Reading[MadeT]) -> asyncio.Task[MadeT | Exception]:
        if reading.key not in self._begun:
            self._begun[reading.key] = asyncio.create_task(self._make(reading))
        return self._begun[reading.key]

    async def _make(self, reading: Reading[MadeT]) -> MadeT | Exception:
        made = await self._batcher.submit(reading)
        del self._begun[reading.key]
        return made if isinstance(made, Exception) else self.keep(reading.key, made)


def _make_all(readings: list[Reading[MadeT]]) -> list[MadeT | Exception]:
    """The fault of one is not another's."""
    states = {shared: apart(shared) for shared in {each.state for each in readings}}
    for shared, state in states.items():
        with suppress(RunnerError, OSError):  # each meets it again
            paths = [path for each in readings if each.state is shared for path in each.paths(state)]
            for start in range(0, len(paths), FILES_PER_FETCH):
                state.read(paths[start : start + FILES_PER_FETCH])
    return [outcome_of(partial(each.make, states[each.state])) for each in readings]
