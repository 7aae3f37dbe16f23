"""The chart of one run, and that of several."""

from collections import Counter

from rich.text import Text

from runner.api.timelines import Timeline
from runner.cli import output
from runner.cli.drawing import chart, sheet
from runner.core.errors import UsageError
from runner.core.text import plural
from runner.history import axis, narration, sums
from runner.history.span import Span, cost_of
from runner.history.timeline import rows
from runner.history.timeline.rows import Row
from runner.models.messages import Json, Part

_WAITS = {"plan": "approve the plan", "action": "allow", "question": "answer", "file": "supply a file"}
_WAITS |= {"budget": "raise the budget", "effect": "settle"}


def one(timeline: Timeline, steps: range | None, *, as_json: bool) -> None:
    run = timeline.run
    found = rows.overview(run) if steps is None else rows.within(run, steps)
    if steps and run.children and not found:
        advice = f"Its steps go from 1 to {len(timeline.stored.events)}."
        raise UsageError(f"{run.name} has nothing to draw among those steps.", advice)
    if as_json:
        kept = {span for top in found for row in top.walk() for span in row.spans}
        return output.json(_about(timeline) | _tree(run, kept if steps else set(run.walk())))
    if not found:
        return sheet.show(heading(timeline))
    ends = [span for top in found for row in top.walk() if not row.children for span in row.spans]
    scale = axis.Axis(min(each.start for each in ends), max(each.end for each in ends), axis.busy(run))
    waits = [span for span in run.children if span.is_idle]
    lines = [
        chart.Line(guide + _label(row.spans), row.spans, _facts(row), waits)
        for guide, row in sheet.guided(found)
    ]
    sheet.show([*heading(timeline), Text(), *chart.draw("WHO AND WHAT", lines, scale)])
    is_folded = any(span.children for span in ends) or len(ends) > len(lines)
    zoom = "`--zoom N-M` lists each call among those steps. " * is_folded
    return output.note(f"{zoom}`--step N` shows a step in full.")


def many(timelines: list[Timeline], total: int, *, as_json: bool) -> None:
    if as_json:
        return output.json([_about(each) | _tree(each.run, set(each.run.children)) for each in timelines])
    if not timelines:
        return output.result("No run matches.")
    lines = []
    for each in timelines:
        run, team = each.run, each.summary.team
        facts = {"TOOK": sheet.took(run.seconds), "COST": sheet.price(run.cost)}
        facts["OUTCOME"] = sheet.outcome(each.summary.phase, run)
        lines.append(chart.Line(sheet.said(run.name) + _who(team or run.agent), [run], facts))
    runs = [each.run for each in timelines]
    busy = (interval for run in runs for interval in axis.busy(run))
    scale = axis.Axis(runs[0].start, max(run.end for run in runs), busy)
    title = f"The latest {len(runs):,} of {total:,} runs" if total > len(runs) else plural(total, "run")
    about = [Text(title, "bold"), Text(sums.in_words(cost_of(runs))), _from(runs[0])]
    drawn = chart.draw("RUN", lines, scale, label_needs=max(len(run.name) for run in runs))
    return sheet.show([*sheet.flowed(about), Text(), *drawn])


def heading(timeline: Timeline) -> list[Text]:
    run, summary = timeline.run, timeline.summary
    idle = axis.length(axis.gaps(run.start, run.end, axis.busy(run))).total_seconds()
    lasted = sheet.took(run.seconds - idle) + Text(" of work")
    if idle >= 1:
        lasted += Text(", and ") + sheet.took(idle) + Text(" of waiting")
    lasted += Text(" so far" * run.is_open)
    phase = sheet.said(f"{summary.phase} ({summary.reason})", output.PHASE_STYLES.get(summary.phase, ""))
    facts = [sheet.said(run.name, "bold"), phase, Text(sums.in_words(run.cost))]
    return [
        *sheet.flowed(facts),
        *sheet.flowed([sheet.said(run.detail)]),
        *sheet.flowed([_from(run), lasted]),
    ]


def fields(span: Span) -> Json:
    names = ("kind", "name", "agent", "task", "seq", "start", "end", "seconds", "outcome", "is_open")
    return {name: getattr(span, name) for name in names} | span.cost


def _tree(span: Span, kept: set[Span]) -> Json:
    return fields(span) | {"children": [_tree(child, kept) for child in span.children if child in kept]}


def _about(timeline: Timeline) -> Json:
    return {name: getattr(timeline.summary, name) for name in ("run", "mission", "team", "phase", "reason")}


def _from(run: Span) -> Text:
    return Text(f"from {run.start:%Y-%m-%d %H:%M:%S} UTC", "dim")


def _who(name: str | None) -> Text:
    return Text(" ") + sheet.said(name, "dim") if name else Text()


def _label(spans: list[Span]) -> Text:
    span = spans[0]
    if len(spans) > 1 and not span.is_idle:
        tools = Counter(each.name for each in spans if each.kind == "tool").most_common()
        return sheet.said(", ".join(f"{count} {name}" for name, count in tools) or f"{len(spans)} calls")
    match span.kind:
        case "round":
            return sheet.said(span.name, "bold")
        case "task" | "review":
            return sheet.said(span.name) + _who(span.agent)
        case "model":
            return sheet.said(span.name, "dim")
        case "tool":
            return sheet.said(narration.call(Part("call", span.detail, span.name)))
        case "wait" | "pause":
            about = f"{_WAITS.get(span.name, span.name)} {span.detail * (len(spans) == 1)}"
            words = f"person: {about}" if span.kind == "wait" else f"pause: {span.name}"
            return sheet.said(f"{words} ({len(spans)} times)" if spans[1:] else words, "yellow")
    return sheet.said(f"{span.kind}: {span.name}")


def _facts(row: Row) -> dict[str, Text]:
    spans, first = row.spans, row.spans[0]
    hidden = [each for span in spans for each in span.walk()] if not row.children else spans
    seqs = sorted(each.seq for each in hidden)
    outcome = sheet.outcome(first.outcome, first)
    if len(spans) > 1:
        failed = sum(span.has_failed for span in spans)
        outcome = Text(f"{failed} failed" if failed else "", "red")
    elif (first.kind, first.name, first.outcome) == ("wait", "question", "approved"):
        outcome = sheet.outcome("answered", first)
    elif first.kind in ("model", "tool") and first.outcome == "ok":
        outcome = Text()
    return {
        "STEP": Text(f"{seqs[0]}-{seqs[-1]}" if seqs[1:] else str(seqs[0]), "dim"),
        "TOOK": sheet.took(sum(span.seconds for span in spans)),
        "COST": sheet.price(cost_of(spans)),
        "OUTCOME": outcome,
    }
