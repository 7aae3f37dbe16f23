"""Remote agents, and the search service."""

import asyncio
from collections.abc import Iterator
from functools import partial

from runner.api.checkups import research
from runner.api.findings import Caution, Finding, attempt, from_error
from runner.core.ids import nonce
from runner.core.text import one_line, plural
from runner.mission import secrets
from runner.mission.blueprint import Blueprint
from runner.reconcile.site import Site
from runner.spec.kinds.remote import Remote
from runner.spec.kinds.research import WebSearch


def findings(site: Site, blueprint: Blueprint) -> Iterator[Finding]:
    catalog = blueprint.catalog
    for name, agent in catalog.agents.items():
        if agent.a2a:
            yield attempt(f"agent {name}", partial(reach_agent, site, agent.a2a))
    if service := catalog.settings.web_search:
        yield attempt("web search", partial(_search, site, service))
    yield from (from_error("research", each) for each in research.cautions(catalog, catalog.agents))


def reach_agent(site: Site, remote: Remote) -> str:
    secrets.require(secrets.unlock_in(remote, site.redactor), "Set it.")
    return asyncio.run(_greeted(remote))


async def _greeted(remote: Remote) -> str:
    """A card is often public. To ask for a task that does not exist tests the login, and starts no work."""
    from runner.mission.outside.peer import Fault, Peer

    peer = Peer(remote)
    card = await peer.card()
    try:
        await peer.look(nonce())
    except Fault as fault:
        if fault.fate == "unsent":
            raise
        raise Caution(f"Its card is fine, but it cannot be asked for a task. {fault.cause}") from fault
    ways = dict.fromkeys(
        f"{each.protocol_binding} {each.protocol_version}" for each in card.supported_interfaces
    )
    return f"{one_line(card.name)} answers over {one_line(', '.join(ways))}; its cost is unknown"


def _search(site: Site, service: WebSearch) -> str:
    from runner.tools.web.searching import search

    secrets.require(secrets.unlock_in(service, site.redactor), "Set it.")
    if not (results := asyncio.run(search(service, "git"))):
        raise Caution("It answers, but finds nothing for `git`.", "Check which engines it uses.")
    return f"{service.type} found {plural(len(results), 'result')} for one real query"
