"""The A2A server. A task is a run, so it stores none."""
