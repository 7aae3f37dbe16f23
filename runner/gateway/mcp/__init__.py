"""The MCP server: at /mcp (`front.py`) and over stdio (`stdio.py`). It keeps nothing between requests."""
