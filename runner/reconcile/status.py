"""The condition of each spec, and for a mission, the run that it last started."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from runner.git.tree import Tree
from runner.run.layout import shard
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import KINDS
from runner.state import records

_UNFINISHED = ("Pending", "Running", "Waiting")


@dataclass(frozen=True)
class Latest:
    run: str
    number: int
    intent: dict[str, str]
    phase: str
    reason: str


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
    return {by_path[path]: records.decode(Status, path, data) for path, data in state.read(by_path).items()}


def status_of(catalog: Catalog, ref: Ref, latest: Latest | None = None, api: str | None = None) -> Status:
    problem, document, message = catalog.stalled.get(ref), catalog.documents.get(ref), ""
    if problem:
        phase, reason, message = "Stalled", "InvalidSpec", f"{problem.file}:{problem.line}: {problem.cause}"
    elif latest:
        phase, reason = latest.phase, latest.reason
    elif ref.kind != "Mission":
        phase, reason = "Ready", "Valid"
    else:
        mission = catalog.missions[ref.name]
        phase = "Cancelled" if mission.cancel else "Suspended" if mission.suspend else "Pending"
        reason = "NotStarted"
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
        api=api,
    )
