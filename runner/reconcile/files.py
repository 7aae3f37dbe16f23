"""The two places that specs are read from."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from runner.core.ids import digest
from runner.git.checkout import Checkout
from runner.git.repository import EXECUTABLE, FILE, FOLDER, SUBMODULE, mode_of
from runner.git.tree import Tree
from runner.spec.layout import MAX_FILE_BYTES, approvals_folder, is_approval_file, spec_root


@dataclass(frozen=True)
class Committed:
    tree: Tree

    def names(self) -> Collection[str]:
        return self.tree.entries()

    def below(self, folders: Iterable[str]) -> Iterable[str]:
        return [path for folder in folders for path in self.tree.walk(folder.rstrip("/"))]

    def has(self, path: str, *, folder: bool = False) -> bool:
        mode = FOLDER if path == "." else "" if path.startswith("/") else mode_of(self.tree.entry(path) or "")
        return mode in ((FOLDER, SUBMODULE) if folder else (FILE, EXECUTABLE))

    def read(self, paths: Iterable[str]) -> Mapping[str, bytes]:
        return self.tree.read(paths)

    def digest_without_approvals(self) -> str:
        """Of all the other files."""
        root = spec_root(self.names())
        way, beside = approvals_folder(root).rstrip("/").split("/"), []
        for depth, onward in enumerate(way):
            entries = self.tree.entries("/".join(way[:depth])).items()
            beside.append([each for each in entries if (each[0], mode_of(each[1])) != (onward, FOLDER)])
        inside = self.tree.walk("/".join(way)).items()
        return digest(ascii([beside, [each for each in inside if not is_approval_file(root, each[0])]]))


@dataclass(frozen=True)
class WorkTree:
    checkout: Checkout

    def names(self) -> Collection[str]:
        return [path.name for path in self.checkout.root.iterdir()]

    def below(self, folders: Iterable[str]) -> Iterable[str]:
        return self.checkout.files(*folders)

    def has(self, path: str, *, folder: bool = False) -> bool:
        file = self.checkout.root / path
        is_inside = not path.startswith(("/", "../"))
        return (
            is_inside
            and (file.is_dir() if folder else file.is_file())
            and not file.is_symlink()
            and bool(self.checkout.files(path))
        )

    def read(self, paths: Iterable[str]) -> Mapping[str, bytes]:
        contents = {}
        for path in paths:
            file = self.checkout.root / path
            if file.is_file() and not file.is_symlink():
                with file.open("rb") as stream:
                    # One byte more than the limit is enough to be refused.
                    contents[path] = stream.read(MAX_FILE_BYTES + 1)
        return contents
