"""What a review is shown: the changes from a commit to the agent's copy of the work tree."""

from collections.abc import Sequence

from runner.api.chat import files
from runner.api.snapshots import NO_TIME
from runner.core.text import one_line
from runner.git.checkout import Checkout
from runner.git.local import merge_base, merged_commit
from runner.git.repository import Commit
from runner.mission.job import Job
from runner.run.matching import Call
from runner.tools import policy
from runner.workspace.merge import changes_to

MAX_DIFF_CHARS = 80_000


def trusted_commit(checkout: Checkout, ref: str | None) -> str | None:
    """Whose specs a review uses. The work tree's are a part of what it judges."""
    return merged_commit(checkout) or _start(checkout, ref)


def _start(checkout: Checkout, ref: str | None) -> str | None:
    return merge_base(checkout, ref) if ref is not None else checkout.resolve("HEAD")


async def facts_of(job: Job, checkout: Checkout, ref: str | None, typed: Sequence[str]) -> dict[str, object]:
    """For its prompt. Empty if nothing has changed."""
    source, notice = job.base.source, job.surroundings.notice
    start = _start(checkout, ref)
    before = await source.base(start or await source.commit(Commit(None, {}, "", NO_TIME)))
    changes = before.difference(changes_to(before, job.base) | job.state.files)
    changes = files.under(changes, files.rooted(checkout, typed, changes, job.base))
    reading = Call(job.state.started, job.brief.seats[0].name, "read")
    if barred := policy.barred(job.run.catalogs(), reading, changes):
        notice(
            f"Not reviewed, since a Policy keeps them from the agent: {one_line(', '.join(sorted(barred)))}"
        )
    if not (changes := {path: entry for path, entry in changes.items() if path not in barred}):
        return {}
    diff = (await before.diff(changes)).decode(errors="replace")
    if is_cut := len(diff) > MAX_DIFF_CHARS:
        notice(f"The diff is cut at {MAX_DIFF_CHARS:,} characters. Name paths, to have it reviewed in parts.")
    shown = {"changed": list(changes), "diff": diff[:MAX_DIFF_CHARS], "is_cut": is_cut}
    return shown | {"base": ref, "start": start}
