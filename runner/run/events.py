"""Every kind of event. These classes are the stored format: a field may be added, but never changed."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from runner.git.repository import Entry
from runner.models.messages import Attachment, Json, Prefix, Reply
from runner.spec.kinds.base import RequestType
from runner.workspace.changes import Changes
from runner.workspace.repo import Repo, Target

ToolOutcome = Literal["ok", "submitted", "error", "cut_off", "rejected", "skipped"]
OUTSIDE = ("idempotent", "external")  # the effects that have receipts


@dataclass(frozen=True, slots=True)
class Spend:
    tokens: int = 0
    usd: float | None = 0.0  # None: an amount with no known price, or a limit that leaves dollars free
    seconds: float | None = 0.0  # None: a limit that leaves time free


@dataclass(slots=True)
class RunStarted:
    mission: str
    number: int  # among the mission's runs without a key
    intent: dict[str, str]
    revision: str
    goal: str
    team: str | None
    labels: dict[str, str]
    key: str = ""  # of a slot, an event or a submission
    schedule: str | None = None
    trigger: str | None = None
    principal: str | None = None  # who asked for it, if a person did
    inputs: Json = field(default_factory=dict)  # beyond the mission's own
    event: Json | None = None  # anyone may have written its texts
    source: dict[str, str] = field(default_factory=dict)  # of the workspace
    keep_seconds: float | None = None
    agent: str | None = None  # if it has no team


@dataclass(slots=True)
class Admitted:
    """The gates under which a slot started the run, each with its row."""

    gates: list[Json]


@dataclass(slots=True)
class WorkspacePinned:
    """Where the files are not those of the specs' revision."""

    commit: str
    branch: str | None  # that a result is for
    trusted: str | None = None  # if nobody merged the commit: the one that `setup` runs on
    listing: Entry | None = None  # of a folder or a zip: its entries, from which the commit is made again


@dataclass(slots=True)
class MaterialAdded:
    name: str
    entry: Entry
    digest: str
    size: int
    path: str | None = None  # in the specs' revision, which then keeps it


@dataclass(slots=True)
class UpstreamRead:
    results: dict[str, Json]  # by mission


@dataclass(slots=True)
class RunClaimed:
    holder: str


@dataclass(slots=True)
class RunPaused:
    """The holder let go. Nothing is in flight."""

    phase: Literal["Pending", "Waiting", "Suspended"]
    reason: str
    message: str = ""
    retry_at: str | None = None  # after a fault
    wake_at: str | None = None  # when a wait ends by itself
    needs: Spend | None = None  # room that a shared budget lacks


@dataclass(slots=True)
class RunRecovered:
    """The last holder vanished."""

    is_elsewhere: bool = True  # so its clock may differ, and its tool may still be running
    seconds: float = 0  # the most that it can have worked after its last event


@dataclass(slots=True)
class Ordered:
    """A person's command."""

    note: str
    verb: Literal["cancel", "suspend", "resume", "retry"]
    principal: str
    reason: str | None = None


@dataclass(slots=True)
class Messaged:
    """Word for the agents."""

    note: str
    text: str
    principal: str
    cause: Literal["person", "review", "ci", "runner", "channel"] = "person"


@dataclass(slots=True)
class Reopened:
    """An ended run goes on, for the messages that its agents have not heard."""


@dataclass(slots=True)
class Signalled:
    note: str
    key: str
    value: Any
    principal: str


@dataclass(slots=True)
class SignalAwaited:
    key: str
    until: str


@dataclass(slots=True)
class Snapshotted:
    """Names the files as they were after an event."""

    note: str
    name: str
    seq: int
    task: str | None  # whose copy; None for what was merged
    principal: str


@dataclass(slots=True)
class RolledBack:
    note: str
    seq: int
    base: str
    tip: str | None
    files: Changes
    principal: str
    git: Repo | None = None
    target: Target | None = None
    trusted: str | None = None


@dataclass(slots=True)
class Edited:
    """A person's change to a task's copy, or with no task to what was merged."""

    files: Changes
    principal: str


@dataclass(slots=True)
class NoteRepeated:
    """Its sender could not tell that it had arrived, and left it again."""

    note: str


@dataclass(slots=True)
class RunFinished:
    phase: Literal["Succeeded", "Failed", "Cancelled"]
    reason: str
    message: str = ""
    answer: str = ""
    shelf: str | None = None  # the ref that has its files from now on
    expires_at: str | None = None  # when they go


@dataclass(slots=True)
class AllowanceSet:
    """The total that the holder may reach before it must push again."""

    total: Spend
    day: str = ""  # the date that shared budgets book it on


@dataclass(slots=True)
class AllowanceLost:
    """Booked for a holder that vanished with steps that it had not pushed."""

    spend: Spend


@dataclass(slots=True)
class CostResolved:
    """A person replaces an estimate with what was billed."""

    note: str
    charge: int  # the seq of the event that booked the estimate
    input_tokens: int
    output_tokens: int
    usd: float | None
    principal: str
    reason: str
    receipt: str


@dataclass(slots=True)
class RoundStarted:
    pass


@dataclass(slots=True)
class PrefixStored:
    id: str
    prefix: Prefix


@dataclass(slots=True)
class TaskStarted:
    prefix: str
    prompt: str
    attachments: tuple[Attachment, ...] = ()


@dataclass(slots=True)
class PrefixChanged:
    prefix: str


@dataclass(slots=True)
class Equipped:
    """What the agent has from here on."""

    mode: str
    groups: list[str]
    tools: list[str]
    skills: list[str]
    servers: dict[str, str]  # "ok", or why its tools are missing


@dataclass(slots=True)
class ModelChosen:
    role: str
    model: str
    why: str


@dataclass(slots=True)
class Noticed:
    """Something that a person should see, and that changes nothing by itself."""

    text: str


@dataclass(slots=True)
class Overflowed:
    """The server found the conversation too long."""


@dataclass(slots=True)
class OutputDropped:
    before: int  # the position of the first message that is recent
    old_chars: int  # what is kept of each result
    recent_chars: int | None
    stub: str
    spared: list[str]  # tools


@dataclass(slots=True)
class TurnsDropped:
    before: int
    prompt: str  # stands in their place


@dataclass(slots=True)
class SummaryAsked:
    """The next reply is a summary, and its calls are not made."""

    prompt: str


@dataclass(slots=True)
class Summarised:
    """What the agent was told, and this, replace the conversation."""

    prompt: str
    summary: str = ""  # the model's own part of it


@dataclass(slots=True)
class TasksChanged:
    """On the list that the `task` tool keeps."""

    tasks: dict[str, Json | None]  # by id; None for one that is deleted
    step: str  # of the call
    told: str  # its result, which a call that is repeated after a crash is given again


@dataclass(slots=True)
class Remembered:
    """Becomes a card on the state branch, for later runs."""

    kind: Literal["memory", "lesson", "pitfall"]
    namespace: str
    key: str
    text: str  # if empty, it only removes
    replaces: list[str] = field(default_factory=list)  # the ids of cards
    expires_at: str | None = None
    result: dict[str, str] = field(default_factory=dict)  # the delivered `commit`, and its `base`


@dataclass(slots=True)
class Recalled:
    """The task has been shown these cards, so it may replace them."""

    cards: list[str]


@dataclass(slots=True)
class Scaffolded:
    """The run starts from what another delivered."""

    run: str
    files: Changes


@dataclass(slots=True)
class OutsideActed:
    """What an outside agent reports of its own work."""

    kind: str
    text: str = ""
    tool: str | None = None
    details: Json = field(default_factory=dict)


@dataclass(slots=True)
class OutsideWorked:
    files: Changes = field(default_factory=dict)
    report: str | None = None  # if it is done


@dataclass(slots=True)
class TaskNudged:
    text: str


@dataclass(slots=True)
class TaskTold:
    """Of the messages that came since it last heard."""

    text: str


@dataclass(slots=True)
class TaskContinued:
    """A finished task gets more to do. Its workspace is now what is merged, plus `files`."""

    prompt: str
    files: Changes = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)
    is_unfinished: bool = False  # git is in the middle of something, so its workspace stays as it is


@dataclass(slots=True)
class TaskFinished:
    failure: str | None = None  # a reason such as MaxSteps
    message: str = ""


@dataclass(slots=True)
class ModelRequested:
    provider: str
    model: str
    reserved: Spend


@dataclass(slots=True)
class ModelReplied:
    reply: Reply
    usd: float | None
    cost_source: str | None
    duration_ms: int
    saved_usd: float | None = None  # by the provider's cache


@dataclass(slots=True)
class ModelFailed:
    error: str
    maybe_billed: bool  # if so, what was reserved is booked


@dataclass(slots=True)
class ToolStarted:
    call: int  # its position in the latest reply


@dataclass(slots=True)
class ToolFinished:
    call: int
    effect: str | None
    outcome: ToolOutcome
    output: str
    duration_ms: int = 0
    files: Changes = field(default_factory=dict)
    source: str = "built_in"  # or spec, mcp_extension, mcp_remote
    decision: str = "allow"  # of the policies: or requireApproval, deny
    origin: dict[str, str] = field(default_factory=dict)  # server, transport and remote_name
    attachments: tuple[Attachment, ...] = ()


@dataclass(slots=True)
class EffectIntended:
    """Pushed before the tool starts. Only its writer performs it, and only until `deadline`."""

    id: str
    step: str
    tool: str
    effect: Literal["workspace", "idempotent", "external"]
    arguments: Json
    definition: Json  # the Tool's spec
    key: str  # RUNNER_IDEMPOTENCY_KEY
    holder: str
    deadline: str
    approval: str | None  # the id of the request that allowed it; None if the specs asked for none
    paths: list[str] = field(default_factory=list)  # that a git operation changes, for a Policy's `path`


@dataclass(slots=True)
class EffectStarted:
    """On local disk before the tool starts. Whoever adopts a journal without it knows that it never did."""

    id: str


@dataclass(slots=True)
class EffectSettled:
    """The receipt. `unknown` is followed by another, from a person or from a holder that comes back."""

    id: str
    outcome: Literal["done", "failed", "unknown", "not_done", "interrupted"]
    output: str = ""
    exit_code: int | None = None
    duration_ms: int = 0
    decision: str | None = None  # the id of the request in which a person said so
    receipt: str | None = None  # their evidence
    note: str | None = None  # if it came late

    @property
    def is_receipt(self) -> bool:
        """A call that never began needs none."""
        return self.outcome != "not_done" or self.decision is not None


@dataclass(frozen=True, slots=True)
class GitState:
    repo: Repo
    commits: list[str]  # that were made for it
    objects: list[Entry]  # that must travel now: each a type, and the blob that holds the object
    borrowed: list[str]  # the remote's commits that it stands on from now


@dataclass(slots=True)
class GitChanged:
    """An operation on a task's copy, or with no task on what was merged."""

    effect: str
    operation: str
    git: GitState
    files: Changes
    receipt: str | None  # which is proven by this event; None for a step of a recipe


@dataclass(slots=True)
class Requested:
    """A wait for a person."""

    id: str
    step: str
    type: str  # a RequestType, unless a newer runner asked
    revision: str
    subject: Json
    nonce: str
    digest: str
    at: str = ""
    agent: str | None = None
    why: str = ""
    paths: list[str] = field(default_factory=list)  # the files that it concerns, for a Policy's `path`
    expires_at: str | None = None
    definition: Json | None = None  # the Tool's spec

    @property
    def is_known(self) -> bool:
        return self.type in get_args(RequestType)


@dataclass(slots=True)
class Decided:
    id: str
    decision: Literal["approved", "rejected", "expired", "withdrawn"]
    principal: str | None = None
    source: str | None = None
    evidence: str | None = None
    answer: str | None = None
    reason: str | None = None
    approvers: list[str] = field(default_factory=list)  # proven by a review, a signature or a token
    plan: list[Json] | None = None
    file: str | None = None  # commit:path, or the object id of an upload
    happened: bool | None = None
    output: str | None = None
    receipt: str | None = None


@dataclass(slots=True)
class Lapsed:
    """An approval no longer stood when it came to be used, so the step asks again."""

    id: str
    reason: str


@dataclass(slots=True)
class Planned:
    subtasks: list[Json]


@dataclass(slots=True)
class Merged:
    subtask: str
    files: Changes
    protected: list[str]  # changes that were left out
    git: GitState | None = None  # the run's from now on
    target: Target | None = None  # the run's new base, from which `files` are then all the changes
    remark: str = ""  # on history that could not be kept


@dataclass(slots=True)
class OutputSet:
    value: Json


@dataclass(slots=True)
class CaughtUp:
    """What others pushed meanwhile was merged, so the checks no longer count."""

    base: str
    tip: str | None  # of the result branch, as far as its commits are in the files
    files: Changes  # all of them, from the new base
    conflicts: dict[str, str]
    git: GitState | None = None  # the run's from now on, if its rebased commits were copied onto the new base


@dataclass(slots=True)
class SubtaskFailed:
    subtask: str
    message: str


@dataclass(slots=True)
class CommandRan:
    command: str
    exit_code: int | None
    output: str
    duration_ms: int

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


@dataclass(slots=True)
class SetupRan(CommandRan):
    pass


@dataclass(slots=True)
class Checked(CommandRan):
    pass


@dataclass(slots=True)
class Verified:
    """Ends the checks of a round. Those before it that ran on the same copy count; no others do."""

    checks: int


@dataclass(slots=True)
class Reviewed:
    verdict: Literal["approve", "revise"]
    findings: list[str]


@dataclass(slots=True)
class Delivered:
    branch: str | None
    commit: str | None
    files: list[str]
    artifacts: dict[str, Entry]
    large: list[str] = field(default_factory=list)  # artifacts kept off the branch, as are those that expire
    pull_request: str | None = None
    digests: dict[str, str] = field(default_factory=dict)  # of the artifacts
    pull: int | None = None  # the pull request's number
    change: str | None = None  # equal for the same change, whatever its base
    is_followed: bool = False
    remark: str = ""  # on what was left undone
    commits: dict[str, str] = field(default_factory=dict)  # the subjects of the agents' own, by id


@dataclass(slots=True)
class Purged:
    """A person had a secret taken out of earlier events. The chain covers what is left of them from here."""

    id: str
    principal: str
    reason: str
    seals: dict[str, str]  # of each of those events, by its seq


Payload = (
    RunStarted | RunClaimed | RunPaused | RunFinished | AllowanceSet | AllowanceLost | RoundStarted
    | PrefixStored | TaskStarted | PrefixChanged | TaskNudged | TaskContinued | TaskFinished
    | ModelRequested | ModelReplied | ModelFailed | ToolStarted | ToolFinished | Requested | Decided
    | Planned | Merged | SubtaskFailed | SetupRan | Checked | Verified | Reviewed | Delivered
    | RunRecovered | NoteRepeated | Lapsed | Ordered | CostResolved
    | EffectIntended | EffectStarted | EffectSettled
    | WorkspacePinned | MaterialAdded | UpstreamRead | OutputSet | CaughtUp | Snapshotted | RolledBack
    | Messaged | Reopened | TaskTold | Signalled | SignalAwaited
    | Equipped | ModelChosen | Noticed | Overflowed | OutputDropped | TurnsDropped | SummaryAsked | Summarised
    | TasksChanged | OutsideActed | OutsideWorked | Remembered | Recalled | Scaffolded
    | Admitted | Purged | GitChanged | Edited
)  # fmt: skip

# What others can send to a run's holder.
Note = Ordered | CostResolved | EffectSettled | Messaged | Signalled | Snapshotted | RolledBack

NAMES: dict[type, str] = {
    kind: re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower() for kind in get_args(Payload)
}
KINDS = {name: kind for kind, name in NAMES.items()}


@dataclass(slots=True)
class Event:
    seq: int
    time: str
    task: str | None
    agent: str | None
    data: Payload

    @property
    def type(self) -> str:
        return NAMES[type(self.data)]
