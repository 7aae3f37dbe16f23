"""Export and import, by the commands' own code on a throwaway copy of the merged specs."""

import asyncio
import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from runner.api.service import proposing
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.proposing import Files
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.sharing import exporting, importing, parts
from runner.api.sharing.belongings import belongings
from runner.api.sharing.package import File
from runner.core.errors import InvalidSpecs, UsageError
from runner.git.checkout import Checkout
from runner.git.repository import EXECUTABLE, mode_of
from runner.shapes.specs import Import, ImportPreview, Package, Proposed
from runner.spec import layout
from runner.spec.catalog import Ref
from runner.workspace.ignore import is_unstorable
from runner.workspace.paths import Paths


async def export(service: Service, caller: Caller, team: str, format: Literal["yaml", "zip"]) -> Package:
    """An admin's, since it has the team's Providers and Tools whole."""
    caller.require("admin")
    snapshot = await service.mirror.now()
    if team not in (catalog := snapshot.catalog).teams:
        raise Refusal("not_found", f"There is no valid Team {team}.")

    def pack() -> Package:
        documents = parts.documents(catalog, parts.reached(catalog, [Ref("Team", team)]))
        owned = belongings(snapshot.world.blueprint, documents, Paths(snapshot.world.specs.walk("")))
        with _copy(snapshot, (each.path for each in owned)) as checkout:
            made = exporting.export(checkout, team, checkout.root.with_name(f"team.{format}"))
        content = base64.b64encode(made.content) if format == "zip" else made.content
        return Package(content=content.decode(), format=format, notices=made.notices)

    return await asyncio.to_thread(pack)


async def preview(service: Service, caller: Caller, given: Import) -> ImportPreview:
    caller.require("admin")
    done, _ = await asyncio.to_thread(_imported, await service.mirror.now(), given)
    return ImportPreview(**asdict(done))


async def import_team(service: Service, caller: Caller, given: Import, key: str | None) -> Proposed:
    act = Act(service, caller, key, "propose", ["import", given.model_dump()])
    return await proposing.propose(act, "Import a team", lambda now: _imported(now, given)[1], given)


def _imported(snapshot: Snapshot, given: Import) -> tuple[importing.Imported, Files]:
    try:
        content = base64.b64decode(given.content) if given.format == "zip" else given.content.encode()
    except ValueError as error:
        raise Refusal("invalid_request", "`content` is not base64.") from error
    with _copy(snapshot, ()) as checkout:
        (source := checkout.root.with_name(f"content.{given.format}")).write_bytes(content)
        done = importing.import_team(checkout, source, given.rename, keep_mine=given.keep_mine, dry_run=False)
        files = {path: checkout.root / path for path in done.files}
        return done, {
            path: File(file.read_bytes(), bool(file.stat().st_mode & 0o100)) for path, file in files.items()
        }


@contextmanager
def _copy(snapshot: Snapshot, also: Iterable[str]) -> Iterator[Checkout]:
    specs, blueprint = snapshot.world.specs, snapshot.world.blueprint
    paths = [path for folder in layout.top_folders(blueprint.root) for path in specs.walk(folder)]
    paths += [*also, *(each.script for each in blueprint.catalog.providers.values() if each.script)]
    # A commit can be made to hold such names.
    plain = (
        path for path in paths if not any(name == ".." or is_unstorable(name) for name in path.split("/"))
    )
    with TemporaryDirectory() as folder:
        checkout = Checkout.made_in(top := Path(folder).resolve() / "specs")
        for path, content in specs.read(plain).items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(content)
            (top / path).chmod(0o755 if mode_of(specs.entry(path) or "") == EXECUTABLE else 0o644)
        try:
            yield checkout
        except (UsageError, InvalidSpecs) as error:
            cause, advice = (text.replace(f"{top.parent}/", "") for text in (error.cause, error.suggestion))
            raise Refusal("invalid_request", cause, advice) from error
