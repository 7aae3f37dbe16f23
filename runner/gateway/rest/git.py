from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from runner.api.service import versioning
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Id, Limit, Page
from runner.shapes.files import Digest
from runner.shapes.git import GitHunks, GitPreview, GitReceipt, GitRecord, GitResult, GitStatus, Task
from runner.spec.kinds.git import LOOKS
from runner.spec.kinds.token import Scope
from runner.tools.parameters import parameters_of
from runner.versioning import protocol

router = APIRouter(prefix="/runs/{run}/git", tags=["git"])


def _taking(scope: Scope, *, looks: bool) -> dict[str, Any]:
    """The protocol reads the body itself, so that its limits and its typed errors hold here too."""
    kinds = dict.fromkeys(kind for name, kind in protocol.REQUESTS.items() if (name in LOOKS) == looks)
    choices = [
        parameters_of(kind) | {"title": f"Git{kind.__name__}Request", "additionalProperties": False}
        for kind in kinds
    ]
    declared = needs(scope)
    content = {"application/json": {"schema": {"oneOf": choices}}}
    declared["openapi_extra"]["requestBody"] = {"required": True, "content": content}
    return declared


@router.get("/status", **needs("read"))
async def get_git_status(
    request: Request, run: Id, task: Task | None = None, worktree: Id | None = None
) -> GitStatus:
    """The head, the changes, and any sequence with its conflicts."""
    return await versioning.status(*of(request), run, task, worktree)


@router.get("/hunks", **needs("read"))
async def get_git_hunks(
    request: Request,
    run: Id,
    action: protocol.Action = "stage",
    paths: Annotated[list[str] | None, Query()] = None,
    context: protocol.Context = 3,
    skip: Annotated[int, Query(ge=0, le=10**9)] = 0,
    task: Task | None = None,
    worktree: Id | None = None,
) -> GitHunks:
    """The hunks, with their ids."""
    return await versioning.hunks(
        *of(request), run, task, action=action, paths=paths, context=context, skip=skip, worktree=worktree
    )


@router.post("/look", **_taking("read", looks=True))
async def git_look(request: Request, run: Id, task: Task | None = None) -> GitResult:
    """Any operation that only looks."""
    return await versioning.look(*of(request), run, await request.body(), task)


@router.post("/preview", **_taking("control", looks=False))
async def git_preview(request: Request, run: Id, task: Task | None = None) -> GitPreview:
    """What an operation would do. Nothing is changed."""
    return await versioning.preview(*of(request), run, await request.body(), task)


@router.post("/execute", **_taking("control", looks=False))
async def git_execute(
    request: Request, run: Id, preview: Digest, task: Task | None = None, key: Key = None
) -> GitReceipt:
    """Carry out an operation, if it is still as its preview showed."""
    return await versioning.execute(*of(request), run, await request.body(), preview, task, key)


@router.get("/receipts", **needs("read"))
async def list_git_receipts(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[GitRecord]:
    """Of the agents' operations and people's, oldest first."""
    return await versioning.receipts(*of(request), run, limit, cursor)
