"""Learns from Linux's inotify where a folder may have changed.

Each file has a watch of its own, since its folder hears nothing of a write through a hard link elsewhere.
Libraries watch folders alone, and cannot say that they have handed over every event so far.
"""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ClassVar, Self

# From linux/inotify.h.
_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO = 0x2, 0x4, 0x8, 0x40, 0x80
_CREATE, _DELETE, _MOVE_SELF, _OVERFLOW, _IGNORED = 0x100, 0x200, 0x800, 0x4000, 0x8000
_DONT_FOLLOW = 0x2000000
_EVENT = struct.Struct("iIII")

# A write through mmap shows only as the file is closed, which it is when the command has ended.
_OF_FILES = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVE_SELF | _DONT_FOLLOW
_OF_FOLDERS = _CREATE | _DELETE | _MOVED_FROM | _MOVED_TO | _ATTRIB | _MOVE_SELF | _DONT_FOLLOW
# From linux/magic.h: ext4, XFS, Btrfs, tmpfs and overlayfs. On others, two links may not be one inode.
_FILE_SYSTEMS = (0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630)
# The limits are the user's, whose editor and whose commands need their share.
LEFT_TO_OTHERS = {"watches": 32_768, "instances": 64}
_DROPPED_AT_ONCE = 4096  # each leaves an event, and the queue usually has room for 16,384


class Watch:
    _open: ClassVar["weakref.WeakKeyDictionary[Watch, int]"] = weakref.WeakKeyDictionary()

    @classmethod
    def start(cls, root: Path, size: int) -> Self | None:
        """None if `size` files and folders cannot be watched there now. One thread at a time may ask."""
        if sys.platform != "linux" or not _is_reliable(root):
            return None
        sizes = [size, *(taken for watch, taken in cls._open.items() if watch._close.alive)]
        if sum(sizes) > _share("watches") or len(sizes) > _share("instances"):
            return None
        if (queue := _libc().inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
            return None
        cls._open[watch := cls(root, queue, _share("watches") - sum(sizes[1:]))] = size
        return watch

    def __init__(self, root: Path, queue: int, room: int) -> None:
        """A folder may grow many times over, by worktrees. Past `room`, the watch ends."""
        self._room = room
        self._root = f"{root}/"
        self._queue = queue
        # One inode can have many paths. One that it no longer has costs only a needless look.
        self._paths: dict[int, tuple[str, ...]] = {}
        self._close = weakref.finalize(self, os.close, queue)

    def add(self, path: str, is_folder: bool) -> None:
        if not self._close.alive:
            return
        mask = _OF_FOLDERS if is_folder else _OF_FILES
        number = _libc().inotify_add_watch(self._queue, os.fsencode(self._root + path), mask)
        if number < 0 or len(self._paths) > self._room:
            self.close()
        elif path not in (known := self._paths.get(number, ())):
            self._paths[number] = (*known, path)

    def drop(self, folder: str) -> set[str]:
        """Frees the room that a folder took. Gives what `take` would have."""
        if not self._close.alive:
            return {""}
        prefix, places, unused = f"{folder}/", set(), []
        for number, paths in self._paths.items():
            for path in paths:
                if not (path.startswith(prefix) or path == folder):
                    break
            else:
                unused.append(number)
        for start in range(0, len(unused), _DROPPED_AT_ONCE):
            for number in unused[start : start + _DROPPED_AT_ONCE]:
                _libc().inotify_rm_watch(self._queue, number)
                self._paths.pop(number, None)
            places |= self.take()
        return places

    def take(self) -> set[str]:
        """The paths at or below which something happened since the last call. In doubt the root, ""."""
        if not self._close.alive:
            return {""}
        places = set()
        for number, mask, name in self._events():
            paths = ("",) if mask & _OVERFLOW else self._paths.get(number, ())
            for path in paths:
                places.add(f"{path}/{name}".strip("/"))
            if mask & _IGNORED:
                self._paths.pop(number, None)
        return places

    def close(self) -> None:
        self._close()

    def _events(self) -> Iterator[tuple[int, int, str]]:
        with suppress(BlockingIOError):
            while data := os.read(self._queue, 2**16):
                end = 0
                while end < len(data):
                    number, mask, _, length = _EVENT.unpack_from(data, end)
                    end += _EVENT.size + length
                    yield number, mask, os.fsdecode(data[end - length : end].rstrip(b"\0"))


def _is_reliable(root: Path) -> bool:
    answer = (ctypes.c_ulong * 32)()  # more than a struct statfs, which starts with the type
    _libc().statfs(bytes(root), answer)
    # Where case does not count, an event spells a name as the command did.
    return answer[0] in _FILE_SYSTEMS and not (root / ".GIT").exists()


def _share(kind: str) -> int:
    try:
        return int(Path(f"/proc/sys/fs/inotify/max_user_{kind}").read_text()) - LEFT_TO_OTHERS[kind]
    except OSError:
        return 0


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)
