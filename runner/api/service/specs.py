"""The merged specs, and changes to them."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from runner.api.service import paging, proposing, spec_edits, visibility
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.proposing import Files
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.sharing import parts
from runner.core.text import one_line
from runner.shapes import specs as shapes
from runner.shapes.base import Page
from runner.spec import schema
from runner.spec.catalog import Catalog, Ref
from runner.spec.documents import API_VERSION, envelope
from runner.spec.kinds import KINDS, spelled
from runner.spec.problems import did_you_mean
from runner.spec.shapes import shape_of
from runner.spec.values import value_of
from runner.spec.writing import dump

AnswerT = TypeVar("AnswerT")
_schema_of = cache(schema.json_schema)


async def kinds(service: Service, caller: Caller) -> list[shapes.Kind]:
    caller.require("read")
    return [shapes.Kind(kind=name, description=kind.__doc__ or "") for name, kind in KINDS.items()]


async def json_schema(service: Service, caller: Caller, kind: str) -> shapes.JsonSchema:
    caller.require("read")
    return shapes.JsonSchema(json_schema=await asyncio.to_thread(_schema_of, _kind(kind)))


async def looking(service: Service, caller: Caller, look: Callable[[Snapshot, set[Ref]], AnswerT]) -> AnswerT:
    """`look` gets the specs that the caller may know of, and may block."""
    caller.require("read")
    snapshot = await service.mirror.now()

    def known() -> set[Ref]:
        if not caller.is_admin:
            return visibility.refs(snapshot.catalog, caller)
        catalog = spec_edits.catalog_of(snapshot)
        return {*catalog.documents, *catalog.stalled, *(Ref("Provider", name) for name in catalog.providers)}

    return await asyncio.to_thread(lambda: look(snapshot, snapshot.keep(("specs", caller), known)))


async def listed(
    service: Service, caller: Caller, kind: str | None = None, limit: int = 50, cursor: str | None = None
) -> Page[shapes.Spec]:
    def look(snapshot: Snapshot, known: set[Ref]) -> Page[shapes.Spec]:
        catalog, wanted = spec_edits.catalog_of(snapshot), kind and _kind(kind)
        refs = (ref for ref in known if wanted in (None, ref.kind) and catalog.file_of(ref))
        found = paging.page(refs, str, limit, cursor)
        items = [shapes.Spec(**_facts(catalog, caller, ref)) for ref in found.items]
        return Page(items=items, next=found.next)

    return await looking(service, caller, look)


async def one(service: Service, caller: Caller, kind: str, name: str) -> shapes.SpecDetail:
    def look(snapshot: Snapshot, known: set[Ref]) -> shapes.SpecDetail:
        catalog, ref = spec_edits.catalog_of(snapshot), Ref(_kind(kind), name)
        if ref not in known or not catalog.file_of(ref):
            raise Refusal("not_found", f"There is no {ref}.", "`GET /v1/specs` lists those that you may see.")
        fields, source = None, spec_edits.source_of(snapshot, ref) if caller.is_admin else None
        if (document := catalog.documents.get(ref)) and (
            caller.is_admin or ref.kind not in visibility.NAMED_ONLY
        ):
            root = (parts.written(document) if ref.kind == "Team" else document).root
            fields = value_of(root, shape_of(envelope(ref.kind))).get("spec") or {}
        return shapes.SpecDetail(
            **_facts(catalog, caller, ref),
            revision=snapshot.world.specs.commit,
            spec=fields if caller.is_admin else visibility.without_places(fields),
            yaml=source[1].decode(errors="replace") if source else None,
        )

    return await looking(service, caller, look)


async def validate(service: Service, caller: Caller, given: shapes.Draft) -> shapes.Validation:
    """An admin's, since its messages name any spec."""
    caller.require("admin")
    snapshot = await service.mirror.now()

    def check() -> shapes.Validation:
        try:
            files = spec_edits.written(snapshot, spec_edits.documents(given.yaml.encode()))
        except spec_edits.Unreadable as error:
            problems, changed = error.problems, []
        else:
            trial = proposing.tried(snapshot, files, caller.principal)
            problems, changed = trial.problems, trial.files
        shown = [shapes.SpecProblem(**vars(each)) for each in problems]
        return shapes.Validation(valid=not problems, problems=shown, files=changed)

    return await asyncio.to_thread(check)


async def propose(
    service: Service, caller: Caller, given: shapes.Proposal, key: str | None
) -> shapes.Proposed:
    caller.require("admin")
    new = await asyncio.to_thread(spec_edits.documents, given.yaml.encode())
    act = Act(service, caller, key, "propose", given.model_dump(), facts={"specs": list(map(str, new))})
    title = one_line(f"Write {', '.join(map(str, new))}", 72)
    return await proposing.propose(act, title, lambda snapshot: spec_edits.written(snapshot, new), given)


async def put(
    service: Service, caller: Caller, kind: str, name: str, given: shapes.SpecChange, key: str | None
) -> shapes.Proposed:
    caller.require("admin")
    ref = Ref(_kind(kind), name)
    new = await asyncio.to_thread(lambda: spec_edits.documents(_text_of(ref, given)))
    if list(new) != [ref]:
        raise Refusal("invalid_request", f"The YAML must define {ref}, and nothing else.")
    return await _changed(
        service, caller, key, "Write", ref, given, lambda snapshot: spec_edits.written(snapshot, new)
    )


async def delete(
    service: Service, caller: Caller, kind: str, name: str, given: shapes.SpecRemoval, key: str | None
) -> shapes.Proposed:
    caller.require("admin")
    ref = Ref(_kind(kind), name)
    return await _changed(
        service, caller, key, "Delete", ref, given, lambda snapshot: spec_edits.removed(snapshot, ref)
    )


async def _changed(
    service: Service,
    caller: Caller,
    key: str | None,
    verb: str,
    ref: Ref,
    given: shapes.SpecRemoval,
    edit: proposing.Edit,
) -> shapes.Proposed:
    def if_as_seen(snapshot: Snapshot) -> Files:
        document = spec_edits.catalog_of(snapshot).documents.get(ref)
        if given.digest and given.digest != (document and document.digest):
            raise Refusal("conflict", f"{ref} has changed since you read it.", "Read it again.")
        return edit(snapshot)

    arguments = [verb, str(ref), given.model_dump()]
    act = Act(service, caller, key, "propose", arguments, facts={"specs": [str(ref)]})
    return await proposing.propose(act, f"{verb} {ref}", if_as_seen, given)


def _text_of(ref: Ref, given: shapes.SpecChange) -> bytes:
    if (given.yaml is None) == (given.spec is None) or (given.yaml and given.labels):
        raise Refusal("invalid_request", "Give either `yaml`, or `spec` and its `labels`.")
    if given.yaml is not None:
        return given.yaml.encode()
    metadata = {"name": ref.name, **({"labels": given.labels} if given.labels else {})}
    return dump({"apiVersion": API_VERSION, "kind": ref.kind, "metadata": metadata, "spec": given.spec})


def _kind(typed: str) -> str:
    if (kind := spelled(typed)) not in KINDS:
        advice = did_you_mean(typed, KINDS, "`GET /v1/kinds` lists them.")
        raise Refusal("not_found", f"There is no kind {typed!r}.", advice)
    return kind


def _facts(catalog: Catalog, caller: Caller, ref: Ref) -> dict[str, Any]:
    document, problem = catalog.documents.get(ref), catalog.stalled.get(ref)
    private = {
        "problem": problem and str(problem),
        "file": catalog.file_of(ref),
        "digest": document and document.digest,
    }
    public = {"labels": document.labels if document else {}, "valid": not problem}
    return ref._asdict() | public | (private if caller.is_admin else dict.fromkeys(private))
