"""What bears on a step, and is not in the journal."""

import posixpath
from collections.abc import Sequence
from itertools import takewhile

from runner.api.replay.wording import spelled
from runner.core.ids import content_digest
from runner.core.secrets import REDACTED
from runner.git.repository import EXECUTABLE, FILE, mode_of
from runner.mission.brief import Brief
from runner.models.messages import Part
from runner.spec.kinds.base import Fields
from runner.spec.kinds.git import GIT
from runner.spec.layout import MAX_FILE_BYTES
from runner.tools.builtin.patterns import is_glob
from runner.tools.desk import TaskDesk
from runner.tools.tool import ToolError, decoded
from runner.workspace.changes import parents


def settings_of(brief: Brief, agent: str) -> str:
    """What could change an agent's replies, though its prompts do not show it."""
    servers = brief.pinned.catalog.servers
    parts: dict[str, object] = {}
    for seat in (each for each in brief.seats if each.name == agent):
        request = {"maxOutputTokens": seat.agent.max_output_tokens, "reasoning": seat.agent.reasoning}
        parts[f"settings as {seat.role}"] = request | {"options": seat.agent.options}
        for name in seat.agent.mcp_servers:
            parts[f"McpServer {name}"] = _written(servers[name], "approval", "tools", "timeout")
            parts |= _scripts(brief, servers[name].args, servers[name].command, servers[name].cwd)
    return spelled(parts)


def terms_of(brief: Brief, tool: str) -> str:
    """What could change the result of a call that is not made again."""
    spec, workspace = brief.pinned.catalog.tools.get(tool), brief.mission.workspace
    if tool == "run":
        return spelled({"workspace": _written(workspace).get("env")})
    if tool == GIT and not spec:
        return spelled({f"workspace {name}": _written(workspace).get(name) for name in ("git", "env")})
    written = spec and _written(spec, "approval", "description", "parameters")
    return spelled({f"Tool {tool}": written} | _scripts(brief, spec.command if spec else []))


def _scripts(
    brief: Brief, words: Sequence[str], program: str | None = None, folder: str | None = None
) -> dict[str, object]:
    """A digest of each of the repository's files that a command names."""
    files = brief.pinned.files
    paths = {posixpath.normpath(posixpath.join(folder or "", word)) for word in (program, *words) if word}
    contents = files.read(
        path for path in sorted(paths) if path.isprintable() and len(path) < 255 and files.has(path)
    )
    # A work tree gives no more of a file than that.
    return {
        path: content_digest(content[:MAX_FILE_BYTES].replace(b"\r\n", b"\n"))
        for path, content in contents.items()
    }


def _written(spec: Fields, *but: str) -> dict[str, object]:
    return spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=set(but))


async def beyond_the_journal(desk: TaskDesk, call: Part, briefs: tuple[Brief, Brief]) -> str | None:
    """Why a file tool's result may differ although nothing has changed."""
    try:
        path = posixpath.normpath(decoded(call.text, "").get("path") or ".")
    except (ToolError, AttributeError, TypeError):
        return None
    if REDACTED in call.text:
        return "had a secret in its arguments"
    path = "/".join(takewhile(lambda part: not is_glob(part), path.split("/"))) or "."
    copy, files = desk.copy, desk.task.start | desk.task.files
    entries = (copy.base.entry(each, files) for each in (path, *parents(path)))
    is_linked = any(entry and mode_of(entry) not in (FILE, EXECUTABLE) for entry in entries)
    if path.startswith("/") or is_linked or copy.ignores(path):
        return "looked at files that the journal does not hold, such as ignored ones"
    pinned, now = briefs
    if pinned.mission.workspace.setup and pinned.pinned.catalog.policies == now.pinned.catalog.policies:
        return "looked at files that `setup` may have made or changed"
    return None
