"""A pass, or the preview of one, as Markdown for a job summary or a pull request."""

from urllib.parse import quote

from runner.api.deciding import pending
from runner.api.previewing import Preview
from runner.core import templates
from runner.core.text import printable
from runner.reconcile.reconciler import Outcome


def of_pass(outcome: Outcome) -> str:
    runs = outcome.advanced | outcome.world.active
    return _render(
        "summary",
        waiting=pending(outcome.world),
        advanced=[runs[run] for run in outcome.advanced],
        others=[run for run in runs.values() if run.run not in outcome.advanced],
        left=list(outcome.left.values()),
        errors=list(outcome.errors.values()),
        problems=outcome.world.problems,
    )


def of_plan(preview: Preview) -> str:
    return _render("plan", changes=[each for each in preview.actions if each.verb != "wait"], **vars(preview))


def _render(template: str, **facts: object) -> str:
    environment = templates.environment()
    environment.filters["address"] = lambda url: quote(url, safe=":/%")
    return printable(environment.get_template(f"ci/{template}.md.j2").render(facts)).strip() + "\n"
