"""Starts MCP servers of the work tree and asks what they offer. No tool is called."""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from runner.git.checkout import Checkout
from runner.mission import secrets, toolkit
from runner.models.messages import Json
from runner.reconcile.site import Site, cache_root
from runner.run.shell import Sandboxes
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds import McpServer
from runner.tools.mcp.connection import Connection, Health
from runner.tools.mcp.offers import offers_of
from runner.tools.mcp.starting import Place
from runner.workspace import disk


@dataclass(frozen=True)
class Offered:
    name: str
    server: str
    remote_name: str
    effect: str
    approval: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class Sounding:
    server: str
    fault: str = ""
    lacks_secrets: bool = False
    tools: list[Offered] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def sound(site: Site, catalog: Catalog, names: Sequence[str]) -> list[Sounding]:
    sandboxes = Sandboxes(site.cache, [site.checkout.root, cache_root()])
    place = Place(partial(_copy_of, site.checkout), sandboxes, catalog.settings)

    async def all_of_them() -> list[Sounding]:
        return await asyncio.gather(*(_sound(site, catalog, name, place) for name in names))

    return asyncio.run(all_of_them())


async def _sound(site: Site, catalog: Catalog, name: str, place: Place) -> Sounding:
    if problem := catalog.stalled.get(Ref("McpServer", name)):
        return Sounding(name, f"Its spec is invalid: {problem}")
    spec = catalog.servers[name]
    if not spec.is_admitted_by(catalog.settings.extensions):
        return Sounding(name, "Its package is not among the `extensions` of Settings.")
    if lacks := secrets.unlock_in(spec, site.redactor):
        return Sounding(name, secrets.explained(lacks), lacks_secrets=True)
    connection = Connection(name, spec, place, site.redactor, Health())
    try:
        if fault := await connection.fault():
            return Sounding(name, _with_advice(spec, fault))
    finally:
        await connection.close()
    offers = offers_of(connection, toolkit.taken_names(catalog))
    tools = [
        Offered(
            each.name,
            name,
            remote,
            spec.effect_of(remote),
            spec.approval_of(remote),
            each.description,
            each.parameters,
        )
        for remote, each in offers.schemas.items()
    ]
    return Sounding(name, tools=tools, remarks=offers.remarks)


def _with_advice(spec: McpServer, fault: str) -> str:
    """For the faults that do not say what to do."""
    said = f"{fault.rstrip('.')}.\n  "
    if spec.url and not re.search(r"HTTP 40[13]", fault):
        return f"{said}Check that it runs, and that {spec.url} is its whole `url`; many end in /mcp."
    if spec.command and re.match(r"It ended with exit code 12[67]\b", fault):
        return f"{said}Install {spec.command} where the passes run, or correct `command`."
    return fault


@asynccontextmanager
async def _copy_of(checkout: Checkout) -> AsyncIterator[Path]:
    """As in a run, a server gets neither the checkout itself nor the files that git ignores."""
    with tempfile.TemporaryDirectory(prefix="runner-", ignore_cleanup_errors=True) as folder:
        await asyncio.to_thread(lambda: disk.copy_listed(checkout.root, checkout.files(), Path(folder)))
        yield Path(folder)
