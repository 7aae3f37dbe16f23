"""`runner serve`: REST, MCP, A2A and the console, each a thin front over `api/service`."""

# The modules beside REST. Each has `routes(service) -> APIRouter`, and that router may have a `lifespan`.
FRONTS = ("signin", "public", "hooks", "console", "mcp.front", "a2a.front")
