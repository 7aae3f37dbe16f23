"""Keeps results for as long as each pass asks for them again, so that a watch does not collect dead ones."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
ResultT = TypeVar("ResultT")

_memos: "list[Memo[..., Any]]" = []


class Memo(Generic[Arguments, ResultT]):
    """Threads that race only work a result out twice."""

    def __init__(self, function: Callable[Arguments, ResultT], limit: int) -> None:
        self._function, self._limit = function, limit
        self._used: dict[Hashable, ResultT] = {}
        self._earlier: dict[Hashable, ResultT] = {}
        _memos.append(self)

    def __call__(self, *args: Arguments.args, **named: Arguments.kwargs) -> ResultT:
        key = args, *named.items()
        if (result := self._used.get(key)) is None:
            if (result := self._earlier.pop(key, None)) is None:
                result = self._function(*args, **named)
            while len(self) >= self._limit:
                self.age()
            self._used[key] = result
        return result

    def __len__(self) -> int:
        return len(self._used) + len(self._earlier)

    def age(self) -> None:
        self._earlier, self._used = self._used, {}


def memoized(limit: int) -> Callable[[Callable[Arguments, ResultT]], Memo[Arguments, ResultT]]:
    """The `limit` on results holds also where no pass ends."""
    return lambda function: Memo(function, limit)


def forget_unused() -> None:
    """Drops what nobody has asked for since the last call."""
    for memo in _memos:
        memo.age()
