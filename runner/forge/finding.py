"""Finds the forge behind a remote, and a token for it."""

from runner.core.errors import RunnerError
from runner.core.secrets import Redactor
from runner.forge.base import Forge
from runner.git.link import Link
from runner.spec.kinds import Settings


class NoToken(RunnerError):
    """There is a forge, and nothing to sign in with. The suggestion names the variable to set."""


def find(origin: Link, settings: Settings, redactor: Redactor) -> Forge | None:
    """None for plain git. The token is added to `redactor`."""
    return None


def is_public(link: Link, settings: Settings) -> bool | None:
    """Whether anyone may read the remote. It needs no token, and gives None where it cannot tell."""
    return None
