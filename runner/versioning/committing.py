"""Committing what is staged."""

import re

from runner.core.text import plural
from runner.forge.defusing import without_closing
from runner.versioning import protocol, showing
from runner.versioning.bench import Bench, Outcome
from runner.versioning.faults import Fault
from runner.workspace.changes import Changes

# A forge would skip its checks for the first two, and the runner knows its results by the last.
COMMANDS = re.compile(
    r"\[(skip[ -](ci|actions)|(ci|actions)[ -]skip|no ci)\]|^skip-checks:|^(Run|Run-Started|Follow-Up):",
    re.IGNORECASE | re.MULTILINE,
)


def commit(bench: Bench, request: protocol.Commit) -> Outcome:
    bench.require_no_sequence()
    bench.require_no_conflict()
    if command := COMMANDS.search(request.message):
        raise Fault("invalid_request", f"A forge or the runner would act on {command[0]!r}. Leave it out.")
    if not (staged := bench.objects.changes(before := bench.head, bench.index)):
        raise Fault("nothing_to_do", "Nothing is staged. Use `hunks`, and then `hunk_stage`.")
    require_committable(bench, staged)
    message = without_closing(request.message.strip().replace("\r\n", "\n"))
    bench.update(head=bench.commit(bench.index, [bench.here.head], f"{message}\n".encode()))
    summary = f"Commits the staged changes to {plural(len(staged), 'file')}."
    return Outcome(summary, {"files": showing.changes(bench, before, staged)}, {"": (before, bench.head)})


def require_committable(bench: Bench, changes: Changes, advice: str = "Leave it out.") -> None:
    for path, why in bench.terms.uncommittable(changes).items():
        cause = f"{bench.listed([path])} {why}, so it cannot go into a commit of yours."
        raise Fault("protected_path", f"{cause} {advice}")
