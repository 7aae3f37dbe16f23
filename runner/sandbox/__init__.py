"""Confines the commands of agents, checks and set-up."""
