"""What agents are made of beside their specs: personas, skills, templates and models."""

from runner.api import teaming
from runner.api.service import paging, proposing
from runner.api.service.acting import Act
from runner.api.service.callers import Caller
from runner.api.service.proposing import Files
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.api.service.specs import looking
from runner.api.sharing.package import File
from runner.mission.personas import PERSONA_FILES
from runner.mission.skills.skill import Skill
from runner.models.pricing import price_of
from runner.shapes import specs as shapes
from runner.shapes.base import Page
from runner.spec import layout
from runner.spec.catalog import Ref


async def persona(service: Service, caller: Caller, agent: str) -> shapes.Persona:
    def look(snapshot: Snapshot, known: set[Ref]) -> shapes.Persona:
        if Ref("Agent", agent) not in known:
            raise _no_agent(agent)
        paths = snapshot.world.blueprint.personas.of(agent)
        contents = snapshot.world.specs.read(paths.values())
        texts = {name: contents[path].decode(errors="replace") for name, path in paths.items()}
        return shapes.Persona(agent=agent, files=texts)

    return await looking(service, caller, look)


async def put_persona(
    service: Service, caller: Caller, agent: str, given: shapes.FilesChange, key: str | None
) -> shapes.Proposed:
    def edit(snapshot: Snapshot) -> Files:
        if not (folder := snapshot.world.blueprint.personas.folders.get(agent)):
            raise _no_agent(agent)
        if given.files.keys() - set(PERSONA_FILES):
            raise Refusal("invalid_request", f"A persona's files are {', '.join(PERSONA_FILES)}.")
        return _within(folder, given)

    act = Act(
        service, caller, key, "propose", ["persona", agent, given.model_dump()], facts={"persona": agent}
    )
    return await proposing.propose(act, f"Write the persona of {agent}", edit, given)


async def skills(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[shapes.Skill]:
    found = await looking(service, caller, lambda snapshot, known: _skills(snapshot, caller, known))
    return paging.page((shapes.Skill(**dict(each)) for each in found), lambda each: each.name, limit, cursor)


async def skill(service: Service, caller: Caller, name: str) -> shapes.SkillDetail:
    found = await looking(service, caller, lambda snapshot, known: _skills(snapshot, caller, known))
    for each in (each for each in found if each.name == name):
        return each
    raise Refusal("not_found", f"There is no skill {name!r}.", "`GET /v1/skills` lists them.")


async def put_skill(
    service: Service, caller: Caller, name: str, given: shapes.FilesChange, key: str | None
) -> shapes.Proposed:
    def edit(snapshot: Snapshot) -> Files:
        return _within(_folder_of(snapshot, name), given)

    act = Act(service, caller, key, "propose", ["skill", name, given.model_dump()], facts={"skill": name})
    return await proposing.propose(act, f"Write the skill {name}", edit, given)


async def delete_skill(
    service: Service, caller: Caller, name: str, given: shapes.Change, key: str | None
) -> shapes.Proposed:
    def edit(snapshot: Snapshot) -> Files:
        if not (paths := snapshot.world.specs.walk(_folder_of(snapshot, name))):
            raise Refusal("not_found", f"The folder {layout.SKILLS} has no skill {name!r}.")
        return dict.fromkeys(paths)

    act = Act(service, caller, key, "propose", ["no skill", name, given.model_dump()], facts={"skill": name})
    return await proposing.propose(act, f"Delete the skill {name}", edit, given)


async def templates(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[shapes.Template]:
    def look(snapshot: Snapshot, known: set[Ref]) -> list[shapes.Template]:
        return [
            shapes.Template(**vars(each), shipped=not each.file)
            for each in teaming.offers(snapshot.catalog)
            if not each.file or Ref("TeamTemplate", each.name) in known
        ]

    return paging.page(await looking(service, caller, look), lambda each: each.name, limit, cursor)


async def models(
    service: Service, caller: Caller, limit: int = 50, cursor: str | None = None
) -> Page[shapes.Model]:
    def look(snapshot: Snapshot, known: set[Ref]) -> list[shapes.Model]:
        catalog, found = snapshot.catalog, []
        agents = {name: each for name, each in catalog.agents.items() if Ref("Agent", name) in known}
        for model in catalog.models:
            users = [name for name, each in agents.items() if model in (each.model, *each.fallback)]
            at, _, name = model.partition("/")
            if (provider := catalog.providers.get(at)) and (users or caller.is_admin):
                priced = bool(price_of(at, provider, name))
                found.append(
                    shapes.Model(name=model, provider_type=provider.type, priced=priced, agents=users)
                )
        return found

    return paging.page(await looking(service, caller, look), lambda each: each.name, limit, cursor)


def _skills(snapshot: Snapshot, caller: Caller, known: set[Ref]) -> list[shapes.SkillDetail]:
    """For most callers: those that ship, and those that the agents they see name or are offered."""
    library, catalog = snapshot.world.blueprint.skills, snapshot.catalog
    agents = [each for name, each in catalog.agents.items() if Ref("Agent", name) in known]
    members = (
        each for name, team in catalog.teams.items() if Ref("Team", name) in known for each in team.members
    )
    named = [name for each in agents for name in each.skills]
    named += (name for each in members for name in each.skills or ())
    named += [*filter(library.is_shipped, library.names), *(library.unasked if agents else ())]
    return [
        shapes.SkillDetail(
            name=name,
            description=each.header.description,
            shipped=library.is_shipped(name),
            requires=list(each.header.requires),
            files=each.paths,
            text=each.text,
        )
        for name, each in library.needed(library.names if caller.is_admin else named).items()
        if isinstance(each, Skill)
    ]


def _folder_of(snapshot: Snapshot, skill: str) -> str:
    return f"{snapshot.world.blueprint.root}{layout.SKILLS}/{skill}"


def _within(folder: str, given: shapes.FilesChange) -> Files:
    return {
        f"{folder}/{path}": None if text is None else File(text.encode())
        for path, text in given.files.items()
    }


def _no_agent(name: str) -> Refusal:
    return Refusal("not_found", f"There is no Agent {name}.", "`GET /v1/specs?kind=Agent` lists them.")
