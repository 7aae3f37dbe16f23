"""The pages for a person in a browser."""

from runner.gateway.console.site import routes

__all__ = ["routes"]
