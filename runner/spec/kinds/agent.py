from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from runner.spec.kinds.base import Fields, Seconds, Text, VendorValue, Verbatim, one_or_more
from runner.spec.kinds.remote import Remote
from runner.spec.problems import quoted

Mode = Literal["plan", "review", "build"]
ToolGroup = Literal["read", "edit", "memory", "research", "task"]

GROUPS: dict[Mode, tuple[ToolGroup, ...]] = {
    "plan": ("read", "memory", "research", "task"),
    "review": ("read", "memory", "research"),
    "build": ("read", "edit", "memory", "research", "task"),
}
_ADDED_UP = ("tools", "mcp_servers", "skills")
_RUNS_ON = {"cli", "a2a"}


def _model(model: str) -> str:
    provider, _, name = model.partition("/")
    if not provider or not name or name != name.strip():
        advice = "write the provider's name, a slash and the model's, as in openai/gpt-5"
        raise ValueError(f"{quoted(model)} is not provider/model; {advice}")
    return model


Model = Annotated[str, AfterValidator(_model)]
Models = Annotated[list[Model], one_or_more(str)]


class Agent(Fields):
    """A model, with its instructions and limits."""

    model: Model = Field(default="", description="`provider/model`; the model part may contain slashes.")
    fallback: Models = Field(default=[], description="Models that take over in an outage, in this order.")
    extend: Text | None = Field(default=None, description="The Agent whose other fields it takes.")
    instructions: str = Field(default="", description="Added to the agent's system prompt.")
    folder: Verbatim | None = Field(
        default=None, description="Holds its persona files; if unset, the folder of its name by its spec."
    )
    mode: Mode = Field(
        default="build", description="Picks the tool groups; only `build` can write files and run commands."
    )
    tool_groups: dict[ToolGroup, bool] = Field(
        default={}, description="Turns `read`, `edit`, `memory`, `research` or `task` on or off."
    )
    tools: list[Text] = Field(
        default=[], description="Beyond the usual tools: the names of Tool specs, and `git`."
    )
    mcp_servers: list[Text] = Field(default=[], description="The names of McpServer specs.")
    skills: list[Text] = Field(
        default=[], description="Skills that it is offered whatever the task is about."
    )
    knowledge: bool = Field(default=False, description="Gives it the closest lessons of earlier runs.")
    cli: Literal["claude-code", "codex", "gemini"] | None = Field(
        default=None, description="A coding agent's program, which works in the sandbox with `model`."
    )
    a2a: Remote | None = Field(default=None, alias="a2a", description="A remote agent, in place of `model`.")
    max_steps: int = Field(default=100, ge=1, description="The most model calls in one turn of the agent.")
    max_output_tokens: int = Field(default=8000, ge=1, description="The most tokens in one reply.")
    reasoning: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = Field(
        default=None, description="Reasoning effort; the vendor's default if unset."
    )
    context_window: int | None = Field(
        default=None, ge=1, description="The model's context size in tokens; if unset, the listed one."
    )
    media: list[Literal["image", "pdf"]] | None = Field(
        default=None,
        description="The materials that the model is shown. If unset: both at a vendor, none at a `baseUrl`.",
    )
    options: dict[str, VendorValue] = Field(default={}, description="Passed to the vendor with each request.")
    command_timeout: Seconds = Field(default=600, description="The time limit of one `run` command.")

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_name(self) -> str:
        return self.model.partition("/")[2]

    @property
    def is_outside(self) -> bool:
        """Whether another program than the runner has its loop."""
        return bool(self.cli or self.a2a)

    def groups(self, mode: Mode | None = None) -> list[ToolGroup]:
        mode = mode or self.mode
        chosen = (group for group in GROUPS["build"] if self.tool_groups.get(group, group in GROUPS[mode]))
        return [group for group in chosen if group != "edit" or mode == "build"]

    def on(self, model: str) -> Self:
        """With another model. What is written for one provider, another may refuse."""
        if model == self.model:
            return self
        foreign: dict[str, object] = {"options": {}, "media": None}
        return self.model_copy(update={"model": model} | (foreign if _differ(model, self.model) else {}))

    def over(self, below: "Agent") -> "Agent":
        """Instructions, lists of names and maps add up. Any other field replaces the one below."""
        own = {name: getattr(self, name) for name in self.model_fields_set}
        below = below.on(self.model) if self.model else below
        if self.is_outside:  # it takes only what it can use, since nothing that adds up can be removed
            unusable: dict[str, object] = {"tools": [], "mcp_servers": [], "tool_groups": {}}
            below = below.model_copy(update=unusable | ({"skills": []} if self.a2a else {}))
        own |= {
            name: list(dict.fromkeys([*getattr(below, name), *getattr(self, name)])) for name in _ADDED_UP
        }
        own |= {"options": below.options | self.options, "tool_groups": below.tool_groups | self.tool_groups}
        own["instructions"] = "\n\n".join(filter(None, [below.instructions.strip(), self.instructions]))
        replaced = dict.fromkeys(_RUNS_ON) if own.keys() & _RUNS_ON else {}
        return below.model_copy(update={"folder": None} | replaced | own)

    @model_validator(mode="after")
    def _has_a_mind(self) -> Self:
        if self.a2a and (self.model or self.cli or self.fallback):
            raise ValueError("a remote agent brings its own model; remove `model`, `fallback` and `cli`")
        if not (self.model or self.a2a or self.extend):
            raise ValueError("`model` is missing; add one such as openai/gpt-5, or `extend` another Agent")
        if self.tool_groups.get("edit") and self.mode != "build":
            raise ValueError(f"the mode {self.mode} changes nothing; use `mode: build`, or remove `edit`")
        return self


def _differ(one: str, other: str) -> bool:
    return one.partition("/")[0] != other.partition("/")[0]
