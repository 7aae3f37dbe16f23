"""A cache of bounded size, for use on the event loop."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

MadeT = TypeVar("MadeT")
KEY_BYTES = 400


class Kept(Generic[MadeT]):
    """Those that were used last, up to a number of bytes."""

    def __init__(self, most_bytes: int, size: Callable[[MadeT], int]) -> None:
        self._most, self._room, self._size = most_bytes, most_bytes, size
        self._kept: OrderedDict[Hashable, MadeT] = OrderedDict()

    def known(self, key: Hashable) -> MadeT | None:
        if (made := self._kept.get(key)) is not None:
            self._kept.move_to_end(key)
        return made

    def keep(self, key: Hashable, made: MadeT) -> MadeT:
        if key not in self._kept and self._size(made) < self._most:
            self._kept[key] = made
            self._room -= KEY_BYTES + self._size(made)
        while self._room < 0:
            self._room += KEY_BYTES + self._size(self._kept.popitem(last=False)[1])
        return made
