"""Packs the runner that is running, so that a host gets this very code and no index needs to have it."""

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import runner
from runner.api.pinning import DISTRIBUTION
from runner.core import shipped

_WHEEL = b"Wheel-Version: 1.0\nGenerator: runner\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def packed() -> tuple[str, bytes]:
    """The file's name and content. The same code gives the same bytes."""
    own = metadata.distribution(DISTRIBUTION)
    stem = f"{DISTRIBUTION.replace('-', '_')}-{own.version}"
    info = f"{stem}.dist-info"
    files = dict(
        [*_files(Path(runner.__file__).parent, "runner"), *_files(shipped.FOLDER, "runner/templates")]
    )
    for name in ("METADATA", "entry_points.txt"):
        files[f"{info}/{name}"] = (own.read_text(name) or "").encode()
    files[f"{info}/WHEEL"] = _WHEEL
    lines = (f"{path},sha256={_hash(content)},{len(content)}\n" for path, content in files.items())
    files[f"{info}/RECORD"] = f"{''.join(lines)}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED, 1)
    return f"{stem}-py3-none-any.whl", buffer.getvalue()


def constraints() -> str:
    """The versions here of all that the runner may import. A local build's label is on no index."""
    pins, seen, waiting = list[str](), set[str](), {DISTRIBUTION}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        with suppress(metadata.PackageNotFoundError):  # it is for an extra, or for another system
            facts = metadata.metadata(name)
            pins += [f"{name}=={facts['Version'].partition('+')[0]}\n"] * (name != DISTRIBUTION)
            waiting |= set(map(_name_in, facts.get_all("Requires-Dist") or ()))
    return "".join(sorted(pins))


def _files(folder: Path, place: str) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and "__pycache__" not in path.relative_to(folder).parts:
            yield f"{place}/{path.relative_to(folder)}", path.read_bytes()


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def _name_in(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
