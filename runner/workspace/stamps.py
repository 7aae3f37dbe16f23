"""How a folder's files looked last, and which look different now."""

import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import nullcontext
from pathlib import Path

from runner.workspace import disk
from runner.workspace.changes import folders_of, parents
from runner.workspace.paths import Paths
from runner.workspace.watch import Watch

# File times move in kernel ticks, so a second change within one would go unseen.
CLOCK_TICK_SECONDS = 0.011

# Threads that walk side by side spend more time handing over the GIL than walking.
_WALKING = threading.Lock()

Stamp = tuple[int, int, int, int]


class Stamps:
    """A watch only narrows where to look. Without one, or when it is in doubt, that is everywhere."""

    def __init__(self, root: Path, paths: Iterable[str], watches: int) -> None:
        """`watches` is how many the folder would take, or 0 if it is not worth any."""
        self.known: dict[str, Stamp | None] = dict.fromkeys(paths)
        self.paths = Paths(self.known)
        self.settled_at = 0.0
        self._root = root
        self._watches = watches
        self._watch: Watch | None = None
        self._suspects: set[str] = set()
        self._overlooked: dict[str, Stamp] = {}

    def compare(self, skip: disk.Skip) -> tuple[dict[str, Stamp], set[str]]:
        """The files that are new or were touched, and those that are gone, until these are accepted."""

        def skip_or_watch(path: str, is_folder: bool) -> bool:
            is_skipped = skip(path, is_folder)
            # A .gitignore may ignore itself.
            if self._watch and (not is_skipped or path.endswith(".gitignore")):
                self._watch.add(path, is_folder)
            return is_skipped

        self._suspects |= self._watch.take() if self._watch else {""}
        places = _topmost(self._suspects)
        with _WALKING if places == [""] else nullcontext():
            if self._watches and not self._watch:
                self._watch = Watch.start(self._root, self._watches)
            visit = skip_or_watch if self._watch else skip
            found = {path: _stamp(info) for place in places for path, info in self._walk(place, visit)}
        touched = {path: stamp for path, stamp in found.items() if self.known.get(path) != stamp}
        touched = {path: stamp for path, stamp in touched.items() if self._overlooked.get(path) != stamp}
        return touched, {path for place in places for path in self.paths.at(place) if path not in found}

    def accept(self, touched: dict[str, Stamp], removed: Set[str]) -> None:
        self._suspects.clear()
        self._update(touched, removed)

    def overlook_new(self, skip: disk.Skip) -> None:
        """The files that would count as new now do so only once they are touched."""
        self._overlooked |= {
            path: stamp for path, stamp in self.compare(skip)[0].items() if path not in self.known
        }

    def note_changes(self, changes: Mapping[str, str | None]) -> None:
        """The runner's own: a file was written wherever there is an entry."""
        written = {path: _stamp(os.lstat(f"{self._root}/{path}")) for path, entry in changes.items() if entry}
        # An ignored folder that gets its first file that counts has been neither searched nor watched.
        self._suspects |= {*changes, *(up for up in folders_of(written) if not self.paths.has_folder(up))}
        self._update(written, {path for path in changes if path not in written and path in self.known})

    def note_folder(self, folder: str) -> None:
        """The runner has just made it, so all in it counts and none of it need be looked at again."""

        def watch(path: str, is_folder: bool) -> bool:
            if self._watch:
                self._watch.add(path, is_folder)
            return False

        self._update({path: _stamp(info) for path, info in self._walk(folder, watch)}, set())
        self._suspects |= self._watch.take() - {folder, *parents(folder)} if self._watch else set()

    def forget(self, folder: str) -> None:
        """Before the runner removes it, which would flood the watch."""
        self._suspects |= self._watch.drop(folder) if self._watch else set()
        self._update({}, set(self.paths.at(folder)))

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    def _update(self, touched: dict[str, Stamp], removed: Set[str]) -> None:
        self.paths.update([path for path in touched if path not in self.known], removed)
        for path in removed:
            del self.known[path]
        if touched:
            self.known.update(touched)
            self.settled_at = time.monotonic() + CLOCK_TICK_SECONDS

    def _walk(self, place: str, skip: disk.Skip) -> Iterator[tuple[str, os.stat_result]]:
        """What a walk from the root would find at that place."""
        if not place and self._watch:
            self._watch.add("", is_folder=True)
        for path in reversed([place, *parents(place)] if place else []):
            try:
                info = os.lstat(f"{self._root}/{path}")
            except FileNotFoundError:
                return
            if skip(path, is_folder := stat.S_ISDIR(info.st_mode)):
                return
            if not is_folder:
                if path == place and (stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)):
                    yield path, info
                return
        yield from disk.walk(self._root, skip, place)


def _topmost(suspects: set[str]) -> list[str]:
    """A .gitignore bears on all of its folder."""
    places = {path.rpartition("/")[0] if f"/{path}".endswith("/.gitignore") else path for path in suspects}
    return [""] if "" in places else [place for place in places if places.isdisjoint(parents(place))]


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_ctime_ns, info.st_size, info.st_mode, info.st_ino
