"""What the specs say of a server's tool. What the server says of itself changes none of it."""

from collections.abc import Iterable

from runner.models.messages import Json
from runner.run.events import EffectIntended
from runner.run.matching import allows
from runner.spec.catalog import Catalog
from runner.spec.kinds import McpServer
from runner.spec.kinds.mcp import Effect
from runner.spec.naming import local_name

_LOOSEST_FIRST = ("read", "idempotent", "external")


def definition_of(server: str, spec: McpServer, tool: str) -> Json:
    """What an approval covers, beside the arguments."""
    written = spec.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"tools", "allow"})
    terms = {"effect": spec.effect_of(tool), "approval": spec.approval_of(tool)}
    return {"server": server, "tool": tool, "spec": written | terms}


def offering(catalog: Catalog, server: str, tool: str) -> McpServer | None:
    """The server, if these specs let agents have that tool of it."""
    spec = catalog.servers.get(server)
    return spec if spec and spec.enabled and allows(spec.allow, tool) else None


def strictest(effects: Iterable[Effect]) -> Effect:
    return max(effects, key=_LOOSEST_FIRST.index)


def is_as_specified(catalog: Catalog, intent: EffectIntended, *, is_comparable: bool) -> bool:
    """Its effect may be stricter, if later specs made it so."""
    server, tool = intent.definition["server"], str(intent.definition.get("tool"))
    return bool(
        (spec := offering(catalog, server, tool))
        and local_name(server, spec, tool) == intent.tool
        and intent.effect != "workspace"
        and strictest([spec.effect_of(tool), intent.effect]) == intent.effect
        and (not is_comparable or definition_of(server, spec, tool) == intent.definition)
    )
