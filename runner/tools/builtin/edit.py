import asyncio

from pydantic import Field

from runner.tools.builtin.files import missing, text_of
from runner.tools.builtin.mismatch import explain_absence, explain_ambiguity, line_at
from runner.tools.builtin.output import count
from runner.tools.builtin.text import encode, exact_pattern, plain, restore, usual_ending
from runner.tools.tool import Arguments, Desk, Tool, ToolError


class Edit(Arguments):
    path: str = Field(min_length=1)
    old: str = Field(description="Text now in the file, exactly, with its indentation and no line numbers.")
    new: str = Field(description="What takes its place. Empty deletes it.")
    all: bool = Field(False, description="Replace every occurrence.")


async def edit(desk: Desk, call: Edit) -> str:
    old = plain(call.old)
    if not old:
        raise ToolError(
            "`old` is empty. To insert, put a neighbouring line in both `old` and `new`. "
            "To create a file, use write."
        )
    if call.old == call.new:
        raise ToolError("`old` and `new` are the same, so nothing would change.")
    exact = await _load(desk, call.path)
    text = plain(exact)
    first = text.find(old)
    if first < 0:
        raise ToolError(await asyncio.to_thread(explain_absence, call.path, text, old, call.new))
    if not call.all and text.rfind(old) != first:
        raise ToolError(explain_ambiguity(call.path, text, old))
    ending = usual_ending(exact)
    edited, times = exact_pattern(old).subn(lambda match: restore(call.new, match[0], ending), exact)
    await desk.write(call.path, encode(edited))
    where = "at" if times == 1 else f"in {count(times, 'place')}, from"
    return f"Edited {call.path} {where} line {line_at(text, first)}."


async def _load(desk: Desk, path: str) -> str:
    content = await desk.read(path)
    if content is not None:
        return text_of(path, content)
    if await desk.paths(path):
        raise ToolError(f"{path} is a folder. Name one file in it.")
    raise ToolError(f"{await missing(desk, path)} To create a file, use write.")


EDIT = Tool(
    "edit",
    "Replace one piece of text in a file. `old` must occur exactly once unless `all` is true, so include "
    "enough of the lines around it. Line endings are matched and kept for you.",
    Edit,
    "workspace",
    edit,
)
