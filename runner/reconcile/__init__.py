"""Compares specs with state, then does the missing work."""
