from pydantic import Field

from runner.tools.tool import Arguments, Desk, Tool


class RequestFile(Arguments):
    path: str = Field(min_length=1, description="Where to put it in the workspace.")
    description: str = Field(min_length=1, description="What it must hold, in which format, and why.")


async def request_file(desk: Desk, call: RequestFile) -> str:
    await desk.read(call.path)  # so that nobody is asked for a file that could not be put there
    content = await desk.request_file(call.path, call.description)
    await desk.write(call.path, content)
    return f"The file is at {call.path} ({len(content):,} bytes)."


REQUEST_FILE = Tool(
    "request_file",
    "Ask the mission's owner for a file that you need and cannot make. It can take days. "
    "Never ask for a secret.",
    RequestFile,
    "workspace",
    request_file,
)
