import posixpath
from collections import Counter

from pydantic import Field

from runner.tools.builtin.files import files_in, text_of
from runner.tools.builtin.output import MAX_BYTES, count, fitting, head, numbered, spell
from runner.tools.builtin.patterns import is_glob
from runner.tools.builtin.text import lines_of, plain, printable
from runner.tools.tool import Arguments, Desk, Tool, ToolError

MAX_FLAT_LISTING = 200


class Read(Arguments):
    path: str = Field(description='A file, a folder ("." is the root) or a glob such as src/**/*.py.')
    start: int = Field(1, description="First line, from 1. -50 gives the last 50 lines.")
    end: int | None = Field(None, description="Last line, included.")
    column: int = Field(1, description="Where to go on within a line that was cut.")


async def read(desk: Desk, call: Read) -> str:
    path = call.path or "."
    content = await desk.read(path)
    if content is not None:
        lines = lines_of(plain(text_of(path, content)))
        return _page(call, lines, with_numbers=True) if lines else "[The file is empty.]"
    files = await files_in(desk, path)
    if len(files) > MAX_FLAT_LISTING and not is_glob(path):
        files = _top_level(files)
    return _page(call, [*map(printable, files)], with_numbers=False) if files else "[There are no files yet.]"


def _top_level(files: list[str]) -> list[str]:
    folder = posixpath.join(posixpath.commonpath(files), "")
    entries = Counter("".join(file.removeprefix(folder).partition("/")[:2]) for file in files)
    return [
        f"{folder}{entry} ({count(held, 'file')})" if entry.endswith("/") else folder + entry
        for entry, held in entries.items()
    ]


def _page(call: Read, lines: list[str], *, with_numbers: bool) -> str:
    first, last = _line_range(call, len(lines))
    skipped = max(call.column - 1, 0)
    wanted = [lines[first - 1][skipped:], *lines[first:last]]
    shown = fitting(map(numbered, range(first, last + 1), wanted) if with_numbers else wanted)
    if not shown:
        piece = head(wanted[0], MAX_BYTES - len(numbered(first, "\n")))
        reached = skipped + len(piece)
        rest = spell("read", call, start=first, column=reached + 1)
        place = f"Line {first} is cut at character {reached} of {len(lines[first - 1])}"
        return f"{numbered(first, piece)}\n[{place}. For the rest: {rest}]"
    following = first + len(shown)
    place = f"Lines {first}-{following - 1} of {len(lines)}"
    if following <= last:
        shown.append(f"[{place}. For the rest: {spell('read', call, start=following, column=1)}]")
    elif len(shown) < len(lines):
        shown.append(f"[{place}.]")
    return "\n".join(shown)


def _line_range(call: Read, total: int) -> tuple[int, int]:
    first, last = (line + total + 1 if line < 0 else line for line in (call.start, call.end or total))
    first = max(first, 1)
    if first > total:
        raise ToolError(f"`start` is {first}, but {call.path} has only {count(total, 'line')}.")
    if last < first:
        raise ToolError(f"`end` ({last}) is before `start` ({first}). It is a line number, not a count.")
    return first, min(last, total)


READ = Tool(
    "read",
    "Read a text file, or list the files in a folder or matching a glob. Paths start at the workspace root. "
    "Each line of a file comes after its number and a tab, which are not part of the file. A long result "
    "ends with the call that gets the rest. Several reads and searches in one reply run at once.",
    Read,
    "read",
    read,
)
