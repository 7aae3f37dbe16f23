"""A spec as a whole: the envelope that every kind shares, around the kind's own fields."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from pydantic import Field, create_model, field_validator

from runner.core import ids
from runner.spec.kinds import KINDS, Fields
from runner.spec.kinds.base import MAX_NAME, LongName, Name, is_name
from runner.spec.kinds.fleet import QUEUE
from runner.spec.nodes import Node

API_VERSION = "runner/v1"


class Ref(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def is_well_formed(self) -> bool:
        return is_name(self.name, long=self.kind == "Approval")


@dataclass(frozen=True)
class Document:
    ref: Ref
    labels: dict[str, str]
    spec: Fields
    file: str
    root: Node = field(repr=False, compare=False)
    source: "Document | None" = field(default=None, repr=False, compare=False)
    """For what a template made or filled in: the Team as it is written."""

    @property
    def line(self) -> int:
        return self.root.line

    @cached_property
    def digest(self) -> str:
        # Without defaults, so that a release which adds a field changes no digest.
        spec = self.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return ids.digest({"labels": self.labels, "spec": spec})

    def line_of(self, *path: str | int) -> int:
        """The line of a field, or of its nearest written parent. The leading "spec" may be left out."""
        in_envelope = not path or self.root.child(path[0]) is not None
        return self.root.line_of(*path) if in_envelope else self.root.line_of("spec", *path)


class Metadata(Fields):
    name: Name = Field(description="Unique among the specs of this kind.")
    labels: dict[str, str] = Field(default={}, description="Free text by key, to group and query by.")

    @field_validator("labels")
    @classmethod
    def _name_a_queue(cls, labels: dict[str, str]) -> dict[str, str]:
        if QUEUE in labels and not is_name(labels[QUEUE]):
            rule = f"use at most {MAX_NAME} lower-case letters, digits, - and _, such as gpu"
            raise ValueError(f"{QUEUE} is not the name of a queue; {rule}")
        return labels


class ApprovalMetadata(Metadata):
    name: LongName = Field(description="The id of the request.")


@cache
def envelope(kind: str) -> type[Fields]:
    """The model of a whole document of this kind."""
    model = KINDS[kind]
    needs_spec = any(info.is_required() for info in model.model_fields.values())
    fields: dict[str, Any] = {
        "api_version": (Literal[API_VERSION], ...),
        "kind": (Literal[kind], ...),
        "metadata": (ApprovalMetadata if kind == "Approval" else Metadata, ...),
        "spec": (model, ... if needs_spec else Field(default_factory=model)),
    }
    return create_model(f"{kind}Document", __base__=Fields, __doc__=model.__doc__, **fields)
