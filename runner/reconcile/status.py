"""The condition of each spec, and for a mission, the run that it last started."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from runner.core.memo import memoized
from runner.git.tree import Tree
from runner.run.layout import shard
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import KINDS, Channel, Mission, Schedule, Trigger
from runner.state import records

HELD_BACK = "HeldBack"
_UNFINISHED = ("Pending", "Running", "Waiting")


@dataclass(frozen=True)
class Latest:
    run: str
    number: int
    intent: dict[str, str]
    phase: str
    reason: str
    messages: list[str] = field(default_factory=list)  # the ids of those from its spec that it has had


@dataclass(frozen=True)
class Lane:
    """How far a Schedule or a Trigger has come with one mission."""

    basis: str  # a digest of what gives `since` its meaning
    since: str  # nothing before this is still to start
    runs: list[str] = field(default_factory=list)  # the latest, oldest first
    # Of a Schedule:
    spec: str = ""  # a digest; a change forgives failures
    counted: int = 0  # the runs since that change
    held: dict[str, str] = field(default_factory=dict)  # by gates: from which `slot`, `why`, the `gates`
    # Of a Trigger:
    listens: list[str] = field(default_factory=list)  # to these types of event
    seen: dict[str, str] = field(default_factory=dict)  # the times of the events around `since`, by id
    tips: dict[str, str] = field(default_factory=dict)  # by branch
    starts: list[str] = field(default_factory=list)  # the times that count towards its rate limit


@dataclass(frozen=True, kw_only=True)
class Status:
    kind: str
    name: str
    phase: str
    reason: str
    message: str = ""
    conditions: dict[str, bool] = field(default_factory=dict)
    file: str | None = None
    spec_hash: str | None = None
    latest: Latest | None = None
    lanes: dict[str, Lane] = field(default_factory=dict)  # by mission
    api: str | None = None  # for a provider, what `api: auto` found


def path_of(ref: Ref) -> str:
    return f"status/{ref.kind.lower()}/{shard(ref.name)}/{ref.name}.yaml"


def retired_path_of(ref: Ref) -> str:
    """A deleted mission's status moves here, so that it does not run again if it comes back."""
    return f"status/deleted/{shard(ref.name)}/{ref.name}.yaml"


def stored_refs(state: Tree) -> list[Ref]:
    paths = [(kind, path) for kind in KINDS for path in state.walk(f"status/{kind.lower()}")]
    return [Ref(kind, path.rpartition("/")[2].removesuffix(".yaml")) for kind, path in paths]


def read_statuses(state: Tree, refs: Iterable[Ref]) -> dict[Ref, Status]:
    by_path = {
        retired_path_of(ref) if ref.kind == "Mission" and not state.entry(path_of(ref)) else path_of(ref): ref
        for ref in refs
    }
    return {by_path[path]: _decoded_once(path, data) for path, data in state.read(by_path).items()}


@memoized(limit=8192)
def _decoded_once(path: str, content: bytes) -> Status:
    """Each look reads them all, and most have not changed."""
    return records.decode(Status, path, content, is_typed=True)


def status_of(
    catalog: Catalog,
    ref: Ref,
    latest: Latest | None = None,
    api: str | None = None,
    lanes: dict[str, Lane] | None = None,
    trouble: str = "",
) -> Status:
    """`trouble` says which of a Schedule's missions keep failing."""
    defining, message = catalog.defining(ref), ""
    problem, document = catalog.stalled.get(defining), catalog.documents.get(defining)
    spec = document.spec if document else None
    if problem:
        phase, reason, message = "Stalled", "InvalidSpec", f"{problem.file}:{problem.line}: {problem.cause}"
    elif isinstance(spec, Mission) and (spec.start == "onDemand" or ref.name not in catalog.missions):
        phase, reason = "Ready", "OnDemand" if spec.start == "onDemand" else "ForEach"
    elif latest:
        phase, reason = latest.phase, latest.reason
    elif isinstance(spec, Mission):
        phase = "Cancelled" if spec.cancel else "Suspended" if spec.suspend else "Pending"
        reason = "NotStarted"
    elif isinstance(spec, Schedule | Trigger | Channel) and spec.suspend:
        phase = reason = "Suspended"
    elif trouble:
        phase, reason, message = "Stalled", "KeepsFailing", trouble
    elif held := next((lane.held for lane in (lanes or {}).values() if lane.held), None):
        phase, reason, message = (
            "Ready",
            HELD_BACK,
            f"Slots were held back from {held['slot']} on, since {held['why']}.",
        )
    else:
        phase, reason = "Ready", "Valid"
    return Status(
        kind=ref.kind,
        name=ref.name,
        phase=phase,
        reason=reason,
        message=message,
        conditions={
            "Ready": phase in ("Ready", "Succeeded"),
            "Reconciling": phase in _UNFINISHED,
            "Stalled": phase in ("Stalled", "Failed"),
        },
        file=catalog.file_of(ref),
        spec_hash=document.digest if document else None,
        latest=latest,
        lanes=lanes or {},
        api=api,
    )
