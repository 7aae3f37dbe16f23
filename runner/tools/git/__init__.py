"""The `git` tool. It is imported only for an agent that lists it."""
