"""Listing and deciding requests. A decision is one file that lands on the spec branch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson

from runner.api.landing import Ballot, Landed, land
from runner.core.errors import UsageError
from runner.models.messages import Json
from runner.reconcile.decisions import approval_file, content_faults
from runner.reconcile.gating import Gatekeeper
from runner.reconcile.observer import Observer
from runner.reconcile.quorum import quorums, spelled
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import requests
from runner.run.events import Requested
from runner.spec.kinds import Approval, Subtask
from runner.spec.layout import approval_branch, approval_path, supplies_folder
from runner.spec.problems import did_you_mean
from runner.spec.reading import read_as
from runner.workspace.changes import MAX_FILE_BYTES


@dataclass(frozen=True)
class Pending:
    id: str
    run: str
    type: str
    subject: Json
    branch: str
    url: str | None  # of its pull request
    why: str
    expires_at: str | None
    quorums: list[str]  # who must approve, under the policies in force
    holdup: str | None  # why a file that has landed, the votes or a gate do not decide it
    added: Json  # what that file says beyond yes or no
    # Of the run so far:
    tokens: int
    cost_usd: float | None


def with_gates(site: Site, world: World) -> World:
    return Gatekeeper(Observer(site)).on_plans(world)


def pending(world: World) -> list[Pending]:
    return [
        Pending(
            request.id,
            run.run,
            request.type,
            request.subject,
            approval_branch(request.id),
            pull.url if (pull := world.pulls.get(request.id)) and pull.state == "open" else None,
            request.why,
            request.expires_at,
            [spelled(rule) for rule in quorums(world.catalog, run, request)],
            world.holdup(request.id)
            or (
                f"It is left to a person, since {reply}." if (reply := world.closed.get(request.id)) else None
            ),
            world.filed[request.id].added if request.id in world.filed else {},
            run.input_tokens + run.output_tokens,
            run.cost_usd,
        )
        for run in world.active.values()
        for request in run.requests
        if request.id not in world.decisions
    ]


def decide(
    site: Site,
    id: str,
    decision: Literal["approved", "rejected"],
    *,
    reason: str | None = None,
    answer: str | None = None,
    plan: Path | None = None,
    file: Path | None = None,
    happened: bool | None = None,
    output: str | None = None,
    receipt: str | None = None,
) -> Landed:
    observer = Observer(site)
    world = observer.observe()
    run, request = _find(world, id)
    root, files = world.blueprint.root, {}
    if answer is not None and request.type != "question":
        raise UsageError(f"{id} is not a question.", f"Use `runner approve {id}` or `runner reject {id}`.")
    given: dict[str, Any] = {"decision": decision, "answer": answer, "plan": plan and _plan(plan)}
    if file:
        given["file"] = f"{supplies_folder(root, id)}/{file.name}"
        files[given["file"]] = _supplied(file)
    given |= {"happened": happened, "output": output and _json(output), "receipt": receipt, "reason": reason}
    said = {field: value for field, value in given.items() if value not in (None, "")}
    filed = world.filed.get(id)
    if filed and filed.added and decision == "approved" and said.keys() <= {"decision", "reason"}:
        raise UsageError(
            f"Somebody has landed a decision on {id} that also gives `{next(iter(filed.added))}`.",
            "`runner approvals` shows it. To back it, give the same; or give your own.",
        )
    check(said, run, request)
    files[approval_path(root, id)] = approval_file(run, request, said)
    verb = "Answer" if answer else "Approve" if decision == "approved" else "Reject"
    return land(observer, world, Ballot(id, said, files, f"{verb} {id}\n"))


def _find(world: World, id: str) -> tuple[str, Requested]:
    if id in world.decisions:
        decided = world.decisions[id].decided.decision
        raise UsageError(f"{id} is {decided} already.", "`runner reconcile` acts on that.")
    if id in world.requests:
        run, request = world.requests[id]
        return run.run, request
    waiting = [each.id for each in pending(world)]
    # An id stands for what the person saw, so a run's name is not taken for its request.
    begun = [each for each in waiting if each.startswith(id)]
    advice = did_you_mean(begun[0] if begun else id, waiting, "`runner approvals` lists those that are.")
    raise UsageError(f"No request {id!r} is pending.", advice)


def check(said: Json, run: str, request: Requested) -> Approval:
    approval = Approval.model_validate(requests.shown(run, request) | said)
    for _, fault in content_faults(approval, request):
        raise UsageError(f"{fault.rstrip('.')}.", "Nothing was decided.")
    if request.type == "file" and approval.decision == "approved" and not approval.file:
        raise UsageError(
            f"{request.id} asks for a file.", "Supply it with --file PATH, or use `runner reject`."
        )
    return approval


def _plan(file: Path) -> list[Json]:
    content = file.read_bytes()
    subtasks, problems = read_as(list[Subtask], str(file), content)
    # As it is copied out of a request.
    keyed, _ = read_as(dict[Literal["plan", "subtasks"], list[Subtask]], str(file), content)
    subtasks = subtasks or next(iter((keyed or {}).values()), None)
    if not subtasks:
        advice = "Write a YAML or JSON list of subtasks, as `runner approvals --json` shows them."
        raise UsageError("\n".join(map(str, problems)) or f"{file} has no subtask.", advice)
    return [each.model_dump(by_alias=True, exclude_defaults=True) for each in subtasks]


def _supplied(file: Path) -> bytes:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{file} is larger than {MAX_FILE_BYTES >> 20} MB.", "Supply a smaller one.")
    return file.read_bytes()


def _json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise UsageError(
            f"--output is not JSON: {error}.", """Quote it, as in --output '{"id": 7}'."""
        ) from error
