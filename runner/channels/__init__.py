"""Channels: one outbox, one inbox, and an adapter for each service."""
