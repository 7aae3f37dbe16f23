"""What set-up added to a folder, kept so that it can be put into any other."""

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from runner.workspace import disk


def keep(checkout: Path, folder: Path, seen_at: Path, secrets: list[str], kept: Path) -> None:
    """Moves them out of `folder`, which commands saw at `seen_at`."""
    kept.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=kept.parent))
    files = draft / "files"
    files.mkdir()
    disk.unlock(folder)
    made = _additions(checkout, folder)
    for path in made:
        (files / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).rename(files / path)
    masks = {secret: b"*" * len(secret) for secret in map(os.fsencode, secrets)}
    anchored = []
    if masks or seen_at == folder:
        for path, _ in list(disk.walk(files, lambda *_: False)):
            if bytes(folder) in _replace(files, path, masks):
                anchored.append(path)
    (draft / "index.json").write_text(json.dumps({"made": made, "anchored": anchored, "at": str(folder)}))
    try:
        draft.rename(kept)
    except OSError:
        # Another process made the same set-up meanwhile.
        disk.remove(draft)


def install(kept: Path, folder: Path) -> set[str]:
    """Gives the topmost paths that it added."""
    os.utime(kept)
    index = json.loads((kept / "index.json").read_text())
    disk.copy(kept / "files", folder)
    # Scripts and editable installs name the folder. With paths of one length, binary files survive this too.
    for path in index["anchored"]:
        _replace(folder, path, {os.fsencode(index["at"]): bytes(folder)})
    return set(index["made"])


def _replace(root: Path, path: str, replacements: Mapping[bytes, bytes]) -> bytes:
    """Gives the new content. The file's mode and time stay, since build tools go by them."""
    file = root / path
    mode, before = disk.content_of(file)
    content = before
    for old, new in replacements.items():
        content = content.replace(old, new)
    if content != before:
        info = file.lstat()
        disk.place(root, path, mode, content)
        os.utime(file, ns=(info.st_atime_ns, info.st_mtime_ns), follow_symlinks=False)
    return content


def _additions(checkout: Path, folder: Path) -> list[str]:
    """The topmost paths that the folder has and the checkout lacks."""
    made = []

    def skip(path: str, is_folder: bool) -> bool:
        original = checkout / path
        if not os.path.lexists(original):
            made.append(path)
        return not is_folder or original.is_symlink() or not original.is_dir()

    list(disk.walk(folder, skip))
    return made
