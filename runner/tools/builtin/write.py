from pydantic import Field

from runner.tools.builtin.output import count
from runner.tools.builtin.text import BOM, decode, encode, is_binary, lines_of, restore, usual_ending
from runner.tools.tool import Arguments, Desk, Tool


class Write(Arguments):
    path: str = Field(min_length=1)
    content: str = Field(description="The whole file.")


async def write(desk: Desk, call: Write) -> str:
    before = await desk.read(call.path)
    after = encode(
        _in_style_of(decode(before), call.content) if before and not is_binary(before) else call.content
    )
    if after == before:
        return f"{call.path} already has this content."
    await desk.write(call.path, after)
    verb = "Created" if before is None else "Replaced"
    return f"{verb} {call.path} ({count(len(lines_of(call.content)), 'line')})."


def _in_style_of(exact: str, content: str) -> str:
    mark = BOM if exact.startswith(BOM) else ""
    return mark + restore(content.removeprefix(mark), exact.removeprefix(mark), usual_ending(exact))


WRITE = Tool(
    "write",
    "Create a file, with any missing folders, or replace all of one. An existing file keeps its line endings "
    "and mode. To change part of a file, use edit.",
    Write,
    "workspace",
    write,
)
