from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from runner.core.ids import slug
from runner.spec.fitting import fitted_schema
from runner.spec.kinds.base import (
    Fields,
    Name,
    ObjectSchema,
    Seconds,
    Text,
    Verbatim,
    is_name,
    one_or_more,
    short_for,
)
from runner.spec.kinds.delivery import Deliver, Destination, FollowUp
from runner.spec.kinds.workspace import OwnWorkspace
from runner.spec.problems import quoted

MAX_MATERIALS = 20
MAX_ITEMS = 1000
CHANGE = "change"  # in `requires`, stands for a changed file
MAX_MESSAGE_CHARS = 50_000

AnyWorkspace = Annotated[OwnWorkspace, short_for("extend", OwnWorkspace)]
Schema = Annotated[ObjectSchema, BeforeValidator(lambda schema: fitted_schema(schema))]


class Budget(Fields):
    """The ceiling on what one run may spend."""

    usd: float | None = Field(
        default=None, gt=0, description="US dollars; if unset, 5 where models are priced."
    )
    tokens: int = Field(default=10_000_000, ge=1, le=10**15, description="Input and output tokens together.")
    time: Seconds | None = Field(default=None, description="Time that it is worked on; waiting is free.")


class ForgeAccess(Fields):
    """What agents may do on the forge of the workspace. The counts are for one run."""

    subject: int | None = Field(
        default=None, ge=1, description="The issue or pull request; if unset, that of the Trigger's event."
    )
    read: Literal["subject", "repository"] = Field(
        default="subject", description="`repository` also lists and reads all other issues and pull requests."
    )
    comments: int = Field(default=0, ge=0, description="How many comments on the subject.")
    labels: Annotated[list[Text], one_or_more(str)] = Field(
        default=[], description="The labels that it may be given; `*` stands for any text."
    )
    max_labels: int = Field(default=3, ge=1, description="How many of them.")
    reviews: int = Field(default=0, ge=0, description="How many reviews of the subject.")
    approve: bool = Field(default=False, description="Whether a review may approve.")
    issues: int = Field(default=0, ge=0, description="How many new issues.")

    @property
    def needs_event(self) -> bool:
        """Whether it acts on a subject that only a Trigger can give it."""
        return bool(self.comments or self.labels or self.reviews) and not self.subject


class Requirement(Fields):
    """What must have happened for a run to succeed."""

    tool: Text = Field(
        description="A Tool, MCP tool or forge tool that succeeded, or `change` for changed files."
    )
    count: int = Field(default=1, ge=1, description="At least how often.")


AnyRequirement = Annotated[Requirement, short_for("tool", Requirement)]


class Item(Fields):
    """One of the missions that `forEach` makes."""

    name: Text = Field(description="Given to the agents as the input `item`.")
    inputs: dict[str, Any] = Field(default={}, description="On top of the mission's.")
    workspace: AnyWorkspace | None = Field(default=None, description="On top of the mission's.")

    @property
    def key(self) -> str:
        return self.name if is_name(self.name) else slug(self.name)


class Publication(Fields):
    """What anyone can read in the gateway's OpenAPI document, beside the mission's name and `inputSchema`."""

    summary: str = Field(default="", description="What the route is for.")


def switch(value: object) -> object:
    switches: dict[str, object] = {"true": {}, "false": None}
    return switches.get(str(value).lower(), value)


class Mission(Fields):
    """A goal for a team or a lone agent, with the checks that prove it met."""

    team: Text | None = Field(default=None, description="The name of a Team; give this or `agent`.")
    agent: Text | None = Field(default=None, description="The name of a lone Agent; give this or `team`.")
    goal: Text = Field(description="What to achieve.")
    done_when: str = Field(default="", description="How agents can tell that the goal is met.")
    start: Literal["onMerge", "onDemand"] = Field(
        default="onMerge", description="`onDemand`: only a Schedule, a Trigger or `runner submit` starts it."
    )
    inputs: dict[str, Any] = Field(default={}, description="Data shown to the agents with the goal.")
    input_schema: Schema | None = Field(
        default=None, description="The JSON Schema of `inputs`. A person is asked for a missing one."
    )
    output_schema: Schema | None = Field(
        default=None, description="The JSON Schema of a result that the agents must give."
    )
    materials: list[Verbatim] = Field(
        default=[], description="Files to work from, by their paths in the repository with the specs."
    )
    scaffold: bool = Field(
        default=False, description="Starts from the changes of the most similar earlier result, if any."
    )
    checks: list[Verbatim] = Field(default=[], description="Commands run in the sandbox; all must pass.")
    check_timeout: Seconds = Field(default=1800, description="The time limit of one check.")
    requires: Annotated[list[AnyRequirement], one_or_more(AnyRequirement)] = Field(
        default=[], description="What must have happened, such as `comment`."
    )
    protect: list[Verbatim] = Field(
        default=[],
        description="Gitignore-style patterns of files restored before checks and never delivered changed.",
    )
    artifacts: list[Verbatim] = Field(
        default=[],
        description="Gitignore-style patterns of files stored with the run; new ones are not delivered.",
    )
    keep_files: Seconds | None = Field(
        default=None, description="How long an ended run's artifacts, materials and checkpoints are kept."
    )
    max_rounds: int | None = Field(
        default=None, ge=1, description="Overrides the team's `maxRounds`; a lone agent has 3 if unset."
    )
    budget: Budget = Field(default=Budget.unset(), description="What one run may spend.")
    workspace: AnyWorkspace = Field(
        default=OwnWorkspace.unset(), description="A Workspace's name, or its fields."
    )
    forge: ForgeAccess | None = Field(default=None, description="Gives the agents forge tools.")
    deliver: Annotated[Deliver, short_for("to", Deliver, Destination)] = Field(
        default=Deliver.unset(), description="`pullRequest`, `branch`, `none`, or the fields below."
    )
    follow_up: Annotated[
        FollowUp | None, BeforeValidator(switch, json_schema_input_type=bool | FollowUp | None)
    ] = Field(default=None, description="`true`, or the fields below.")
    publish: Annotated[
        Publication | None, BeforeValidator(switch, json_schema_input_type=bool | Publication | None)
    ] = Field(default=None, description="`true`, or the fields below: the gateway gives it a typed route.")
    for_each: list[Annotated[Item, short_for("name", Item)]] | None = Field(
        default=None, min_length=1, description="Makes a mission of each item, named MISSION.ITEM."
    )
    depends_on: Annotated[list[Text], one_or_more(str)] = Field(
        default=[], description="Missions that must have succeeded first. It is given their results."
    )
    priority: int = Field(default=0, description="Where runs must queue, a higher one goes first.")
    signals: list[Name] = Field(default=[], description="The keys that agents can wait for.")
    signal_timeout: Seconds = Field(default=7 * 86400, description="How long they wait for one.")
    messages: list[Annotated[Text, Field(max_length=MAX_MESSAGE_CHARS)]] = Field(
        default=[], description="Each new one reaches the run, and reopens it if it has ended."
    )
    rerun: str = Field(default="", description="Any text; changing it starts a new run.")
    suspend: bool = Field(default=False, description="Pauses the run for as long as it is true.")
    cancel: bool = Field(default=False, description="Cancels the unfinished run.")

    @field_validator("materials")
    @classmethod
    def _are_few_and_distinct(cls, paths: list[str]) -> list[str]:
        if len(paths) > MAX_MATERIALS:
            raise ValueError(f"there are more than {MAX_MATERIALS}; put the rest into the workspace")
        for name, count in Counter(path.rpartition("/")[2] for path in paths).items():
            if count > 1:
                raise ValueError(f"two are named {quoted(name)}; rename one")
        return paths

    @field_validator("for_each")
    @classmethod
    def _has_distinct_items(cls, items: list[Item] | None) -> list[Item] | None:
        if items and len(items) > MAX_ITEMS:
            raise ValueError(f"there are more than {MAX_ITEMS:,} items; split the mission")
        for name, count in Counter(item.name for item in items or ()).items():
            if count > 1:
                raise ValueError(f"{quoted(name)} is listed twice; remove one")
        return items

    @model_validator(mode="after")
    def _fields_fit_together(self) -> Self:
        if self.team and self.agent:
            raise ValueError("both team and agent are given; keep one of them")
        if not self.team and not self.agent:
            raise ValueError("neither team nor agent is given; add `team: NAME` or `agent: NAME`")
        if self.follow_up and self.deliver.to != "pullRequest":
            raise ValueError("followUp needs a pull request; remove it, or deliver to `pullRequest`")
        return self


AnyMission = Annotated[Text | Mission, Field(description="A Mission's name, or its fields.")]
