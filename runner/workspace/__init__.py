"""The files that agents work on: a pinned revision plus changes."""
