"""Judges a seed from its record. Nothing here imports the runner: the state is read with code of its own."""
