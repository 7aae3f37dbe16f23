"""Runs teams of LLM agents from a git repository."""
