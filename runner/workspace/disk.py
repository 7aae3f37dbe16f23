"""Plain file operations on folders that a command may have left in any state."""

import os
import stat
import subprocess
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from runner.core.errors import RunnerError
from runner.git.repository import EXECUTABLE, FILE, LINK
from runner.workspace.changes import parents

Skip = Callable[[str, bool], bool]

MAX_COPIERS = 4
MAX_PIECES = 1000  # fit on a command line


def copy(source: Path, target: Path) -> None:
    """By the system's own tool, which is several times faster than shutil and can use another core."""
    target.mkdir(exist_ok=True)
    if _start("cp", "-RPp", f"{source}/.", target).wait():
        raise RunnerError(f"Could not copy {source} to {target}.", "Check that the disk has room.")


def copy_listed(source: Path, paths: Collection[str], target: Path) -> None:
    """Of a folder among them, nothing that it holds. Unlike cp, tar takes a list on every system."""
    script = 'unset TAR_OPTIONS; tar -c -f - --null --no-recursion -T - | tar -x -f - --no-same-owner -C "$0"'
    listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
    done = subprocess.run(["sh", "-c", script, target], cwd=source, input=listed, capture_output=True)
    if done.returncode:
        raise RunnerError(f"Could not copy {source} to {target}.", "Check that the disk has room.")
    # The pipe hides how the first tar ended. It also complains of files that have changed or gone meanwhile.
    for path in paths if done.stderr else ():
        if not os.path.lexists(target / path) and os.path.lexists(source / path):
            raise RunnerError(f"Could not copy {source / path}.", "Make it readable, or let git ignore it.")


def copy_checkout(source: Path, target: Path, *, is_large: bool) -> None:
    """Git's modes survive the umask, and GNU's cp is a sixth faster if it need not copy access lists."""
    pieces = _pieces(source) if is_large else ["."]
    for folder in {(target / piece).parent for piece in pieces} | {target}:
        folder.mkdir(parents=True, exist_ok=True)
    hands = min(len(pieces), os.cpu_count() or 1, MAX_COPIERS)
    words = ("cp", "-RP", "--preserve=timestamps", "--parents", "--")
    copiers = [_start(*words, *pieces[hand::hands], target, cwd=source) for hand in range(hands)]
    if sum(copier.wait() != 0 for copier in copiers):
        remove(target)
        copy(source, target)


def _pieces(root: Path) -> list[str]:
    """Paths that together hold all of a folder, and are small enough to share out evenly."""

    def within(path: str) -> list[str]:
        inside = (root / path).iterdir() if is_folder(root / path) else ()
        return [f"{path}/{each.name}" for each in inside] or [path]

    pieces = ["."]
    while (finer := [each for piece in pieces for each in within(piece)]) != pieces and len(
        finer
    ) <= MAX_PIECES:
        pieces = finer
    return pieces


def remove(path: Path) -> None:
    """Never follows a link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif start_removing(path).wait():
        raise RunnerError(f"Could not remove {path}.", "Remove it yourself.")


def start_removing(*folders: Path) -> subprocess.Popen[bytes]:
    # Some tools, Go among them, make their folders read-only.
    script = 'rm -rf "$@" || { chmod -R u+rwX "$@"; rm -rf "$@"; }'
    return _start("sh", "-c", script, "sh", *folders)


def unlock(folder: Path) -> None:
    _start("chmod", "-R", "u+rwX", folder).wait()


def is_folder(path: str | Path) -> bool:
    """And not a link to one."""
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def make_folders(root: Path, path: str) -> None:
    """Those above the path. Replaces whatever is in the way, so that nothing is written through a link."""
    folder = str(root)
    for name in path.split("/")[:-1]:
        if not is_folder(folder := f"{folder}/{name}"):
            Path(folder).unlink(missing_ok=True)
            Path(folder).mkdir()


def place(root: Path, path: str, mode: str, content: bytes) -> os.stat_result | None:
    """Gives what it replaced."""
    make_folders(root, path)
    target, replaced = root / path, None
    with suppress(FileNotFoundError):
        replaced = target.lstat()
        remove(target) if stat.S_ISDIR(replaced.st_mode) else target.unlink()
    if mode == LINK:
        target.symlink_to(os.fsdecode(content))
    else:
        with target.open("wb") as file:
            file.write(content)
            os.fchmod(file.fileno(), 0o755 if mode == EXECUTABLE else 0o644)
    return replaced


def take_away(root: Path, path: str, remove: Callable[[Path], None] = remove) -> None:
    """Removes a file, and the folders that this empties, as git does."""
    above = [f"{root}/{folder}" for folder in parents(path)]
    if all(map(is_folder, reversed(above))):
        remove(root / path)
        with suppress(OSError):  # at the first that is not empty
            for folder in above:
                Path(folder).rmdir()


def content_of(path: Path) -> tuple[str, bytes]:
    """A file's or link's mode and content, as git would store them."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return LINK, os.readlink(bytes(path))  # noqa: PTH115 - pathlib would drop a ./ or a final /
    return file_mode(mode), path.read_bytes()


def content_below(root: Path, path: str, most_bytes: int) -> tuple[str, bytes]:
    """Like `content_of`, where a running command may put a link or a pipe in the way at any moment."""
    *folders, name = path.split("/")
    with ExitStack() as opened:
        above = None
        for folder in (str(root), *folders):
            above = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=above)
            opened.callback(os.close, above)
        if stat.S_ISLNK(os.lstat(name, dir_fd=above).st_mode):
            return LINK, os.readlink(os.fsencode(name), dir_fd=above)
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=above)
        opened.callback(os.close, descriptor)
        info = os.fstat(descriptor)
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file_mode(info.st_mode), file.read(min(info.st_size, most_bytes))


def file_mode(mode: int) -> str:
    return EXECUTABLE if mode & stat.S_IXUSR else FILE


def walk(root: Path, skip: Skip, under: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Files and links, by path from the root. `skip` gets each path, and whether it is a folder."""
    folders = [under]
    while folders:
        folder = folders.pop()
        prefix = f"{folder}/" if folder else ""
        with os.scandir(f"{root}/{folder}") as children:
            for child in children:
                path, is_folder = prefix + child.name, child.is_dir(follow_symlinks=False)
                if skip(path, is_folder):
                    continue
                if is_folder:
                    folders.append(path)
                elif child.is_file(follow_symlinks=False) or child.is_symlink():
                    yield path, child.stat(follow_symlinks=False)


def names_below(root: Path, folder: str) -> list[str]:
    """Like `walk`, but without a look at any file."""
    names = []

    def skip(path: str, is_folder: bool) -> bool:
        if not is_folder:
            names.append(path)
        return not is_folder

    list(walk(root, skip, folder))
    return names


def _start(*words: str | Path, cwd: Path | None = None) -> subprocess.Popen[bytes]:
    # In a session of its own, so that Ctrl-C reaches the runner alone.
    nothing = subprocess.DEVNULL
    return subprocess.Popen(
        words, cwd=cwd, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True
    )
