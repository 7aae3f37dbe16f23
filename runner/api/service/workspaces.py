"""Changing a run's workspace."""

from runner.api import editing, rewinding
from runner.api.service.acting import Act, accepted, result_of
from runner.api.service.callers import Caller
from runner.api.service.files import explained
from runner.api.service.service import Service
from runner.core.ids import content_digest
from runner.models.messages import Json
from runner.reconcile.site import Site
from runner.shapes.base import Accepted
from runner.shapes.files import NewSnapshot, Rollback, RolledBack


async def edit(
    service: Service, caller: Caller, run: str, path: str, content: bytes | None, key: str | None
) -> Accepted:
    """Without content, the file is deleted."""

    def do(site: Site) -> None:
        editing.edit(site, run, path, content)

    await service.run(caller, run, "control", "own")
    name, digest = ("delete_file", None) if content is None else ("write_file", content_digest(content))
    facts: Json = {"path": path, "digest": digest}
    with explained():
        return accepted(await Act(service, caller, key, name, facts, run, facts).as_command(do))


async def snapshot(
    service: Service, caller: Caller, run: str, given: NewSnapshot, key: str | None
) -> Accepted:
    def do(site: Site) -> None:
        rewinding.snapshot(site, run, given.name, given.at)

    await service.run(caller, run, "control", "own")
    with explained():
        return accepted(await Act(service, caller, key, "snapshot", given.model_dump(), run).as_command(do))


async def roll_back(
    service: Service, caller: Caller, run: str, given: Rollback, key: str | None
) -> RolledBack:
    def do(site: Site) -> Json:
        return {"backup": rewinding.roll_back(site, run, given.to)[1]}

    await service.run(caller, run, "control", "own")
    with explained():
        deed = await Act(service, caller, key, "rollback", given.model_dump(), run).as_command(do)
    return RolledBack(**dict(accepted(deed)), **result_of(deed))
