"""What came of Tests, in words, as JSON and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from runner.api.testing.junit import Case, junit
from runner.api.testing.verdicts import Attempt, Verdict
from runner.cli import output, progress
from runner.core.clock import format_duration
from runner.core.text import dollars, indented, plural, printable
from runner.history import narration
from runner.run.events import Event
from runner.run.state import RunState
from runner.spec.problems import Problem


class Reporter:
    def __init__(self, folder: Path, *, is_quiet: bool, with_transcripts: bool) -> None:
        """The folder keeps the latest transcripts of each Test, since a live run cannot be had again."""
        self._folder, self._is_quiet, self._with_transcripts = folder, is_quiet, with_transcripts
        self._cases: list[Case] = []
        self._rows: list[dict[str, object]] = []

    def event(self, state: RunState, event: Event) -> None:
        """Steps are told in the transcript."""

    def notice(self, text: str) -> None:
        output.note(text)

    def show(self, verdict: Verdict) -> None:
        transcripts = [_transcript(each) for each in verdict.attempts]
        files = [self._keep(verdict.name, number, text) for number, text in enumerate(transcripts, 1)]
        failed = [text for text, each in zip(transcripts, verdict.attempts, strict=True) if each.failures]
        report = "\n".join(_report(verdict, files))
        self._cases.append(
            Case(verdict.name, verdict.file, verdict.status, verdict.seconds, report, "".join(failed[:1]))
        )
        self._rows.append(_row(verdict, files))
        for text in transcripts if self._with_transcripts else ():
            output.note(text)
        if self._is_quiet:
            return
        output.result(
            f"{verdict.status.upper():7} {verdict.name} ({verdict.sort}, {format_duration(verdict.seconds)})"
        )
        if report:
            output.result(indented(report))
        if verdict.exit_code and output.in_github_actions():
            print(
                Problem(verdict.file, verdict.line, f"{verdict.name}: {printable(report)}", "").annotation(),
                flush=True,
            )

    def conclude(self, file: Path | None, spent_usd: float | None) -> None:
        if file:
            file.write_bytes(junit(self._cases))
        if self._is_quiet:
            output.json(self._rows)
        counts = [
            plural(count, status) if status == "error" else f"{count} {status}"
            for status, count in Counter(each.status for each in self._cases).items()
        ]
        spent = "" if spent_usd is None else f" Live runs spent {dollars(spent_usd)}."
        summary = f"{plural(len(self._cases), 'Test')}{': ' * bool(counts)}{', '.join(counts)}.{spent}"
        (output.note if self._is_quiet else output.result)(summary)

    def _keep(self, name: str, number: int, transcript: str) -> Path:
        (file := self._folder / name / f"{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(printable(transcript) + "\n", encoding="utf-8")
        return file


def _report(verdict: Verdict, files: list[Path]) -> Iterator[str]:
    runs = len(verdict.attempts)
    if verdict.is_skipped:
        yield "It calls real models, so it runs only with --live."
    if verdict.error:
        yield f"{verdict.error.cause} {verdict.error.suggestion}".strip()
    elif verdict.sort == "live" and runs:
        cost = dollars(sum(each.usd or 0 for each in verdict.attempts))
        rates = f"{verdict.passes / runs:.0%}, of {verdict.pass_rate:.0%} needed"
        yield f"{verdict.passes} of {plural(runs, 'run')} passed ({rates}), for {cost}."
    for number, (attempt, file) in enumerate(zip(verdict.attempts, files, strict=True), 1):
        if attempt.failures:
            lines = [*(each.replace("\n", "\n  ") for each in attempt.failures), f"The transcript: {file}"]
            yield (f"Run {number}:\n{indented(chr(10).join(lines))}" if runs > 1 else "\n".join(lines))
    if verdict.recorded:
        yield f"Wrote {verdict.recorded}. Read it before you commit it."


def _row(verdict: Verdict, files: list[Path]) -> dict[str, object]:
    runs = [
        {
            "failures": list(map(printable, each.failures)),
            "cost_usd": each.usd,
            "transcript": printable(str(file)),
        }
        for each, file in zip(verdict.attempts, files, strict=True)
    ]
    error = verdict.error and printable(f"{verdict.error.cause} {verdict.error.suggestion}".strip())
    return {
        "name": printable(verdict.name),
        "file": printable(verdict.file),
        "sort": verdict.sort,
        "status": verdict.status,
        "error": error,
        "pass_rate": verdict.passes / len(runs) if runs and not verdict.error else None,
        "seconds": verdict.seconds,
        "runs": runs,
    }


def _transcript(attempt: Attempt) -> str:
    lines: list[str] = []
    for event in attempt.journal:
        said, text = narration.describe(event, why=True), narration.full_text(event)
        if said or text:
            lines += filter(None, [progress.line("", event, said or event.type.replace("_", " ")), text])
    return "\n".join(lines)
