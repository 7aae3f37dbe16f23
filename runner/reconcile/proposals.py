"""What the pull requests of requests say. A model's text goes in only as code, and never in a title."""

import shlex

from runner.core.text import spelled_out
from runner.forge.base import MAX_BODY_CHARS, Forge
from runner.forge.texts import text_of
from runner.reconcile.quorum import quorums, spelled
from runner.reconcile.world import World
from runner.run import amounts, segments
from runner.run.previews import parts_of
from runner.run.state import Request
from runner.run.waits import WAITS
from runner.spec.catalog import Catalog
from runner.spec.layout import approval_branch, approval_path, supplies_folder
from runner.spec.writing import dump


def of_request(forge: Forge, world: World, id: str, pinned: Catalog) -> tuple[str, str]:
    (run, request), root = world.requests[id], world.blueprint.root
    rules = (rule for catalog in (pinned, world.catalog) for rule in quorums(catalog, run, request))
    goal = pinned.missions[run.mission].goal if run.mission in pinned.missions else ""
    facts = {
        "run": run,
        "request": request,
        "subject": request.subject,
        "goal": goal or segments.load(world.state, run).state.started.goal,  # a caller's
        "quorums": list(dict.fromkeys(map(spelled, rules))),
        "holdup": world.holdup(id),
        "added": world.filed[id].added if id in world.filed else {},
        "file": approval_path(root, id),
        "folder": supplies_folder(root, id),
        "edit_url": forge.page("edit", approval_branch(id), approval_path(root, id)),
        "upload_url": forge.page("upload", approval_branch(id), supplies_folder(root, id)),
        "command": shlex.join((request.definition or {}).get("command", ())),
        "preview": parts_of(request.subject["preview"]) if "preview" in request.subject else None,
        "commands": WAITS[request.type].commands(id),
        "amount": amounts.spelled,
        "exactly": lambda value: spelled_out(dump(value).decode()),
        "shortest_first": lambda arguments: dict(
            sorted(arguments.items(), key=lambda each: len(str(each[1])))
        ),
    }
    body = text_of("request", **facts, is_whole=True)
    title = WAITS[request.type].title.format(run=run.run, tool=request.subject.get("tool"))
    return title, body if len(body) <= MAX_BODY_CHARS else text_of("request", **facts, is_whole=False)


def uncounted(holdup: str | None, *, is_late: bool) -> str:
    return text_of("uncounted", holdup=holdup, is_late=is_late)


def farewell(request: Request) -> str:
    return text_of("farewell", decided=request.decided)
