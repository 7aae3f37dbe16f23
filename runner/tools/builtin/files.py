"""Finding what a path names, and saying what is wrong when it names nothing of use."""

import asyncio
import posixpath
from difflib import get_close_matches
from itertools import takewhile

from runner.tools.builtin.patterns import is_glob, matching
from runner.tools.builtin.text import decode, is_binary, printable
from runner.tools.tool import Desk, ToolError

MAX_SUGGESTIONS = 5


def text_of(path: str, content: bytes) -> str:
    if is_binary(content):
        kind = "UTF-16 text" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "binary"
        raise ToolError(
            f"{path} is {kind} ({len(content):,} bytes), and this tool handles only UTF-8 text. "
            "Only a command can inspect or change it."
        )
    return decode(content)


async def files_in(desk: Desk, path: str) -> list[str]:
    """The files below a folder, or those that match a glob."""
    if found := await desk.paths(path):
        return found
    if is_glob(path):
        if found := await _expand(desk, path):
            return found
        raise ToolError(f"No file matches {path}. `*` stays within a folder and `**` crosses folders.")
    if posixpath.normpath(path) == ".":
        return []
    raise await missing(desk, path)


async def missing(desk: Desk, path: str) -> ToolError:
    near = await asyncio.to_thread(_near_names, path, await desk.paths())
    advice = f"Did you mean {printable(' or '.join(near))}?" if near else 'Read "." to see what there is.'
    return ToolError(f"{path} does not exist, or is a folder without files. {advice}")


async def _expand(desk: Desk, glob: str) -> list[str]:
    parts = posixpath.normpath(glob).split("/")
    folder = list(takewhile(lambda part: not is_glob(part), parts))
    paths = await desk.paths("/".join(folder) or ".")
    if len(parts) == 1:
        parts.insert(0, "**")
    # The desk answers from the root, though the model may have written an absolute path.
    while paths and folder and not paths[0].startswith("/".join(folder) + "/"):
        del folder[0], parts[0]
    return await asyncio.to_thread(matching, paths, "/".join(parts))


def _near_names(path: str, paths: list[str]) -> list[str]:
    by_name: dict[str, list[str]] = {}
    for known in [*paths, *sorted({posixpath.dirname(file) for file in paths} - {""})]:
        by_name.setdefault(posixpath.basename(known).lower(), []).append(known)
    names = get_close_matches(posixpath.basename(path.rstrip("/")).lower(), by_name, MAX_SUGGESTIONS, 0.75)
    return get_close_matches(path, [known for name in names for known in by_name[name]], MAX_SUGGESTIONS, 0)
