"""Signing in and out, for a browser."""

from runner.gateway.signin.pages import routes

__all__ = ["routes"]
