"""Brings the cache to a state, older or newer, and opens it as views.

One process updates at a time, and queries run outside that lock. Each leaves a pin: a locked file that
lists the folders it uses. Whatever neither the manifest nor a living pin names is removed, which also
clears up after a process that was killed.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import orjson

from runner.core.errors import RunnerError
from runner.core.ids import nonce
from runner.core.locks import is_abandoned, lock
from runner.core.text import plural
from runner.git.link import Link
from runner.git.tree import Tree
from runner.history import engine
from runner.history.manifest import Manifest
from runner.history.parts import Shelf
from runner.run import layout

Progress = Callable[[int, int], None]  # the runs that were read, and those to read in all


@dataclass(frozen=True)
class History:
    database: engine.Database
    problems: list[str]  # why the views are not whole
    scratch: Path  # a folder that lasts as long as the database
    folders: Sequence[str] = ()  # the names of that one, and of those beside it that the views read
    lacks_runs: bool = False  # archived ones, offline in a shallow clone

    def rows(self, query: str, parameters: object = None) -> list[dict[str, Any]]:
        """As JSON has them: money is a float, and a time is text."""
        found = self.database.execute(f"SELECT to_json(row) FROM ({query}) AS row", parameters).fetchall()
        return [orjson.loads(row) for (row,) in found]


def _problems(manifest: Manifest) -> list[str]:
    cut = "`runs` has its last known totals; other views stop there."
    absent = (
        f"This leaves out {plural(len(manifest.lacking), 'archived run')} that this machine lacks. "
        "Run it without --offline, or after `git fetch --unshallow`."
    )
    return [f"{each} {cut}" for each in sorted(manifest.problems.values())] + [absent] * bool(
        manifest.lacking
    )


class Cache:
    def __init__(self, folder: Path, link: Link) -> None:
        """The link's repository has the trees of the states that were seen before."""
        self._folder = folder
        self._link = link
        self._manifest = folder / "manifest.json"
        self._parts = folder / "parts"
        self._pins = folder / "pins"

    @property
    def is_built(self) -> bool:
        return bool(Manifest.load(self._manifest).commit)

    def open(self, state: Tree, progress: Progress) -> AbstractContextManager[History]:
        return self.open_at(state.commit, lambda: state, progress)

    @contextmanager
    def open_at(self, commit: str, state: Callable[[], Tree], progress: Progress) -> Iterator[History]:
        """Asks for the state only if the cache is not at that commit."""
        scratch = self._parts / nonce()
        with ExitStack() as held:
            with lock(self._folder / "lock"), self._faults_explained():
                scratch.mkdir(parents=True)
                held.callback(shutil.rmtree, scratch, ignore_errors=True)
                shelf = Shelf(self._parts, held.enter_context(engine.connect(scratch)))
                manifest = self._load(shelf)
                if manifest.commit != commit or manifest.lacking:
                    manifest = self._updated(manifest, shelf, state(), progress)
                    manifest.save(self._manifest)
                pin = held.enter_context(lock(self._pins / scratch.name))
                folders = [scratch.name, *(part.name for part in manifest.parts)]
                pin.write(" ".join(folders).encode())
                pin.flush()
                self._sweep()
                shelf.database.execute(shelf.definitions(manifest.parts))
            yield History(shelf.database, _problems(manifest), scratch, folders, bool(manifest.lacking))

    @contextmanager
    def open_aside(self, state: Tree, runs: Sequence[str]) -> Iterator[History]:
        """Only these runs, in a folder of their own that is not kept."""
        from runner.history.updating import part_of

        # Each of the upper shards holds a share of all history.
        state.bring_alone({layout.folder(run).rsplit("/", 2)[0] for run in runs})
        with TemporaryDirectory() as name, engine.connect(folder := Path(name)) as database:
            with self._faults_explained():
                shelf = Shelf(folder, database)
                part, problems = part_of(state, runs, [], shelf, lambda done, total: None)
                database.execute(shelf.definitions([part]))
            yield History(database, _problems(Manifest(problems=problems)), folder)

    def _load(self, shelf: Shelf) -> Manifest:
        manifest = Manifest.load(self._manifest)
        return manifest if all(map(shelf.is_whole, manifest.parts)) else Manifest()

    def _updated(self, old: Manifest, shelf: Shelf, state: Tree, progress: Progress) -> Manifest:
        from runner.history.updating import updated

        if old.commit and self._link.repository.find(f"{old.commit}^{{tree}}"):
            return updated(old, Tree(self._link, old.commit), state, shelf, progress)
        return updated(Manifest(), None, state, shelf, progress)

    def _sweep(self) -> None:
        """Our own pin names the manifest's parts."""
        used = set()
        for pin in self._pins.iterdir():
            if is_abandoned(pin):
                pin.unlink()
            else:
                used.update(pin.read_text().split())
        for folder in self._parts.iterdir():
            if folder.name not in used:
                shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _faults_explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise RunnerError(
                f"The SQL cache cannot be used: {error}", f"Check the disk, or delete {self._folder}."
            ) from error
