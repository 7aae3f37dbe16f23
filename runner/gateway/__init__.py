"""`runner serve`: REST, MCP, A2A and the console, each a thin front over `api/service`."""
