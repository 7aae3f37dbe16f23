"""The files of one commit, read without checking it out."""

from collections.abc import Iterable

from runner.git.link import Link
from runner.git.repository import FOLDER, Entry, is_file, mode_of, oid_of


class Tree:
    def __init__(self, link: Link, commit: str) -> None:
        self.commit = commit
        self._link = link
        self._folders: dict[str, dict[str, Entry]] = {}

    def entries(self, folder: str = "") -> dict[str, Entry]:
        """A folder's entries by name; none if it is no folder."""
        if folder not in self._folders:
            entry = self.entry(folder) if folder else f"{FOLDER} {self.commit}^{{tree}}"
            is_folder = entry and mode_of(entry) == FOLDER
            self._folders[folder] = (
                self._link.repository.entries(oid_of(entry)) if entry and is_folder else {}
            )
        return self._folders[folder]

    def entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return self.entries(folder).get(name)

    def oid(self, path: str) -> str | None:
        entry = self.entry(path)
        return entry and oid_of(entry)

    def walk(self, folder: str) -> dict[str, Entry]:
        """Every file below a folder, by path."""
        files = {}
        for name, entry in self.entries(folder).items():
            path = f"{folder}/{name}" if folder else name
            files.update(self.walk(path) if mode_of(entry) == FOLDER else {path: entry})
        return files

    def prepare(self, paths: Iterable[str]) -> None:
        """Where folders must be fetched, those on the way to these come together."""

    def lacking(self, paths: Iterable[str]) -> set[str]:
        """Those that exist, but cannot be read from here."""
        return set()

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those that are files, with at most one fetch."""
        self.prepare(wanted := list(paths))
        entries = {path: self.entry(path) for path in wanted}
        oids = {path: oid_of(entry) for path, entry in entries.items() if entry and is_file(entry)}
        blobs = self._link.blobs(set(oids.values()))
        return {path: blobs[oid] for path, oid in oids.items()}
