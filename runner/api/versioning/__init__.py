"""The `git` tool's operations, for a person. Start at `operating.py`."""
