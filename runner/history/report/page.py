"""Renders the page. It has no script, and its policy allows nothing but its own style sheet."""

from base64 import b64encode
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256

from jinja2 import Environment
from markupsafe import Markup

from runner.core import clock, templates, text
from runner.core.shipped import FOLDER
from runner.history import sums
from runner.history.report import charts, transcript
from runner.history.report.chapter import Chapter
from runner.history.report.detail import Detail
from runner.history.report.figures import OUTCOMES, Figures
from runner.history.selection import Selection
from runner.run import operations


def render(
    title: str,
    commit: str,
    selection: Selection,
    figures: Figures,
    chapters: Iterable[Chapter],
    detail: Detail,
) -> str:
    """Each run's journal is let go once it is rendered."""
    pages, style = environment(detail), (FOLDER / "page/style.css").read_text(encoding="utf-8")
    run_page, row = pages.get_template("page/run.html.j2"), pages.get_template("page/row.html.j2")
    runs = {
        each.journal.stored.state.id: (Markup(row.render(vars(each))), Markup(run_page.render(vars(each))))
        for each in chapters
    }
    return pages.get_template("page/page.html.j2").render(
        title=title,
        commit=commit,
        made_at=clock.now(),
        selection=selection,
        figures=figures,
        spending=charts.spending(figures),
        outcomes=charts.outcomes(figures),
        runs=runs,
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )


def environment(detail: Detail, way_to_all: str = "<code>--full</code> shows all.") -> Environment:
    """Also the console's. `way_to_all` is HTML, for wherever something is left out."""
    pages = templates.environment().overlay(autoescape=True, finalize=_shown)
    pages.globals |= {"detail": detail, "OUTCOMES": OUTCOMES, "operations": operations}
    pages.globals["way_to_all"] = Markup(way_to_all)
    pages.filters |= {
        "cost": sums.in_words,
        "duration": clock.format_duration,
        "fields": transcript.spelled,
        "line": text.one_line,
        "plural": text.plural,
        "short": _short,
        "shortened": detail.text,
        "when": _when,
    }
    return pages


def _shown(value: object) -> object:
    if isinstance(value, float):
        return f"{round(value, 2):g}"  # only lengths are left as floats
    return text.printable(value) if type(value) is str else value


def _short(count: int) -> str:
    units = ((10**9, "B"), (10**6, "M"), (10**3, "k"))
    return next((f"{count / size:.1f}{unit}" for size, unit in units if count >= size), str(count))


def _when(time: str | datetime, format: str = "%d %b %Y, %H:%M") -> str:
    return f"{datetime.fromisoformat(time) if isinstance(time, str) else time:{format}}".removeprefix("0")
