import asyncio
import os
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from pydantic import Field

from runner.tools.builtin.files import files_in, text_of
from runner.tools.builtin.output import count, fitting, spell
from runner.tools.builtin.patterns import Regex, compile_regex, matching
from runner.tools.builtin.text import BOM, decode, encode, is_binary, printable
from runner.tools.tool import Arguments, Desk, Tool, ToolError

MAX_MATCHES = 100
MAX_FILE_BYTES = 10_000_000
MAX_LINE_CHARACTERS = 300

Source = tuple[str, bytes]


class Search(Arguments):
    pattern: str = Field(min_length=1, description="A regular expression (RE2), matched within each line.")
    path: str = Field(".", description="Only this file or folder.")
    glob: str = Field("", description="Only files such as *.py or tests/**/*.{ts,tsx}. A leading ! excludes.")
    ignore_case: bool = False
    skip: int = Field(0, ge=0, le=1_000_000, description="Matches to pass over, to get the next ones.")


async def search(desk: Desk, call: Search) -> str:
    regex = compile_regex(call.pattern, ignore_case=call.ignore_case)
    path = call.path or "."
    content = await desk.read(path)
    if content is not None:
        text_of(path, content)
        return await asyncio.to_thread(_report, call, regex, [(path, content)], 1)
    paths = await files_in(desk, path)
    if call.glob:
        paths = await asyncio.to_thread(_narrow, paths, call.glob)
    too_large: list[str] = []
    sources = _text_files(await desk.root(), paths, too_large)
    report = await asyncio.to_thread(_report, call, regex, sources, len(paths))
    if too_large:
        names = printable(", ".join(too_large[:5]))
        report += (
            f"\n[Passed over {count(len(too_large), 'large file')}; give one as `path` to search it: {names}]"
        )
    return report


def _narrow(paths: list[str], glob: str) -> list[str]:
    named = set(matching(paths, "**/" + glob.removeprefix("!").removeprefix("./")))
    if kept := [path for path in paths if (path in named) != glob.startswith("!")]:
        return kept
    raise ToolError(f"The glob {glob} leaves none of the {count(len(paths), 'file')}. Widen it or omit it.")


def _text_files(root: Path, paths: list[str], too_large: list[str]) -> Iterator[Source]:
    """Follows no link, be it the file or a folder above it. Paths stay strings: `Path` triples the time."""
    base = os.path.realpath(root)
    is_direct = cache(lambda folder: os.path.realpath(folder) == folder)
    for path in paths:
        location = f"{base}/{path}"
        try:
            status = os.lstat(location)
            if not (stat.S_ISREG(status.st_mode) and is_direct(location.rpartition("/")[0])):
                continue
            if status.st_size > MAX_FILE_BYTES:
                too_large.append(path)
                continue
            with open(location, "rb", buffering=0) as file:  # noqa: PTH123
                content = file.read()
        except OSError:  # deleted or unreadable
            continue
        if not is_binary(content):
            yield path, content


def _report(call: Search, regex: Regex, sources: Iterable[Source], file_count: int) -> str:
    hits = (hit for path, content in sources for hit in _hits(regex, path, content))
    found = list(islice(hits, call.skip, call.skip + MAX_MATCHES + 1))
    if not found:
        which = f"No matches after the first {call.skip}" if call.skip else "No matches"
        hint = " A match cannot span lines." if "\\n" in call.pattern or "\n" in call.pattern else ""
        return f"{which} in {count(file_count, 'file')}.{hint}"
    shown = fitting(found[:MAX_MATCHES])
    if len(shown) < len(found):
        rest = spell("search", call, skip=call.skip + len(shown))
        shown.append(f"[There are more. Narrow the search, or get the next ones: {rest}]")
    return "\n".join(shown)


def _hits(regex: Regex, path: str, content: bytes) -> Iterator[str]:
    content = content.removeprefix(encode(BOM)).replace(b"\r\n", b"\n")
    number, position = 1, 0
    while position < len(content) and (match := regex.search(content, position)):
        start = content.rfind(b"\n", 0, match.start()) + 1
        if start == len(content):  # an empty match after the last line
            return
        end = content.find(b"\n", match.start())
        end = len(content) if end < 0 else end
        number += content.count(b"\n", position, start)
        line = _around(decode(content[start:end]), len(decode(content[start : match.start()])))
        yield printable(f"{path}:{number}:{line}")
        number, position = number + 1, end + 1


def _around(line: str, offset: int) -> str:
    if len(line) <= MAX_LINE_CHARACTERS:
        return line
    start = max(offset - MAX_LINE_CHARACTERS // 3, 0)
    return f"[part of a long line, from column {start + 1}] {line[start : start + MAX_LINE_CHARACTERS]}"


SEARCH = Tool(
    "search",
    "Find the lines that match a pattern in the workspace's text files, as path:line:text. Files that git "
    "ignores are searched only when `path` names them. To find files by name, read a glob.",
    Search,
    "read",
    search,
)
