"""The report's templates and style, with what the console adds."""

from dataclasses import dataclass
from functools import cache

from jinja2 import Environment

from runner.core import text
from runner.core.ids import content_digest
from runner.core.shipped import FOLDER
from runner.history.report import page
from runner.history.report.detail import Detail
from runner.run import amounts, previews
from runner.spec.writing import dump_in_blocks

_ASSETS = {
    "style.css": ("text/css", "page/style.css", "console/style.css"),
    "script.js": ("text/javascript", "console/script.js"),
}


@dataclass(frozen=True)
class Asset:
    type: str
    content: bytes
    address: str  # it changes with the content, so a browser can keep that for good


@cache
def assets() -> dict[str, Asset]:
    found = {}
    for name, (type, *files) in _ASSETS.items():
        content = b"\n".join((FOLDER / each).read_bytes() for each in files)
        found[name] = Asset(type, content, f"/static/{name}?v={content_digest(content)[-12:]}")
    return found


@cache
def environment(is_full: bool = False) -> Environment:
    pages = page.environment(Detail(1, is_full=is_full), '<a href="?full=1">Show all</a>')
    pages.globals |= {"assets": assets(), "amount": amounts.spelled, "parts_of": previews.parts_of}
    pages.filters |= {"exact": text.spelled_out, "yaml": _yaml}
    return pages


def _yaml(value: object) -> str:
    return text.spelled_out(dump_in_blocks(value).decode()).rstrip("\n")
