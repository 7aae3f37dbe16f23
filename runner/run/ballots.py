"""The votes on a request. Each is a deed, and the request's ballot names each principal's latest."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import orjson

from runner.git.tree import Tree
from runner.models.messages import Json
from runner.run import deeds, layout
from runner.run.deeds import Deed
from runner.run.events import Decided, Requested
from runner.spec.catalog import Catalog
from runner.state.records import adapter
from runner.state.store import Transaction

ACT = deeds.VOTE
GATEWAY, CHANNEL = SOURCES = "gateway", "channel"
SAID = ("decision", "reason", "answer", "plan", "file", "happened", "output", "receipt")


def folder_in(run: str) -> str:
    return f"{layout.folder(run)}/votes"


def path_of(request: str) -> str:
    return f"{folder_in(layout.run_of_request(request))}/{request}.json"


def encode(votes: Iterable[Deed]) -> bytes:
    return orjson.dumps([vote.id for vote in votes], option=orjson.OPT_APPEND_NEWLINE)


def decode(content: bytes) -> list[str]:
    with suppress(ValueError):
        return list(adapter(list[str]).validate_json(content))
    return []


def read(state: Tree, requests: Iterable[Requested]) -> dict[str, list[Deed]]:
    """By request, oldest first, with at most two fetches. Whether they count is another matter."""
    asked = {path_of(each.id): each for each in requests}
    named = {
        deeds.path_in(layout.run_of_request(asked[path].id), deed_id): asked[path]
        for path, content in state.read(asked).items()
        for deed_id in decode(content)
    }
    votes: dict[str, list[Deed]] = {}
    for path, deed in deeds.read(state, named).items():
        if is_on(deed, named[path]):
            votes.setdefault(named[path].id, []).append(deed)
    return votes


def casting(state: Tree, earlier: Iterable[Deed], vote: Deed) -> Transaction:
    """Without the deed itself. Another vote changes the ballot, and a journalled decision the request."""
    request = vote.facts["request"]
    ballot = encode({each.principal.lower(): each for each in (*earlier, vote)}.values())
    files = {path_of(request): ballot, **state.read([layout.request(request)])}
    return Transaction(
        f"{vote.principal} decides {request}", {path: state.oid(path) for path in files}, files
    )


def facts_of(request: Requested, decided: Decided, principal: str, votes: Iterable[Deed]) -> Json:
    earlier = next((each for each in votes if each.principal.lower() == principal.lower()), None)
    said = {field: value for field in SAID if (value := getattr(decided, field)) is not None}
    return {"request": request.id, "digest": request.digest, "said": said, "replaces": earlier and earlier.id}


def is_on(deed: Deed, request: Requested) -> bool:
    facts, said = deed.facts, deed.facts.get("said")
    is_vote = deed.act == ACT and isinstance(said, dict) and "decision" in said and said.keys() <= {*SAID}
    return is_vote and (facts.get("request"), facts.get("digest")) == (request.id, request.digest)


def decided_by(vote: Deed) -> Decided:
    said = Decided(vote.facts["request"], **vote.facts["said"])
    return replace(said, principal=vote.principal, source=CHANNEL if vote.via else GATEWAY, evidence=vote.id)


def voters(votes: Iterable[Deed], catalog: Catalog) -> set[str]:
    """Those whom the specs prove. Whoever started a server has only a name."""
    return {vote.principal for vote in votes if vote.is_named and not vote.flaw_under(catalog, "approve")}


def cited(decided: Decided) -> list[str]:
    """The ids of the votes behind a decision. A file's evidence has them after its commit."""
    words = (decided.evidence or "").split()
    return words if decided.source in SOURCES else words[1:] if decided.source == "file" else []
