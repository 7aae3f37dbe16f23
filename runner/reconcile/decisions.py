"""Decisions that people have merged, and the commits that offer them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from runner.git.repository import Commit
from runner.git.tree import Tree
from runner.run import events, requests
from runner.run.summary import Summary
from runner.spec.catalog import Ref, load
from runner.spec.documents import API_VERSION
from runner.spec.kinds import Approval
from runner.spec.layout import approval_path
from runner.spec.problems import Problem
from runner.spec.writing import dump

BRANCHES = "runner/approve/"
_ADVICE = {
    "question": "# Write your reply after `answer:`, then merge. Without one, the agent decides.\n",
    "budget": "# Merging this lets the run spend up to `newCeiling`.\n",
    "plan": "# Merging this approves the plan. To send it back, write `decision: rejected` and a `reason`.\n",
    "action": "# Merging this allows it, once. To refuse, write `decision: rejected` and a `reason`.\n",
}


@dataclass(frozen=True)
class Decision:
    path: str
    approval: Approval


def approval_file(run: str, request: events.Requested, decision: Mapping[str, str]) -> bytes:
    spec = requests.shown(run, request) | dict(decision)
    return dump(
        {"apiVersion": API_VERSION, "kind": "Approval", "metadata": {"name": request.id}, "spec": spec}
    )


def read_decisions(
    specs: Tree, root: str, runs: Iterable[Summary]
) -> tuple[dict[str, Decision], list[Problem]]:
    """Only the files of pending requests are read. One that departs from its request decides nothing."""
    requested = [(run.run, asked) for run in runs for asked in run.requests if asked.is_known]
    pending = {approval_path(root, asked.id): (run, asked) for run, asked in requested}
    decisions, problems = {}, []
    for path, content in specs.read(pending).items():
        (run, request), catalog = pending[path], load({path: content})
        document = catalog.documents.get(Ref("Approval", request.id))
        again = (
            f"The request is still pending; decide it again with `runner approve {request.id}` or `reject`."
        )
        if document is None or not isinstance(document.spec, Approval):
            problems += catalog.problems or [
                Problem(path, 1, f"this is not the Approval {request.id}", again)
            ]
        elif changed := requests.differences(document.spec, run, request):
            cause = f"`{changed[0]}` differs from what was requested"
            problems.append(Problem(path, document.line_of(changed[0]), cause, again))
        else:
            decisions[request.id] = Decision(path, document.spec)
    return decisions, problems


def draft(parent: str, root: str, run: Summary, request: events.Requested) -> Commit:
    decision = {"decision": "approved"} | ({"answer": ""} if request.type == "question" else {})
    content = _ADVICE[request.type].encode() + approval_file(run.run, request, decision)
    files = {approval_path(root, request.id): content}
    return Commit(parent, files, f"Approve {request.id}\n", datetime.fromisoformat(run.started_at))
