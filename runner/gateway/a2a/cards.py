"""What the server says of itself. The public card names only the missions that specs publish."""

from a2a import types

from runner.api.service import missions
from runner.api.service.callers import Caller
from runner.api.service.service import Service
from runner.api.service.snapshot import Snapshot
from runner.gateway.a2a.parts import quoted
from runner.gateway.a2a.starting import offers, skill_of
from runner.shapes.runs import Startable

MODES = ["text/plain", "application/json", "application/octet-stream"]
ABOUT = (
    "Runs teams of agents on a git repository. Each new task is a run, which spends money up to its budget. "
    "Start one with a message whose first line is a skill's id, such as `team:NAME` or `mission:NAME`; the "
    "extended card lists yours. The rest of the text is a team's goal, a data part holds a mission's inputs, "
    "and files are materials. A task that is input-required says how to reply."
)
_ANY = types.AgentSkill(
    id="run",
    name="Run a mission or a team",
    description="This is no id to send. The extended card, which takes a token, lists what you may start.",
    tags=["runner"],
)


def public(service: Service, snapshot: Snapshot, host: str) -> types.AgentCard:
    about = "A published mission. /openapi.json has its inputs."
    skills = [
        types.AgentSkill(id=f"mission:{name}", name=name, description=about, tags=["mission"])
        for name in missions.published(snapshot.catalog)
    ]
    return _card(service, snapshot, host, skills or [_ANY])


async def extended(service: Service, caller: Caller, host: str) -> types.AgentCard:
    found = await offers(service, caller) if caller.has("submit") else []
    return _card(service, await service.mirror.now(), host, list(map(_skill, found)))


def _skill(offer: Startable) -> types.AgentSkill:
    lines = [
        offer.goal or "A team that takes a goal from you. Say all that it needs to know.",
        offer.done_when and f"Done when: {offer.done_when}",
        offer.input_schema and f"Its inputs, as a data part: {quoted(offer.input_schema)}",
        offer.obstacle and f"It cannot start now. {offer.obstacle}",
    ]
    goal = "" if offer.goal else f"\n{offer.examples[0]['goal']}"
    return types.AgentSkill(
        id=skill_of(offer),
        name=offer.name,
        description="\n".join(each for each in lines if isinstance(each, str) and each),
        tags=[offer.kind],
        examples=[skill_of(offer) + goal],
    )


def _card(service: Service, snapshot: Snapshot, host: str, skills: list[types.AgentSkill]) -> types.AgentCard:
    """The guard has checked the host."""
    secure = f"https://{host.lower().removesuffix(':443')}"
    url = f"{secure if secure in snapshot.gateway.urls else f'http://{host}'}/a2a"
    bearer = types.HTTPAuthSecurityScheme(scheme="Bearer", description="The secret of a Token spec.")
    return types.AgentCard(
        name="runner",
        description=ABOUT,
        version=service.version,
        supported_interfaces=[
            types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
            for version in ("1.0", "0.3")
        ],
        capabilities=types.AgentCapabilities(
            streaming=True, push_notifications=bool(snapshot.gateway.push_hosts), extended_agent_card=True
        ),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=MODES,
        default_output_modes=MODES,
        skills=skills,
    )
