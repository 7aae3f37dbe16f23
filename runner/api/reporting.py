"""Writes the history as a page."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.api.diffing import Diffs
from runner.core.errors import UsageError
from runner.core.ids import nonce
from runner.history import journals
from runner.history.report import chapter, figures, page
from runner.history.report.detail import Detail
from runner.history.report.patch import Missing
from runner.history.selection import Selection
from runner.reconcile.past import Past


@dataclass
class Written:
    out: str
    runs: int
    detailed: list[str]
    missing_diffs: list[str]
    bytes: int = 0


def check_place(out: Path) -> None:
    if str(out) == "-":
        raise UsageError("The page goes to a file.", "Name one, such as report.html.")
    if out.is_dir():
        raise UsageError(f"{out} is a folder.", f"Name a file, such as {out / 'index.html'}.")


def write(past: Past, selection: Selection, detail: Detail, out: Path, title: str | None) -> Written:
    written, html = drawn(past, selection, detail, title)
    _save(out, html)
    return replace(written, out=str(out))


def drawn(past: Past, selection: Selection, detail: Detail, title: str | None) -> tuple[Written, bytes]:
    state, diffs = past.world.state, Diffs(past)
    sums = figures.of(past.history, selection, detail.runs)
    written = Written("", sums.total["runs"], sums.latest, [])

    def chapters() -> Iterator[chapter.Chapter]:
        for done, journal in enumerate(journals.read(state, sums.latest), 1):
            if done % 200 == 0:
                past.notice(f"Drew {done:,} of {len(sums.latest):,} runs.")
            diff = diffs.of(journal) if detail.diffs and journal.has_started else None
            if isinstance(diff, Missing):
                written.missing_diffs.append(journal.stored.state.id)
            yield chapter.of(journal, diff, detail)

    name = re.split("[/:]", past.site.checkout.origin.url.removesuffix(".git").rstrip("/"))[-1]
    html = page.render(title or name, state.commit, selection, sums, chapters(), detail).encode()
    return replace(written, bytes=len(html)), html


def _save(out: Path, content: bytes) -> None:
    """A server never shows half a page, and a failure leaves the old one."""
    if out.exists() and not out.is_file():  # such as /dev/stdout
        out.write_bytes(content)
        return
    draft = (out := out.resolve()).with_name(f".{nonce()}.draft")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        if out.exists():
            shutil.copymode(out, draft)
        draft.replace(out)
    except OSError as error:
        raise UsageError(
            f"{out} cannot be written: {error.strerror}.", "Give --out another place."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()
