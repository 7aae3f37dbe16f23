"""A person's confirmation stands for an approval that anybody could give, and for no other."""

from runner.api.versioning.addressing import is_working
from runner.reconcile.quorum import quorums, spelled
from runner.run.events import Requested
from runner.spec.kinds.git import GIT
from runner.tools.git import admitting
from runner.tools.git.performing import Proposal
from runner.tools.git.place import Place


def agents_of(place: Place) -> list[str | None]:
    """Those whose rules hold for the person too, or it would be a way around them."""
    if place.task:
        return [place.task.agent]
    return [None, *{task.agent for task in place.shell.run.state.tasks.values() if is_working(task)}]


def objection(place: Place, proposal: Proposal) -> str | None:
    run = place.shell.run
    if any(catalog.halted for catalog in run.catalogs()):
        return "A Policy or Settings is broken, so nobody knows what is allowed. `runner validate` shows it."
    subject = {"tool": GIT, "arguments": proposal.arguments, "preview": proposal.preview}
    for agent in agents_of(place):
        ruled = admitting.verdict(run, agent, proposal, is_persons=True)
        if ruled.decision == "deny":
            return f"A Policy forbids it. {ruled.reason}".strip()
        asked = Requested("", "", "action", "", subject, "", "", agent=agent, paths=proposal.paths)
        for catalog in run.catalogs() if ruled.decision == "requireApproval" else ():
            for rule in quorums(catalog, run.state.started, asked):
                advice = "Have the agent ask for it, with `runner message`."
                return f"A Policy asks for {spelled(rule)}, which a confirmation is not. {advice}"
    return None
