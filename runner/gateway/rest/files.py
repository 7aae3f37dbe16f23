from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from runner.api.service import commands, files, versioning, workspaces
from runner.gateway.downloads import BINARY, DOWNLOAD, download
from runner.gateway.rest.routing import FRAME, Key, needs, of
from runner.shapes.base import Accepted, Id, Limit, Page
from runner.shapes.files import (
    Artifact,
    ChangedFile,
    Checkpoint,
    Command,
    CommandEvent,
    Digest,
    File,
    FilePath,
    NewSnapshot,
    Point,
    Rollback,
    RolledBack,
)
from runner.shapes.git import GitCommit, Task

router = APIRouter(prefix="/runs/{run}", tags=["files"])
# In the query, where no client or proxy takes a name apart.
Path = Annotated[FilePath, Query()]
_UPLOAD = needs("control", 202)
_UPLOAD["openapi_extra"]["requestBody"] = {"content": BINARY}
_EVENTS = {"text/event-stream": {"schema": FRAME, "x-data": CommandEvent.model_json_schema()}}


@router.get("/artifacts", **needs("read"))
async def list_artifacts(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Artifact]:
    """Its artifacts and materials, by path."""
    return await files.artifacts(*of(request), run, limit, cursor)


@router.get("/artifacts/content", **needs("read"), **DOWNLOAD)
async def get_artifact(request: Request, run: Id, path: Path, digest: Digest | None = None) -> Response:
    """One of them, checked against its record. With `digest`, only if it still is that one."""
    return download(await files.artifact(*of(request), run, path, digest))


@router.get("/files", **needs("read"))
async def list_changed_files(
    request: Request, run: Id, at: Point | None = None, limit: Limit = 50, cursor: str | None = None
) -> Page[ChangedFile]:
    """The files that it has changed, by path."""
    return await files.changed(*of(request), run, at, limit, cursor)


@router.get("/workspace/tree", **needs("read"))
async def list_files(
    request: Request,
    run: Id,
    under: Path = ".",
    at: Point | None = None,
    limit: Limit = 50,
    cursor: str | None = None,
) -> Page[File]:
    """All files in a folder of its workspace and below, by path."""
    return await files.tree(*of(request), run, under, at, limit, cursor)


@router.get("/workspace/file", **needs("read"), **DOWNLOAD)
async def get_file(request: Request, run: Id, path: Path, at: Point | None = None) -> Response:
    """One file."""
    return download(await files.file(*of(request), run, path, at))


@router.put("/workspace/file", **_UPLOAD)
async def write_file(request: Request, run: Id, path: Path, key: Key = None) -> Accepted:
    """Create or replace a file of a suspended run."""
    return await workspaces.edit(*of(request), run, path, await request.body(), key)


@router.delete("/workspace/file", **needs("control", 202))
async def delete_file(request: Request, run: Id, path: Path, key: Key = None) -> Accepted:
    """Delete a file of a suspended run."""
    return await workspaces.edit(*of(request), run, path, None, key)


@router.get("/workspace/diff", **needs("read"), **DOWNLOAD)
async def get_diff(request: Request, run: Id, at: Point | None = None) -> Response:
    """What it has changed, as a patch for `git apply`."""
    return download(await files.diff(*of(request), run, at))


@router.get("/workspace/commits", **needs("read"))
async def list_commits(
    request: Request, run: Id, task: Task | None = None, limit: Limit = 50, cursor: str | None = None
) -> Page[GitCommit]:
    """The history of its workspace, newest first."""
    return await versioning.commits(*of(request), run, task, limit, cursor)


@router.get("/workspace/checkpoints", **needs("read"))
async def list_checkpoints(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Checkpoint]:
    """One for each step that changed a file, and the snapshots. Oldest first."""
    return await files.checkpoints(*of(request), run, limit, cursor)


@router.get("/workspace/snapshots", **needs("read"))
async def list_snapshots(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Checkpoint]:
    """The checkpoints that have a name."""
    return await files.checkpoints(*of(request), run, limit, cursor, only_snapshots=True)


@router.post("/workspace/snapshots", **needs("control", 202))
async def create_snapshot(request: Request, run: Id, given: NewSnapshot, key: Key = None) -> Accepted:
    """Give a checkpoint a name."""
    return await workspaces.snapshot(*of(request), run, given, key)


@router.post("/workspace/rollback", **needs("control", 202))
async def roll_back(request: Request, run: Id, given: Rollback, key: Key = None) -> RolledBack:
    """Put the files back as they were. The present ones become a snapshot, and the agents are told."""
    return await workspaces.roll_back(*of(request), run, given, key)


@router.post(
    "/workspace/commands", **needs("exec"), response_class=Response, responses={200: {"content": _EVENTS}}
)
async def run_command(request: Request, run: Id, given: Command, key: Key = None) -> Response:
    """Run a command in its sandbox, on a copy of the files that is thrown away, and stream the output."""
    return _Streamed(commands.running(*of(request), run, given, key))


class _Streamed(Response):
    """A generator alone would learn that its caller has gone only when it is collected."""

    def __init__(self, running: AbstractAsyncContextManager[AsyncIterator[CommandEvent | None]]) -> None:
        super().__init__()
        self._running = running

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._running as events:
            encoded = (
                format_sse_event(event=each.type, data_str=each.model_dump_json())
                if each
                else format_sse_event(comment="alive")
                async for each in events
            )
            await EventSourceResponse(encoded, headers={"X-Accel-Buffering": "no"})(scope, receive, send)
