"""What pull requests say. A model's text goes in only as code, and never in a title."""

import re
import shlex

from runner.core.text import one_line, spelled_out
from runner.forge.base import MAX_BODY_CHARS, Forge
from runner.mission.steps import answer_of, caveats_of
from runner.reconcile.quorum import quorums, spelled
from runner.reconcile.world import World
from runner.run import amounts
from runner.run.events import Delivered
from runner.run.state import Request, RunState
from runner.run.waits import WAITS
from runner.spec.catalog import Catalog
from runner.spec.layout import approval_branch, approval_path, supplies_folder
from runner.spec.writing import dump

# A squash can make a commit message of the body, where a code block protects nothing.
_CLOSES_ISSUE = re.compile(
    r"(?i)\b[cfri](?=(los|ix|esolv|mplement|eopen)\w{0,5}\W{1,20}(issues?\s+)?\S{0,300}[#!/-]\d)"
)
_WORD_JOINER = "\u2060"


def of_request(forge: Forge, world: World, id: str, pinned: Catalog) -> tuple[str, str]:
    (run, request), root = world.requests[id], world.blueprint.root
    rules = (rule for catalog in (pinned, world.catalog) for rule in quorums(catalog, run, request))
    facts = {
        "run": run,
        "request": request,
        "subject": request.subject,
        "goal": pinned.missions[run.mission].goal if run.mission in pinned.missions else "",
        "quorums": list(dict.fromkeys(map(spelled, rules))),
        "holdup": world.holdup(id),
        "added": world.filed[id].added if id in world.filed else {},
        "file": approval_path(root, id),
        "folder": supplies_folder(root, id),
        "edit_url": forge.page("edit", approval_branch(id), approval_path(root, id)),
        "upload_url": forge.page("upload", approval_branch(id), supplies_folder(root, id)),
        "command": shlex.join((request.definition or {}).get("command", ())),
        "commands": WAITS[request.type].commands(id),
        "amount": amounts.spelled,
        "exactly": lambda value: spelled_out(dump(value).decode()),
        "shortest_first": lambda arguments: dict(
            sorted(arguments.items(), key=lambda each: len(str(each[1])))
        ),
    }
    body = _render("request", facts, is_whole=True)
    title = WAITS[request.type].title.format(run=run.run, tool=request.subject.get("tool"))
    return title, body if len(body) <= MAX_BODY_CHARS else _render("request", facts, is_whole=False)


def of_result(state: RunState, delivered: Delivered) -> tuple[str, str]:
    facts = {
        "run": state,
        "delivered": delivered,
        "answer": answer_of(state),
        "caveats": caveats_of(state, delivered),
    }
    return one_line(state.started.goal.strip().partition("\n")[0], 72), _render("result", facts)


def uncounted(holdup: str | None, *, is_late: bool) -> str:
    return _render("uncounted", {"holdup": holdup, "is_late": is_late})


def farewell(request: Request) -> str:
    return _render("farewell", {"decided": request.decided})


def _render(name: str, facts: dict[str, object], **more: object) -> str:
    from runner.core.templates import environment

    body = environment().get_template(f"pulls/{name}.md.j2").render(facts | more)
    return _CLOSES_ISSUE.sub(rf"\g<0>{_WORD_JOINER}", body)
