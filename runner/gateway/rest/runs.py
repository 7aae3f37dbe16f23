from typing import Annotated

from fastapi import APIRouter, File, Form, Path, Query, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from runner.api.service import recounting, runs, steering, streams, submitting
from runner.api.service.paging import page
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.base import Accepted, Id, Limit, Page
from runner.shapes.runs import (
    Conversation,
    Count,
    Inputs,
    LogLine,
    Material,
    Message,
    Order,
    Run,
    RunDetail,
    RunSearch,
    SentMessage,
    Signal,
    Submission,
    Submitted,
    Tree,
    Turn,
    Value,
)

router = APIRouter(prefix="/runs", tags=["runs"])
NO_REASON = Order()


@router.get("/{run}", response_model=RunDetail, **needs("read"))
async def get_run(request: Request, run: Id) -> Response:
    """One run, with its steps and what it waits for."""
    return Response(await runs.encoded_detail(*of(request), run), media_type="application/json")


@router.get("", response_model=Page[Run], **needs("read"))
async def list_runs(request: Request, wanted: Annotated[RunSearch, Query()]) -> Response:
    """Newest first."""
    page = await runs.encoded_page(*of(request), wanted, wanted.limit, wanted.cursor)
    return Response(page, media_type="application/json")


@router.post("", **needs("submit", 202))
async def submit(request: Request, given: Submission, key: Key = None) -> Submitted:
    """Start a mission, or give a team a goal."""
    return await submitting.submit(*of(request), given, key)


@router.post("/upload", **needs("submit", 202))
async def submit_with_files(
    request: Request,
    submission: Annotated[str, Form(description="The JSON that `POST /v1/runs` takes.")],
    materials: Annotated[list[UploadFile], File()],
    key: Key = None,
) -> Submitted:
    """The same, with files of any kind as materials."""
    try:
        given = Submission.model_validate_json(submission)
    except ValidationError as error:
        raise RequestValidationError(
            [e | {"loc": ("submission", *e["loc"])} for e in error.errors()]
        ) from error
    files = [(each.filename or "", await each.read()) for each in materials]
    return await submitting.submit(*of(request), given, key, files)


@router.post("/{run}/cancel", **needs("submit", 202))
async def cancel_run(request: Request, run: Id, given: Order = NO_REASON, key: Key = None) -> Accepted:
    """End it."""
    return await steering.order(*of(request), run, "cancel", given, key)


@router.post("/{run}/suspend", **needs("submit", 202))
async def suspend_run(request: Request, run: Id, given: Order = NO_REASON, key: Key = None) -> Accepted:
    """Pause it."""
    return await steering.order(*of(request), run, "suspend", given, key)


@router.post("/{run}/resume", **needs("submit", 202))
async def resume_run(request: Request, run: Id, given: Order = NO_REASON, key: Key = None) -> Accepted:
    """Let a suspended run go on."""
    return await steering.order(*of(request), run, "resume", given, key)


@router.post("/{run}/retry", **needs("submit", 202))
async def retry_run(request: Request, run: Id, given: Order = NO_REASON, key: Key = None) -> Accepted:
    """Continue a failed run, with its spending carried on."""
    return await steering.order(*of(request), run, "retry", given, key)


@router.get("/{run}/tree", **needs("read"))
async def get_run_tree(request: Request, run: Id) -> Tree:
    """Its rounds, each with its plan, its subtasks and its review."""
    return await recounting.tree(*of(request), run)


@router.get("/{run}/logs", **needs("read"))
async def list_logs(
    request: Request, run: Id, limit: Limit = 50, cursor: Count | None = None
) -> Page[LogLine]:
    """What happened, in the words of `runner logs`."""
    return await streams.logs(*of(request), run, limit, cursor)


@router.get("/{run}/conversations", **needs("read"))
async def list_conversations(
    request: Request, run: Id, limit: Limit = 50, cursor: Count | None = None
) -> Page[Conversation]:
    """One for each task of an agent."""
    return await recounting.conversations(*of(request), run, limit, cursor)


@router.get("/{run}/turns", **needs("read"))
async def list_turns(
    request: Request, run: Id, task: str | None = None, limit: Limit = 50, cursor: Count | None = None
) -> Page[Turn]:
    """What agents were told, said and did, in one conversation or in all."""
    return await recounting.turns(*of(request), run, task, limit, cursor)


@router.get("/{run}/messages", **needs("read"))
async def list_messages(
    request: Request, run: Id, limit: Limit = 50, cursor: Count | None = None
) -> Page[SentMessage]:
    """Those that it was sent, oldest first."""
    return await recounting.messages(*of(request), run, limit, cursor)


@router.post("/{run}/messages", **needs("submit", 202))
async def send_message(request: Request, run: Id, given: Message, key: Key = None) -> Accepted:
    """Tell its agents something. A run that has ended goes on."""
    return await steering.message(*of(request), run, given, key)


@router.get("/{run}/signals", **needs("read"))
async def list_signals(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Signal]:
    """Those that its mission knows, and what has come."""
    return page((await recounting.signals(*of(request), run)).items, lambda each: each.key, limit, cursor)


@router.post("/{run}/signals/{name}", **needs("signal", 202))
async def send_signal(request: Request, run: Id, name: Id, given: Value, key: Key = None) -> Accepted:
    """The first value counts."""
    return await steering.signal(*of(request), run, name, given, key)


@router.get("/{run}/inputs", **needs("read"))
async def get_inputs(request: Request, run: Id) -> Inputs:
    """Its inputs, their schema, and those that it lacks."""
    return await recounting.inputs(*of(request), run)


@router.post("/{run}/inputs/{name}", **needs("approve", 202))
async def give_input(
    request: Request, run: Id, name: Annotated[str, Path(max_length=250)], given: Value, key: Key = None
) -> Accepted:
    """Answer its question for an input that it lacks."""
    return await steering.give_input(*of(request), run, name, given, key)


@router.get("/{run}/materials", **needs("read"))
async def list_materials(
    request: Request, run: Id, limit: Limit = 50, cursor: str | None = None
) -> Page[Material]:
    """The files that it was given to work from."""
    return page((await recounting.materials(*of(request), run)).items, lambda each: each.path, limit, cursor)
