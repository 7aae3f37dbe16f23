from fastapi import APIRouter, Request

from runner.api.service import tokens
from runner.gateway.rest.routing import Key, needs, of
from runner.shapes.authority import CreatedToken, NewToken, Revoking, Token
from runner.shapes.base import Accepted, Id, Limit, Page

router = APIRouter(prefix="/tokens", tags=["tokens"])


@router.get("", **needs("admin"))
async def list_tokens(request: Request, limit: Limit = 50, cursor: str | None = None) -> Page[Token]:
    """The merged Tokens, and whether each works."""
    return await tokens.listed(*of(request), limit, cursor)


@router.post("", **needs("admin", 201))
async def create_token(request: Request, given: NewToken, key: Key = None) -> CreatedToken:
    """Propose a Token. Only this reply has its secret, which works once the spec is merged."""
    return await tokens.create(*of(request), given, key)


@router.post("/{name}/revoke", **needs("admin"))
async def revoke_token(request: Request, name: Id, given: Revoking = Revoking(), key: Key = None) -> Accepted:  # noqa: B008
    """Stop a Token for good, on every server within seconds. Its runs go on."""
    return await tokens.revoke(*of(request), name, given, key)
