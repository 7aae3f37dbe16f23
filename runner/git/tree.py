"""The files of one commit, read without checking it out. What is not here yet is fetched."""

from collections.abc import Collection, Iterable

from runner.git.link import Link
from runner.git.repository import FOLDER, Entry, is_file, oid_of

_IS_FOLDER = f"{FOLDER} "
_FETCHED_SINGLY = 6  # whoever needs more folders than this, one after another, is likely to need many


class Tree:
    def __init__(self, link: Link, commit: str) -> None:
        self.commit = commit
        self._link = link
        self._folders: dict[str, dict[str, Entry]] = {}

    def entries(self, folder: str = "") -> dict[str, Entry]:
        """A folder's entries by name; none if it is no folder."""
        if folder not in self._folders:
            self.open([folder])
        return self._folders[folder]

    def entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return self.entries(folder).get(name)

    def oid(self, path: str) -> str | None:
        entry = self.entry(path)
        return entry and oid_of(entry)

    def walk(self, folder: str) -> dict[str, Entry]:
        """Every file below a folder, by path."""
        self._open_below(folder)
        return self._files_below(folder)

    def prepare(self, paths: Iterable[str]) -> None:
        """Where folders must be fetched, those on the way to these come together."""
        self.open(map(_parent, paths))

    def open(self, folders: Iterable[str]) -> None:
        """Reads them together, which takes at most two fetches for each level above them."""
        if not (unread := {folder for folder in folders if folder not in self._folders}):
            return
        if "" not in self._folders:
            self._folders[""] = self._link.repository.entries(f"{self.commit}^{{tree}}")
        self.open(map(_parent, unread))
        entries = {folder: self.entry(folder) or "" for folder in unread if folder not in self._folders}
        oids = {folder: oid_of(entry) for folder, entry in entries.items() if entry.startswith(_IS_FOLDER)}
        repository = self._link.repository
        found = dict(zip(oids, repository.find_all(list(oids.values())), strict=True))
        if missing := {folder: oids[folder] for folder, content in found.items() if content is None}:
            self._fetch(missing)
            found.update(zip(missing, repository.find_all(list(missing.values())), strict=True))
        self._folders |= {folder: {} for folder in entries.keys() - oids.keys()} | {
            folder: repository.entries(oids[folder], content) for folder, content in found.items()
        }

    def bring(self, *, but: Collection[str]) -> None:
        """All the folders, except those at the top with these names, in one fetch."""
        self._link.blobs([self.oid(name) or "" for name in self._subfolders("") if name not in but])

    def bring_alone(self, folders: Collection[str]) -> None:
        """Without their subfolders, for whoever needs few of those."""
        self.prepare(folders)
        self._link.blobs({oid for folder in folders if (oid := self.oid(folder))}, alone=True)

    def lacking(self, paths: Iterable[str]) -> set[str]:
        """Those that exist, but cannot be read from here."""
        return set()

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those that are files. They come in at most one fetch."""
        self.prepare(wanted := list(paths))
        entries = {path: self.entry(path) for path in wanted}
        oids = {path: oid_of(entry) for path, entry in entries.items() if entry and is_file(entry)}
        blobs = self._link.blobs(set(oids.values()))
        return {path: blobs[oid] for path, oid in oids.items()}

    def _fetch(self, oids: dict[str, str]) -> None:
        """One at the top may hold all history, so it comes alone. Any other comes with its subfolders."""
        link, deep = self._link, {folder: oid for folder, oid in oids.items() if "/" in folder}
        if len(deep) < len(oids):
            link.blobs([self.oid(name) or "" for name in self._subfolders("")], alone=True)
        link.blobs(set(deep.values()))
        link.lone_fetches += len(deep) == 1
        if link.lone_fetches > _FETCHED_SINGLY and link.reaches_all:
            link.lone_fetches = 0
            Tree(link, self.commit)._open_below(min(oids).partition("/")[0])

    def _subfolders(self, folder: str) -> list[str]:
        above = f"{folder}/" if folder else ""
        return [above + name for name, entry in self.entries(folder).items() if entry.startswith(_IS_FOLDER)]

    def _open_below(self, folder: str) -> None:
        level = [folder]
        while level := [below for each in level for below in self._subfolders(each)]:
            self.open(level)

    def _files_below(self, folder: str) -> dict[str, Entry]:
        files: dict[str, Entry] = {}
        for name, entry in self.entries(folder).items():
            path = f"{folder}/{name}" if folder else name
            if entry.startswith(_IS_FOLDER):
                files |= self._files_below(path)
            else:
                files[path] = entry
        return files


def _parent(path: str) -> str:
    return path.rpartition("/")[0]
