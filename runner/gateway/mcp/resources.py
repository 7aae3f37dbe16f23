"""What has a URI: runs, their workspaces, requests, and the views of SQL."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from mcp.shared.uri_template import UriTemplate
from pydantic import TypeAdapter, ValidationError

from runner.api.service import approvals, files, querying, runs, streams
from runner.api.service.refusals import Refusal
from runner.core.text import one_line
from runner.gateway.assisting import in_words
from runner.gateway.mcp.tool import Call, as_text
from runner.shapes.base import Id, Page

ItemT = TypeVar("ItemT")
MOST_ITEMS = 10_000
JSON, TEXT = "application/json", "text/plain"
_ID = TypeAdapter(Id)


@dataclass(frozen=True)
class Kind:
    name: str
    template: UriTemplate
    description: str
    mime_type: str | None  # none for a file, which may be anything
    fetch: Callable[..., Awaitable[str | bytes]]


async def _run(call: Call, run: str) -> str:
    return as_text((await runs.detail(call.service, call.caller, run)).model_dump(mode="json"))


async def _log(call: Call, run: str) -> str:
    page = await streams.logs(call.service, call.caller, run, MOST_ITEMS)
    return _lines(page, lambda each: f"{each.time} {in_words(each, 2000)}", "Query the view `events`.")


async def _diff(call: Call, run: str) -> str:
    return (await files.diff(call.service, call.caller, run)).data.decode(errors="backslashreplace")


async def _tree(call: Call, run: str, path: str = "") -> str:
    page = await files.tree(call.service, call.caller, run, path or ".", limit=MOST_ITEMS)
    return _lines(page, lambda each: as_text(each.path)[1:-1], "Read one folder, as in files/src/.")


async def _file(call: Call, run: str, path: str) -> str | bytes:
    if not path or path.endswith("/"):
        return await _tree(call, run, path)
    return (await files.file(call.service, call.caller, run, path)).data


async def _artifact(call: Call, run: str, path: str) -> bytes:
    return (await files.artifact(call.service, call.caller, run, path)).data


async def _request(call: Call, request: str) -> str:
    """The digest comes last, so that whoever has it has been through the subject."""
    asked = (await approvals.get(call.service, call.caller, request)).model_dump(mode="json")
    digest = asked.pop("digest")
    return as_text(asked | {"digest": digest})


async def _sql(call: Call) -> str:
    lines = ["Views:"]
    for view in await querying.schema(call.service, call.caller):
        columns = ", ".join(f"{each.name} {each.type}" for each in view.columns)
        lines.append(f"- {view.name}({columns}): {view.description}")
    saved = (await querying.listed(call.service, call.caller, MOST_ITEMS)).items
    lines += ["Saved queries:" if saved else "There is no saved query."]
    lines += [f"- {each.name}({as_text(each.parameters)}): {each.description or ''}" for each in saved]
    return "\n".join(lines)


def _lines(page: Page[ItemT], line: Callable[[ItemT], str], advice: str) -> str:
    rest = [f"[These are the first {MOST_ITEMS:,}. {advice}]"] * bool(page.next)
    return "".join(f"{each}\n" for each in [*map(line, page.items), *rest])


KINDS = [
    Kind(name, UriTemplate.parse(f"runner://{template}"), description, mime_type, fetch)
    for name, template, description, mime_type, fetch in (
        ("run", "runs/{run}", "A run: its goal, phase, steps, answer and output.", JSON, _run),
        ("log", "runs/{run}/log", "What happened in a run, a line for each step.", TEXT, _log),
        ("diff", "runs/{run}/diff", "What a run has changed so far, as a patch.", "text/x-diff", _diff),
        ("workspace", "runs/{run}/files", "The paths in a run's workspace.", TEXT, _tree),
        ("file", "runs/{run}/files/{+path}", "A file of it, or with a last /, a folder.", None, _file),
        ("artifact", "runs/{run}/artifacts/{+path}", "An artifact or a material of a run.", None, _artifact),
        ("request", "requests/{request}", "A request to a person, in full, and its outcome.", JSON, _request),
        ("sql", "sql", "The views and the saved queries that the tool query takes.", TEXT, _sql),
    )
]


def resolve(uri: str) -> tuple[Kind, dict[str, str]]:
    """None has a query or a fragment, so a path can have their signs as they are."""
    escaped = uri.replace("?", "%3F").replace("#", "%23")
    for kind in KINDS:
        if (found := kind.template.match(escaped, max_uri_length=15_000)) is not None:
            values = {name: str(value) for name, value in found.items()}
            if "\0" not in values.get("path", "") and all(is_id(values[n]) for n in values.keys() - {"path"}):
                return kind, values
    forms = ", ".join(str(each.template) for each in KINDS)
    raise Refusal("not_found", f"There is no resource {one_line(uri)!r}.", f"The forms are {forms}.")


async def content(call: Call, uri: str) -> tuple[Kind, str | bytes]:
    """Bytes only if it is not text."""
    kind, values = resolve(uri)
    found = await kind.fetch(call, **values)
    try:
        return kind, found.decode() if isinstance(found, bytes) and b"\0" not in found else found
    except UnicodeDecodeError:
        return kind, found


def is_id(text: str) -> bool:
    try:
        return bool(_ID.validate_python(text))
    except ValidationError:
        return False
