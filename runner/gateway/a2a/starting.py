"""A message that names no task starts a run."""

from a2a.types import Message

from runner.api.service import acting, contexts, missions, runs, submitting
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.core.text import clip
from runner.gateway.a2a.parts import Said
from runner.run.deeds import Deed
from runner.run.summary import Summary
from runner.shapes.runs import Startable, Submission
from runner.spec.kinds.token import OWNER
from runner.spec.missions import goal_mission

KINDS = ("mission", "team")
MOST_REFERENCES = 5


def skill_of(offer: Startable) -> str:
    return f"{offer.kind}:{offer.name}"


async def offers(service: Service, caller: Caller) -> list[Startable]:
    names = missions.written((await service.mirror.now()).catalog)
    return (await missions.listed(service, caller, len(names) + 1)).items


async def start(service: Service, caller: Caller, message: Message, said: Said, repeated: Deed | None) -> str:
    caller.require("submit")
    before = await _last_ended(service, caller, message.context_id, repeated) if message.context_id else None
    skill, text = _named(message, said.text)
    kind, _, name = (skill or await _implied(service, caller, before)).partition(":")
    if kind not in KINDS:
        raise Refusal("invalid_request", "A skill's id is `mission:NAME` or `team:NAME`.")
    if kind == "team" and not text:
        raise Refusal("invalid_request", "A team needs a goal.", "Write it below the skill's id.")
    if len(message.reference_task_ids) > MOST_REFERENCES:
        raise Refusal("invalid_request", f"A message refers to {MOST_REFERENCES} tasks at most.")
    files = said.files + [("message.md", text.encode())] * (kind == "mission" and bool(text))
    for id in dict.fromkeys([*([before.run] if before else []), *message.reference_task_ids]):
        run = await runs.detail(service, caller, id)
        account = f"# An earlier task\n\n{run.goal}\n\n## Its answer\n\n{run.answer or 'None.'}\n"
        files.append((f"earlier-{id}.md", account.encode()))
    given = Submission.model_validate(
        {kind: name, "goal": text if kind == "team" else None, "inputs": said.data or {}}
    )
    context = message.context_id or acting.id_of(caller, said.key)
    return (await submitting.submit(service, caller, given, said.key, files, context)).runs[0]


def _named(message: Message, text: str) -> tuple[str, str]:
    """The skill, and the rest of the text."""
    if "skill" in message.metadata:
        return str(message.metadata["skill"]), text
    first, _, rest = text.partition("\n")
    kind, _, name = first.strip().partition(":")
    return (first.strip(), rest.strip()) if kind in KINDS and name and " " not in name else ("", text)


async def _implied(service: Service, caller: Caller, before: Summary | None) -> str:
    """Money is spent on no guess."""
    if before and before.team and before.mission == goal_mission(before.team):
        return f"team:{before.team}"
    skills = list(map(skill_of, await offers(service, caller)))
    if not skills:
        raise Refusal("forbidden", "Your token may start nothing.", "Tell the user.")
    if skills[1:]:
        advice = f"Send it again with one of these as its first line: {clip(', '.join(skills), 2000)}"
        raise Refusal("invalid_request", "Nothing was started, since the message names no skill.", advice)
    return skills[0]


async def _last_ended(
    service: Service, caller: Caller, context: str, repeated: Deed | None
) -> Summary | None:
    """For a repeat, as of the first time. Anybody can name a context, so only one's own runs count."""
    found = await contexts.runs_in(service, caller, context)
    ended = [
        run
        for run in found
        if run.finished_at
        and run.labels.get(OWNER, caller.principal) == caller.principal
        and not (repeated and run.finished_at > repeated.at)
    ]
    return ended[-1] if ended else None
