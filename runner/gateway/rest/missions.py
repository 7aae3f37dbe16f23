from typing import Annotated, Any

from fastapi import APIRouter, Body, Request

from runner.api.service import missions, submitting
from runner.gateway.rest.routing import Key, needs, of
from runner.models.messages import Json
from runner.shapes.base import Id, Limit, Page
from runner.shapes.runs import Startable, Submitted
from runner.spec.catalog import Catalog

router = APIRouter(prefix="/missions", tags=["missions"])
_DATA = ("examples", "default", "const", "enum")


@router.get("", **needs("submit"))
async def list_missions(request: Request, limit: Limit = 50, cursor: Id | None = None) -> Page[Startable]:
    """The missions and teams that the caller may start, with input schemas and examples."""
    return await missions.listed(*of(request), limit, cursor)


@router.post("/{mission}/runs", **needs("submit", 202))
async def submit_published(
    request: Request, mission: Id, inputs: Annotated[dict[str, Any], Body()], key: Key = None
) -> Submitted:
    """Start a published mission. The body is its inputs."""
    return await submitting.submit_published(*of(request), mission, inputs, key)


def with_published(document: Json, catalog: Catalog) -> Json:
    """Anyone can read it, so a mission shows its name, its summary and its `inputSchema`, and no more."""
    general = document["paths"][missions.ROUTE.format("{mission}")]["post"]
    paths, schemas = dict(document["paths"]), dict(document["components"]["schemas"])
    for name, mission in missions.published(catalog).items():
        title = f"Inputs.{name}"
        place = f"#/components/schemas/{title}"
        schema = missions.open_schema(catalog, name)
        # Under an `$id`, references are resolved from the schema itself already.
        schemas[title] = schema if "$id" in schema else _moved(schema, place)
        own = {
            "tags": ["published"],
            "operationId": f"submit.{name}",
            "summary": f"Start {name}",
            "description": mission.publish.summary if mission.publish else "",
            "parameters": [each for each in general["parameters"] if each["in"] != "path"],
            "requestBody": {"required": True, "content": {"application/json": {"schema": {"$ref": place}}}},
        }
        paths[missions.ROUTE.format(name)] = {"post": general | own}
    return document | {"paths": paths, "components": document["components"] | {"schemas": schemas}}


def _moved(schema: Any, place: str, are_names: bool = False) -> Any:
    """With its references as they must read at that place in the document."""
    if isinstance(schema, list):
        return [_moved(each, place) for each in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {
        key: part
        if key in _DATA and not are_names
        else _moved(part, place, not are_names and key in ("properties", "$defs", "definitions"))
        for key, part in schema.items()
    }
    reference = moved.get("$ref")
    is_own = isinstance(reference, str) and reference[:2] in ("#", "#/")
    return moved | {"$ref": place + moved["$ref"][1:]} if is_own else moved
