from typing import Literal

from fastapi import APIRouter, Request

from runner.api.service import connections, equipment, sharing, specs
from runner.api.service.paging import page
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes import specs as shapes
from runner.shapes.base import Id, Limit, Page
from runner.shapes.specs import Line, Proposed

router = APIRouter(tags=["specs"])


@router.get("/kinds", **needs("read"))
async def list_kinds(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[shapes.Kind]:
    """The kinds of specs."""
    return page(await specs.kinds(*of(request)), lambda each: each.kind, limit, cursor)


@router.get("/kinds/{kind}/schema", **needs("read"))
async def get_kind_schema(request: Request, kind: Id) -> shapes.JsonSchema:
    """A kind's JSON Schema."""
    return await specs.json_schema(*of(request), kind)


@router.get("/specs", **needs("read"))
async def list_specs(
    request: Request, kind: Id | None = None, limit: Limit = 50, cursor: str | None = None
) -> Page[shapes.Spec]:
    """The merged specs that the caller may see, by kind and name."""
    return await specs.listed(*of(request), kind, limit, cursor)


@router.post("/specs", **needs("admin"))
async def propose_specs(request: Request, given: shapes.Proposal, key: Key = None) -> Proposed:
    """Write several specs in one commit."""
    return await specs.propose(*of(request), given, key)


@router.post("/specs/validate", **needs("admin"))
async def validate_specs(request: Request, given: shapes.Draft) -> shapes.Validation:
    """Check specs among the merged ones, and write nothing."""
    return await specs.validate(*of(request), given)


@router.get("/specs/{kind}/{name}", **needs("read"))
async def get_spec(request: Request, kind: Id, name: Id) -> shapes.SpecDetail:
    """One merged spec."""
    return await specs.one(*of(request), kind, name)


@router.put("/specs/{kind}/{name}", **needs("admin"))
async def put_spec(
    request: Request, kind: Id, name: Id, given: shapes.SpecChange, key: Key = None
) -> Proposed:
    """Add or replace a spec, by a commit or a pull request."""
    return await specs.put(*of(request), kind, name, given, key)


@router.delete("/specs/{kind}/{name}", **needs("admin"))
async def delete_spec(
    request: Request,
    kind: Id,
    name: Id,
    digest: Line | None = None,
    message: Line | None = None,
    review: bool = False,
    key: Key = None,
) -> Proposed:
    """Remove a spec, by a commit or a pull request."""
    given = shapes.SpecRemoval(digest=digest, message=message, review=review)
    return await specs.delete(*of(request), kind, name, given, key)


@router.get("/agents/{name}/persona", **needs("read"))
async def get_persona(request: Request, name: Id) -> shapes.Persona:
    """The files that say who an agent is."""
    return await equipment.persona(*of(request), name)


@router.patch("/agents/{name}/persona", **needs("admin"))
async def change_persona(request: Request, name: Id, given: shapes.FilesChange, key: Key = None) -> Proposed:
    """Write or remove some of its files."""
    return await equipment.put_persona(*of(request), name, given, key)


@router.get("/skills", **needs("read"))
async def list_skills(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[shapes.Skill]:
    """The skills that load."""
    return await equipment.skills(*of(request), limit, cursor)


@router.get("/skills/{name}", **needs("read"))
async def get_skill(request: Request, name: Id) -> shapes.SkillDetail:
    """One skill, with its text."""
    return await equipment.skill(*of(request), name)


@router.patch("/skills/{name}", **needs("admin"))
async def change_skill(request: Request, name: Id, given: shapes.FilesChange, key: Key = None) -> Proposed:
    """Add a skill, or write or remove some of its files."""
    return await equipment.put_skill(*of(request), name, given, key)


@router.delete("/skills/{name}", **needs("admin"))
async def delete_skill(
    request: Request, name: Id, message: Line | None = None, review: bool = False, key: Key = None
) -> Proposed:
    """Remove a skill with all its files."""
    return await equipment.delete_skill(
        *of(request), name, shapes.Change(message=message, review=review), key
    )


@router.get("/templates", **needs("read"))
async def list_templates(
    request: Request, limit: Limit = 50, cursor: str | None = None
) -> Page[shapes.Template]:
    """The team templates, with those that ship. A Team uses one by its `template`."""
    return await equipment.templates(*of(request), limit, cursor)


@router.get("/teams/{name}/export", **needs("admin"))
async def export_team(request: Request, name: Id, format: Literal["yaml", "zip"] = "yaml") -> shapes.Package:
    """A team with all that it uses."""
    return await sharing.export(*of(request), name, format)


@router.post("/imports/preview", **needs("admin"))
async def preview_import(request: Request, given: shapes.Import) -> shapes.ImportPreview:
    """What an exported team would add, run and send."""
    return await sharing.preview(*of(request), given)


@router.post("/imports", **needs("admin"))
async def import_team(request: Request, given: shapes.Import, key: Key = None) -> Proposed:
    """Add an exported team, by a commit or a pull request."""
    return await sharing.import_team(*of(request), given, key)


@router.get("/models", **needs("read"))
async def list_models(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[shapes.Model]:
    """The models that merged specs name."""
    return await equipment.models(*of(request), limit, cursor)


@router.post("/providers/{name}/test", **needs("operations"))
async def test_provider(
    request: Request, name: Id, model: Line | None = None, key: Key = None
) -> shapes.ConnectionTest:
    """Send one of its models the smallest real request."""
    return await connections.of_provider(*of(request), name, model, key)


@router.post("/agents/{name}/test", **needs("operations"))
async def test_agent(request: Request, name: Id, key: Key = None) -> shapes.ConnectionTest:
    """Try its model, or greet it if it is remote."""
    return await connections.of_agent(*of(request), name, key)
