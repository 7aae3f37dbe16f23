"""What a pass needs to know of a run without reading its journal."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import starmap

from runner.core.memo import memoized
from runner.git.tree import Tree
from runner.run import events, layout
from runner.run.state import Phase, RunState
from runner.state import records


@dataclass(frozen=True)
class Lease:
    holder: str
    until: str


@dataclass(frozen=True)
class Seal:
    """Where the journal ends. Its chain alone cannot show that the end was cut off."""

    events: int
    hash: str


@dataclass(frozen=True, kw_only=True)
class Summary:
    run: str
    mission: str
    phase: Phase
    reason: str
    message: str = ""
    key: str = ""
    schedule: str | None = None
    trigger: str | None = None
    team: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    revision: str
    started_at: str
    finished_at: str | None = None
    retry_at: str | None = None
    wake_at: str | None = None
    needs: events.Spend | None = None
    cost_usd: float | None = None
    input_tokens: int
    output_tokens: int
    branch: str | None = None
    commit: str | None = None
    pull_request: str | None = None
    shelf: str | None = None
    expires_at: str | None = None
    effects: list[str] = field(default_factory=list)  # those in flight or unknown
    requests: list[events.Requested] = field(default_factory=list)
    journal: Seal | None = None
    lease: Lease | None = None

    @property
    def cannot_begin(self) -> bool:
        """It backs off, and no model has answered it yet."""
        return bool(self.retry_at) and not (self.input_tokens or self.effects)

    def has_files(self, now: str) -> bool:
        """Before there were shelves, a run that succeeded kept none."""
        return (self.expires_at or now) >= now and bool(self.shelf or self.phase != "Succeeded")


def summarize(state: RunState, lease: Lease | None = None, journal: Seal | None = None) -> Summary:
    status, delivered = state.status, state.delivered
    paused = status if isinstance(status, events.RunPaused) else None
    phase: Phase
    if isinstance(status, events.RunPaused | events.RunFinished):
        phase, reason, message = status.phase, status.reason, status.message
    else:
        phase, reason, message = "Running", "Working", ""
    return Summary(
        run=state.id,
        mission=state.started.mission,
        phase=phase,
        reason=reason,
        message=message,
        key=state.started.key,
        schedule=state.started.schedule,
        trigger=state.started.trigger,
        team=state.started.team,
        labels=state.started.labels,
        revision=state.started.revision,
        started_at=state.started_at,
        finished_at=state.status_at if state.finished else None,
        retry_at=paused.retry_at if paused else None,
        wake_at=paused.wake_at if paused else None,
        needs=paused.needs if paused else None,
        cost_usd=state.ledger.usd,
        input_tokens=state.ledger.input_tokens,
        output_tokens=state.ledger.output_tokens,
        branch=delivered.branch if delivered else None,
        commit=delivered.commit if delivered else None,
        pull_request=delivered.pull_request if delivered else None,
        shelf=state.finished.shelf if state.finished else None,
        expires_at=state.finished.expires_at if state.finished else None,
        effects=[effect.intent.id for effect in state.open_effects],
        requests=state.open_requests,
        journal=journal,
        lease=lease,
    )


def decoded(path: str, content: bytes) -> Summary:
    """Only two fields hold values that their types do not describe, and few runs have those."""
    is_typed = not (b"\nrequests:" in content or b"\nneeds:" in content)
    return records.decode(Summary, path, content, is_typed)


def read_active(state: Tree) -> dict[str, Summary]:
    summaries = starmap(_decoded_once, state.read(state.walk(layout.ACTIVE)).items())
    return {summary.run: summary for summary in summaries}


@memoized(limit=8192)
def _decoded_once(path: str, content: bytes) -> Summary:
    """Whoever watches the state reads them all after each push, and most have not changed."""
    return decoded(path, content)


def read_summaries(state: Tree, runs: Iterable[str]) -> dict[str, Summary]:
    return _read(state, map(layout.summary, runs))


def read_at_hand(state: Tree, runs: Iterable[str]) -> dict[str, Summary]:
    """For a view that can do without the archived runs that a shallow clone lacks offline."""
    paths = set(map(layout.summary, runs))
    return _read(state, paths - state.lacking(paths))


def _read(state: Tree, paths: Iterable[str]) -> dict[str, Summary]:
    summaries = starmap(decoded, state.read(paths).items())
    return {summary.run: summary for summary in summaries}
