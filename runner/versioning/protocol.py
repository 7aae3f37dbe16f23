"""The requests: all that can be asked, and nothing else."""

import json
import re
from collections import Counter
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from runner.core.text import one_line
from runner.spec.problems import did_you_mean
from runner.versioning.faults import Code, Fault
from runner.workspace.ignore import is_unstorable

MAX_HUNKS = MAX_PATHS = 200
MAX_COMMITS = MAX_STEPS = 128
MAX_STEP_SECONDS = 900
MAX_REQUEST_BYTES = 64 * 2**10
MAX_PATCH_BYTES = 2**20
MAX_CONTEXT = 20

ItemT = TypeVar("ItemT")
_NOT_IN_A_NAME = re.compile(r"^[-/.]|[/.]$|/[/.]|\.\.|@\{|^@$|^HEAD$|^refs/|[\0- \x7f~^:?*\[\\]")
_LIMITS = ("too_long", "string_too_long", "less_than_equal")


def _shaped(pattern: str, shape: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{one_line(text, 80)!r} is not {shape}")
        return text

    return AfterValidator(check)


def _path(text: str) -> str:
    names = re.split(r"[/\\]", text)
    if "\0" in text or "" in text.split("/") or {".", ".."} & {*names} or any(map(is_unstorable, names)):
        advice = "Write it from the root, with no `.`, `..` or `.git` in it and no slash at either end."
        advice = "For all files, leave `paths` out." if text == "." else advice
        raise Fault("unsafe_path", f"{one_line(text, 200)!r} is not a path in the repository. {advice}")
    return text


def _ref_name(text: str) -> str:
    if not text or _NOT_IN_A_NAME.search(text):
        raise ValueError(f"{one_line(text, 80)!r} is not the plain name of a branch or a tag")
    return text


def _distinct(items: list[ItemT]) -> list[ItemT]:
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise ValueError(f"{repeated[0]} is there twice")
    return items


Oid = Annotated[str, _shaped("[0-9a-f]{40}|[0-9a-f]{64}", "a whole object id in lower case, as `log` gives")]
Name = Annotated[str, _shaped("[a-z0-9][a-z0-9_-]{0,62}", "a name of lower-case letters, digits, - and _")]
Path = Annotated[str, Field(max_length=4096), AfterValidator(_path)]
RefName = Annotated[str, Field(max_length=255), AfterValidator(_ref_name)]
Text = Annotated[str, _shaped(r"\s*[^\s\0][^\0]*", "text with something in it")]
Paths = Annotated[list[Path], Field(max_length=MAX_PATHS), AfterValidator(_distinct)]
Oids = Annotated[list[Oid], Field(min_length=1, max_length=MAX_COMMITS), AfterValidator(_distinct)]
Context = Annotated[int, Field(ge=0, le=MAX_CONTEXT)]
HunkId = Annotated[str, _shaped(r"[0-9]{1,2}-[0-9a-f]{6}-[0-9a-f]{16}", "the id of a hunk, as `hunks` gives")]
Action = Literal["stage", "unstage", "revert"]


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)


class Resolution(Closed):
    path: Path
    take: Literal["file", "ours", "theirs"]


Resolutions = Annotated[list[Resolution], Field(max_length=MAX_PATHS)]


class Request(Closed):
    operation: str

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


class InWorktree(Request):
    worktree: Name | None = None


class AtCommit(InWorktree):
    commit: Oid | None = None
    branch: RefName | None = None
    tag: RefName | None = None
    paths: Paths = []

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if sum(map(bool, (self.commit, self.branch, self.tag))) > 1:
            raise ValueError("give only one of `commit`, `branch` and `tag`")
        return self


class InSequence(InWorktree):
    sequence: Name | None = None
    generation: int | None = Field(default=None, ge=1, le=10**9)


class Status(InWorktree):
    operation: Literal["status"]


class Log(AtCommit):
    operation: Literal["log"]
    limit: int = Field(default=20, ge=1, le=MAX_COMMITS)
    skip: int = Field(default=0, ge=0, le=10**9)


class Diff(AtCommit):
    operation: Literal["diff"]
    scope: Literal["unstaged", "staged", "merge_base", "commit"] = "unstaged"
    context: Context = 3

    @model_validator(mode="after")
    def _uses_its_commit(self) -> Self:
        if (self.commit or self.branch or self.tag) and self.scope not in ("merge_base", "commit"):
            raise ValueError("with a commit, a branch or a tag, `scope` must be merge_base or commit")
        return self


class Hunks(InWorktree):
    operation: Literal["hunks"]
    action: Action = "stage"
    paths: Paths = []
    context: Context = 3
    skip: int = Field(default=0, ge=0, le=10**9)


class Listing(Request):
    operation: Literal["stash_list", "worktree_list"]


class StashShow(Request):
    operation: Literal["stash_show"]
    stash: Oid
    paths: Paths = []


class HunkChange(InWorktree):
    operation: Literal["hunk_stage", "hunk_unstage", "hunk_revert"]
    hunks: Annotated[list[HunkId], Field(min_length=1, max_length=MAX_HUNKS), AfterValidator(_distinct)]


class Commit(InWorktree):
    operation: Literal["commit"]
    message: Text


class StashCreate(InWorktree):
    operation: Literal["stash_create"]
    message: Text
    include_untracked: bool = True
    keep_index: bool = False


class StashApply(InWorktree):
    operation: Literal["stash_apply", "stash_pop"]
    stash: Oid
    restore_index: bool = False


class StashDrop(InWorktree):
    operation: Literal["stash_drop"]
    stash: Oid
    resolutions: Resolutions = []


class RebaseStart(InWorktree):
    operation: Literal["rebase_start"]
    onto: Oid


class CherryPickStart(InWorktree):
    operation: Literal["cherry_pick_start"]
    commits: Oids


class Continue(InSequence):
    operation: Literal["rebase_continue", "cherry_pick_continue"]
    resolutions: Resolutions = []


class Skip(InSequence):
    operation: Literal["rebase_skip", "cherry_pick_skip"]


class Abort(InSequence):
    operation: Literal["rebase_abort", "cherry_pick_abort", "bisect_reset"]


class BisectStart(InWorktree):
    operation: Literal["bisect_start"]
    good: Oid
    bad: Oid | None = None


class BisectMark(InSequence):
    operation: Literal["bisect_good", "bisect_bad", "bisect_skip"]


class BisectRun(InSequence):
    operation: Literal["bisect_run"]
    recipe: Text
    max_steps: int = Field(default=32, ge=1, le=MAX_STEPS)
    timeout_seconds: int = Field(default=300, ge=1, le=MAX_STEP_SECONDS)


class WorktreeCreate(Request):
    operation: Literal["worktree_create"]
    name: Name
    commit: Oid | None = None


class WorktreeLock(Request):
    operation: Literal["worktree_lock"]
    name: Name
    reason: Text | None = None


class WorktreeRelease(Request):
    operation: Literal["worktree_unlock", "worktree_remove"]
    name: Name


class WorktreePrune(Request):
    operation: Literal["worktree_prune"]


_KINDS: tuple[type[Request], ...] = (
    *(Status, Log, Diff, Hunks, Listing, StashShow, HunkChange, Commit, StashCreate, StashApply, StashDrop),
    *(RebaseStart, CherryPickStart, Continue, Skip, Abort, BisectStart, BisectMark, BisectRun),
    *(WorktreeCreate, WorktreeLock, WorktreeRelease, WorktreePrune),
)
REQUESTS = {name: kind for kind in _KINDS for name in get_args(kind.__annotations__["operation"])}
_FIELDS = {name for kind in _KINDS for name in kind.model_fields}


def parse(text: str) -> Request:
    if len(text) > MAX_REQUEST_BYTES or len(text.encode(errors="replace")) > MAX_REQUEST_BYTES:
        raise Fault("limit_exceeded", f"A request is at most {MAX_REQUEST_BYTES >> 10} KiB. Split it.")
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
        json.dumps(fields, ensure_ascii=False).encode()  # fails for half a surrogate pair
    except (ValueError, RecursionError) as error:
        raise Fault("invalid_request", f"The request cannot be read as JSON: {error}.") from None
    name = fields.get("operation") if isinstance(fields, dict) else None
    if not isinstance(name, str) or name not in REQUESTS:
        raise Fault("invalid_request", f"`operation` names no operation. {_instead_of(one_line(str(name)))}")
    # The tool's schema is flat, so some models send null for the fields of the other operations.
    given = {key: value for key, value in fields.items() if value is not None or key not in _FIELDS}
    try:
        return REQUESTS[name].model_validate(given)
    except ValidationError as error:
        faults = error.errors(include_input=False)[:5]
        code: Code = "limit_exceeded" if faults[0]["type"] in _LIMITS else "invalid_request"
        said = [_said(each) for each in faults]
        raise Fault(code, " ".join([*said, f"It takes: {usage(name)}"])) from None


def _instead_of(name: str) -> str:
    """For `rebase`, the nearest spelling would be `rebase_skip`, which drops a commit."""
    family = name.replace("-", "_").partition("_")[0]
    if members := [each for each in REQUESTS if each.startswith(f"{family}_")]:
        return f"Use one of: {', '.join(members)}."
    return did_you_mean(name, REQUESTS, f"Use one of: {', '.join(REQUESTS)}.")


def _said(fault: ErrorDetails) -> str:
    place = one_line(".".join(map(str, fault["loc"])))
    if plain := {"missing": "is missing", "extra_forbidden": "is not one of its fields"}.get(fault["type"]):
        return f"`{place}` {plain}."
    cause = fault["msg"].removeprefix("Value error, ").replace(" after validation", "")
    return f"`{place or 'operation'}`: {cause}."


def usage(operation: str) -> str:
    fields = REQUESTS[operation].model_fields.items()
    names = (name + "?" * (not each.is_required()) for name, each in fields if name != "operation")
    return f"{operation}{{{', '.join(names)}}}"


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    _distinct([one_line(name) for name, _ in pairs])
    return dict(pairs)
