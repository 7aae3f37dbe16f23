"""What a person does stands for an approval that anybody could give, and for no other."""

from collections.abc import Callable

from runner.api.versioning.addressing import is_working
from runner.core.errors import Forbidden
from runner.models.messages import Json
from runner.reconcile.quorum import quorums, spelled
from runner.run.context import Run
from runner.run.events import Requested
from runner.run.matching import Call
from runner.run.task import Task
from runner.tools import policy


def agents_over(run: Run, task: Task | None) -> list[str | None]:
    """Those whose rules hold for the person too, or it would be a way around them."""
    if task:
        return [task.agent]
    return [None, *{each.agent for each in run.state.tasks.values() if is_working(each)}]


def objection(
    run: Run,
    task: Task | None,
    subject: Json,
    paths: list[str],
    verdict: Callable[[str | None], policy.Verdict],
) -> str | None:
    """`subject` is what a request for it would have, and `verdict` is given each agent."""
    if any(catalog.halted for catalog in run.catalogs()):
        return "A Policy or Settings is broken, so nobody knows what is allowed. `runner validate` shows it."
    for agent in agents_over(run, task):
        if (ruled := verdict(agent)).decision == "deny":
            return f"A Policy forbids it. {ruled.reason}".strip()
        asked = Requested("", "", "action", "", subject, "", "", agent=agent, paths=paths)
        for catalog in run.catalogs() if ruled.decision == "requireApproval" else ():
            for rule in quorums(catalog, run.state.started, asked):
                advice = "Have the agent ask for it, with `runner message`."
                return f"A Policy asks for {spelled(rule)}, which a confirmation is not. {advice}"
    return None


def admit(run: Run, task: Task | None, tool: str, arguments: Json, paths: list[str]) -> None:
    """For what an agent would do with that built-in tool."""

    def verdict(agent: str | None) -> policy.Verdict:
        return policy.verdict(run.catalogs(), Call(run.state.started, agent, tool, arguments, paths))

    if why := objection(run, task, {"tool": tool, "arguments": arguments}, paths, verdict):
        raise Forbidden(why)
