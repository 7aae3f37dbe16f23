"""Specs, the files that go with them, and changes to both."""

from typing import Annotated, Any, Literal

from pydantic import Field

from runner.shapes.base import Given, Shape

FileText = Annotated[str, Field(max_length=1024 * 1024)]
Line = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]


class Kind(Shape):
    kind: str
    description: str


class JsonSchema(Shape):
    json_schema: dict[str, Any] = Field(description="Of a whole document.")


class Spec(Shape):
    kind: str
    name: str
    labels: dict[str, str]
    valid: bool = Field(description="False if it is broken, or something that it needs.")
    problem: str | None = Field(description="Why. Only for an admin.")
    file: str | None = Field(description="Its path in the repository. Only for an admin.")
    digest: str | None = Field(description="Changes with its meaning. Only for an admin.")


class SpecDetail(Spec):
    revision: str
    spec: dict[str, Any] | None = Field(description="The fields that are written, and the caller may see.")
    yaml: str | None = Field(description="The document as it is typed. Only for an admin.")


class Change(Given):
    message: Line | None = Field(default=None, description="The subject of its commit.")
    review: bool = Field(default=False, description="Ask for a pull request, though a commit is allowed.")


class SpecRemoval(Change):
    digest: Line | None = Field(default=None, description="It is refused unless the spec has this now.")


class SpecChange(SpecRemoval):
    """Either `yaml`, or `spec` with its `labels`."""

    yaml: FileText | None = Field(default=None, description="One whole document.")
    spec: dict[str, Any] | None = None
    labels: dict[str, str] = Field(default={})


class Draft(Given):
    yaml: FileText = Field(description="Any number of documents. Each takes the place of its namesake.")


class Proposal(Draft, Change):
    pass


class FilesChange(Change):
    files: dict[Line, FileText | None] = Field(
        min_length=1, max_length=200, description="By the path in its folder. Null removes one."
    )


class SpecProblem(Shape):
    file: str
    line: int
    cause: str
    suggestion: str


class Validation(Shape):
    valid: bool
    problems: list[SpecProblem] = Field(description="Those that it would add.")
    files: list[str] = Field(description="Those that it would change.")


class Proposed(Shape):
    deed: str
    outcome: Literal["committed", "pull_request", "branch", "unchanged"] = Field(
        description="A `pull_request`, or without a forge a `branch`, counts once a person merges it."
    )
    commit: str
    branch: str
    pull_request: str | None = None
    why: str | None = Field(default=None, description="Why it waits for a person.")
    files: list[str]


class Persona(Shape):
    agent: str
    files: dict[str, str] = Field(description="The text of each, with those that it inherits.")


class Skill(Shape):
    name: str
    description: str
    shipped: bool
    requires: list[str]
    files: list[str]


class SkillDetail(Skill):
    text: str


class Template(Shape):
    name: str
    shipped: bool
    description: str
    roles: list[str]
    parameters: dict[str, Any]


class Package(Shape):
    content: str = Field(description="YAML, or a zip in base64.")
    format: Literal["yaml", "zip"]
    notices: list[str]


class Import(Change):
    content: str = Field(description="YAML, or a zip in base64.")
    format: Literal["yaml", "zip"] = "yaml"
    rename: dict[Line, Line] = Field(default={}, description="New names by NAME or KIND/NAME.")
    keep_mine: bool = Field(default=False, description="Leave out what clashes.")


class ImportPreview(Shape):
    specs: list[str]
    files: list[str]
    commands: list[dict[str, Any]] = Field(description="What it can run outside the sandbox.")
    destinations: list[dict[str, Any]] = Field(description="Where it sends data and secrets.")
    missing_secrets: list[str]
    notices: list[str]


class Model(Shape):
    name: str = Field(description="PROVIDER/MODEL.")
    provider_type: str
    priced: bool
    agents: list[str]


class ConnectionTest(Shape):
    ok: bool
    subject: str
    detail: str
    advice: str
