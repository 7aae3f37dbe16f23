"""What rebases, cherry-picks and bisections share: they take several operations, and can be undone."""

from dataclasses import replace
from typing import Any, Literal

from runner.versioning import protocol
from runner.versioning.bench import Bench, Outcome
from runner.versioning.faults import Fault
from runner.workspace.repo import Sequence


def begin(bench: Bench, kind: Literal["rebase", "cherry_pick", "bisect"], **fields: Any) -> Sequence:
    bench.require_no_sequence()
    bench.require_clean()
    return Sequence(kind, f"{kind}-{bench.repo.operations + 1}", bench.here.head, **fields)


def resume(bench: Bench, request: protocol.InSequence) -> Sequence:
    """In its next generation."""
    kind, sequence = request.operation.rpartition("_")[0], bench.here.sequence
    if not sequence or sequence.kind != kind:
        raise Fault("no_sequence", f"No {kind} is under way. `status` shows what is.")
    if request.sequence not in (None, sequence.id) or request.generation not in (None, sequence.generation):
        now = f"{sequence.id}, generation {sequence.generation}"
        raise Fault("stale_sequence", f"The sequence has moved on to {now}. Look at `status`.")
    return replace(sequence, generation=sequence.generation + 1)


def abort(bench: Bench, request: protocol.Abort) -> Outcome:
    sequence = resume(bench, request)
    # A bisection never asked for an edit, so any that is there is the agent's own work.
    if sequence.kind == "bisect":
        bench.require_clean()
    lost = bench.discard()
    bench.check_out(sequence.origin)
    bench.update(sequence=None)
    return Outcome(f"Ends {sequence.id}, and goes back to where it began.", shown=lost)
