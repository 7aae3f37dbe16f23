"""Approval files: what they say, and whether that answers the request."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import orjson

from runner.core import schemas
from runner.core.ids import digest
from runner.git.repository import is_file
from runner.git.tree import Tree
from runner.models.messages import Json
from runner.run import requests
from runner.run.events import Decided, Requested
from runner.run.waits import WAITS
from runner.spec.catalog import Ref, load
from runner.spec.documents import API_VERSION
from runner.spec.inputs import typed
from runner.spec.kinds import Approval
from runner.spec.layout import approval_path, supplies_folder
from runner.spec.plans import MAX_SUBTASKS, plan_faults
from runner.spec.problems import Problem
from runner.spec.writing import dump, dump_in_blocks

# The type of request that each of a person's own fields is for.
OWN_FIELDS = {
    "answer": "question",
    "plan": "plan",
    "file": "file",
    **dict.fromkeys(("happened", "output", "receipt"), "effect"),
}
_INSTEAD = {
    "plan": "; a changed plan goes under `plan`",
    "budget": "; another amount goes in the budget's spec",
}


@dataclass(frozen=True)
class Decision:
    request: Requested
    decided: Decided


@dataclass(frozen=True)
class Filed:
    """A file that answers its request. Whether its authors may do so is another matter."""

    request: Requested
    approval: Approval
    paths: list[str]  # its own, and that of a file which it supplies
    supplied: str | None  # that file's object id

    @property
    def meaning(self) -> Decided:
        return meaning_of(replace(self.decided(""), file=self.supplied))

    @property
    def said(self) -> Json:
        given = {"decision", "reason", *OWN_FIELDS}
        return self.approval.model_dump(by_alias=True, include=given, exclude_defaults=True)

    @property
    def added(self) -> Json:
        """What it says beyond yes or no. Whoever backs the file must be shown that."""
        given = {field: value for field, value in self.said.items() if field in OWN_FIELDS and value != ""}
        return given | ({"file": self.paths[1]} if self.paths[1:] else {})

    def decided(self, commit: str) -> Decided:
        approval, request = self.approval, self.request
        decided = Decided(request.id, approval.decision, source="file", reason=approval.reason or None)
        if approval.decision == "approved":
            decided.answer = _text(_answer(approval, request)) if _has_answer(approval) else None
            decided.plan = self.said.get("plan")
            decided.file = f"{commit}:{self.paths[1]}" if self.paths[1:] else None
        if approval.decision == "approved" and request.type == "effect":
            decided.happened, decided.receipt = approval.happened is not False, approval.receipt or None
            decided.output = None if approval.output is None else _text(approval.output)
        return decided


def meaning_of(decided: Decided) -> Decided:
    """Equal wherever the same is decided, by whomever."""
    return replace(decided, principal=None, source=None, evidence=None, reason=None)


def approval_file(run: str, request: Requested, said: Mapping[str, object]) -> bytes:
    spec = requests.shown(run, request) | dict(said)
    return (dump_in_blocks if "preview" in request.subject else dump)(
        {"apiVersion": API_VERSION, "kind": "Approval", "metadata": {"name": request.id}, "spec": spec}
    )


def read_filed(specs: Tree, root: str, run: str, request: Requested) -> Filed | list[Problem]:
    """Without a file, there are no problems either."""
    path = approval_path(root, request.id)
    if (content := specs.read([path]).get(path)) is None:
        return []
    catalog = load({path: content})
    document = catalog.documents.get(Ref("Approval", request.id))
    again = f"It still waits. Correct the file, or run `{WAITS[request.type].commands(request.id)[0]}`."
    if document is None or not isinstance(approval := document.spec, Approval):
        return catalog.problems or [Problem(path, 1, f"this is not the Approval {request.id}", again)]
    faults = [*_differences(approval, run, request), *content_faults(approval, request)]
    paths = [path]
    if request.type == "file" and approval.decision == "approved":
        folder = supplies_folder(root, request.id)
        paths += [approval.file.removeprefix("./")] if approval.file else specs.walk(folder)
        if len(paths) != 2 or not is_file(specs.entry(paths[1])):
            faults.append(("file", f"it supplies no file; add one to {folder}/, or name one in `file`"))
    if faults:
        return [Problem(path, document.line_of(faults[0][0]), faults[0][1], again)]
    return Filed(request, approval, paths, specs.oid(paths[1]) if paths[1:] else None)


def content_faults(approval: Approval, request: Requested) -> Iterator[tuple[str, str]]:
    """What is wrong with what a person added, by field."""
    for field, type in OWN_FIELDS.items():
        if getattr(approval, field) not in (None, "") and type != request.type:
            yield field, f"`{field}` is for a request of type {type}, and this one is of type {request.type}"
    if approval.decision != "approved":
        return
    if approval.plan and request.type == "plan":
        roles = request.subject.get("roles") or [each["role"] for each in request.subject["subtasks"]]
        if len(approval.plan) > MAX_SUBTASKS:
            yield "plan", f"`plan` has more than {MAX_SUBTASKS} subtasks"
        yield from (("plan", f"`plan` cannot be done: {each}") for each in plan_faults(approval.plan, roles))
    if _has_answer(approval) and (schema := request.subject.get("schema")):
        for fault in schemas.faults(_answer(approval, request), schema):
            yield "answer", f"`answer` does not fit the question's schema, read as JSON: {fault}"
    said = (approval.happened, approval.output, approval.receipt or None)
    if request.type == "effect" and all(each is None for each in said):
        yield "happened", "it does not say whether the effect `happened`, and gives no `receipt`"
    if request.type == "effect" and approval.happened is False and approval.output is not None:
        yield "output", "there is an `output`, but `happened` is false"
    schema = (request.definition or {}).get("output")
    if request.type == "effect" and approval.happened is not False and schema is not None:
        for fault in schemas.faults(approval.output, schema):
            yield "output", f"`output` does not fit the tool's schema: {fault}"


def _differences(approval: Approval, run: str, request: Requested) -> Iterator[tuple[str, str]]:
    for field, value in requests.shown(run, request).items():
        # By digest, since Python takes `true` for 1.
        if digest(getattr(approval, field)) != digest(value):
            yield field, f"`{field}` differs from what was requested{_INSTEAD.get(request.type, '')}"


def _has_answer(approval: Approval) -> bool:
    return approval.answer not in (None, "")


def _answer(approval: Approval, request: Requested) -> object:
    answer = approval.answer
    return typed(answer, request.subject.get("schema")) if isinstance(answer, str) else answer


def _text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
