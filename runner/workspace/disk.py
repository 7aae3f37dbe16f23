"""Plain file operations on folders that a command may have left in any state."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from runner.git.repository import EXECUTABLE, FILE, LINK, Entry, mode_of


def copy(source: Path, target: Path) -> None:
    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def remove(path: Path) -> None:
    """Never follows a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        # Some tools, Go among them, make their folders read-only.
        path.chmod(0o700)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def place(root: Path, path: str, entry: Entry, content: bytes) -> None:
    """Replaces whatever is in the way, so that nothing is written through a link."""
    target = root
    for name in path.split("/")[:-1]:
        target /= name
        if target.is_symlink() or not target.is_dir():
            remove(target)
            target.mkdir()
    target = root / path
    remove(target)
    if mode_of(entry) == LINK:
        target.symlink_to(os.fsdecode(content))
    else:
        target.write_bytes(content)
        target.chmod(0o755 if mode_of(entry) == EXECUTABLE else 0o644)


def take_away(root: Path, path: str) -> None:
    """Removes a file, and the folders that this empties, as git does."""
    target = root / path
    if target.parent.is_dir() and target.parent.resolve() == target.parent:
        remove(target)
        while (target := target.parent) != root and not any(target.iterdir()):
            target.rmdir()


def content_of(path: Path) -> tuple[str, bytes]:
    """A file's or link's mode and content, as git would store them."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return LINK, os.fsencode(path.readlink())
    return EXECUTABLE if mode & stat.S_IXUSR else FILE, path.read_bytes()


def walk(
    root: Path, skip: Callable[[str, bool], bool], under: str = ""
) -> Iterator[tuple[str, os.stat_result]]:
    """Files and links, by path from the root. `skip` gets each path, and whether it is a folder."""
    folders = [under]
    while folders:
        folder = folders.pop()
        with os.scandir(root / folder) as children:
            for child in children:
                path = f"{folder}/{child.name}" if folder else child.name
                is_folder = child.is_dir(follow_symlinks=False)
                if skip(path, is_folder):
                    continue
                if is_folder:
                    folders.append(path)
                elif child.is_symlink() or child.is_file():
                    yield path, child.stat(follow_symlinks=False)
