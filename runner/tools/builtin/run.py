import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from runner.tools.builtin.output import MAX_BYTES, head, size, spell, tail
from runner.tools.builtin.read import Read
from runner.tools.builtin.text import printable
from runner.tools.tool import Arguments, Desk, Tool, ToolError

HEAD_BYTES = MAX_BYTES // 3  # a command's verdict is usually at its end
TERMINAL_CODE = re.compile(
    r"""
      \x1b \[ [0-?]* [ -/]* [@-~]              # colours and cursor moves
    | \x1b \] [^\x07\x1b\n]*                   # titles and links, up to their terminator
    | \x1b [ -/]* [0-~]                        # short escapes
    | [\x00-\x08\x0b\x0c\x0e-\x1f\x7f]         # control characters, but for tab, LF and CR
    """,
    re.VERBOSE,
)


class Run(Arguments):
    command: str = Field(min_length=1, description="A shell command or script.")


async def run(desk: Desk, call: Run) -> str:
    if "\0" in call.command:
        raise ToolError(
            "The command holds a NUL character, which no shell accepts. Use printf '\\0' for one."
        )
    outcome = await desk.run(call.command)
    output = _as_displayed(outcome.output)
    if size(output) > MAX_BYTES:
        output = _abridge(output, await desk.keep_output(output))
    verdict = (
        "Stopped before it finished." if outcome.exit_code is None else f"Exit code {outcome.exit_code}."
    )
    report = f"{verdict}\n{output}" if output else f"{verdict} No output."
    if outcome.exit_code != 0:
        raise ToolError(report)
    return report


def _as_displayed(output: str) -> str:
    """Without terminal codes, and with only the last state of each progress bar."""
    lines = TERMINAL_CODE.sub("", printable(output)).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).rstrip("\n")


def _abridge(output: str, kept_at: str) -> str:
    start, end = head(output, HEAD_BYTES), tail(output, MAX_BYTES - HEAD_BYTES)
    first, last = start.count("\n") + 1, output.count("\n") - end.count("\n") + 1
    rest = spell("read", Read(path=kept_at, start=first, end=last))
    return f"{start}\n[Cut from line {first} to line {last}. Search that part, or get it with: {rest}]\n{end}"


_OFFLINE = "There is no network, so nothing can be downloaded or installed"
_NO_GIT = (
    "Git is read-only: status, diff and log work. Do not stage or commit, since your changes are "
    "collected from the files."
)
_WITH_GIT = (
    "Git is read-only here, and shows what the `git` tool has done. Only that tool can stage or commit."
)

RUN = Tool(
    "run",
    "Run a shell command in a sandbox and get its exit code and output. Each call is a fresh shell in the "
    "workspace root: files there last, but `cd` and variables do not, and background processes die when the "
    f"call ends, so start a server and use it in one call. {_OFFLINE}; nobody can type input; and time is "
    f"limited. {_NO_GIT} Long output is cut in the middle and saved whole.",
    Run,
    "workspace",
    run,
)


def described(hosts: Sequence[str], *, has_git: bool) -> Tool[Run]:
    allowance = f"The network reaches only {', '.join(hosts)}, by HTTP or HTTPS through the proxy that is set"
    text = RUN.description.replace(_OFFLINE, allowance) if hosts else RUN.description
    return replace(RUN, description=text.replace(_NO_GIT, _WITH_GIT) if has_git else text)
