"""Runs this version of the runner as a service of another machine."""
