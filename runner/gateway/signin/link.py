"""The link that a server prints, which signs in whoever started it."""

import hmac
import secrets

from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.core import clock

MINUTES = 15


class Link:
    def __init__(self, user: str) -> None:
        self._user, self._secret, self._until = user, secrets.token_urlsafe(32), ""

    def offer(self, url: str) -> str:
        """A browser sends no fragment, so the secret is in no request line and no proxy's log."""
        self._until = clock.later(MINUTES * 60)
        return f"{url}/signin#{self._secret}"

    def redeem(self, secret: str) -> Caller:
        if not hmac.compare_digest(secret.encode(), self._secret.encode()) or self._until <= clock.later(0):
            cause = f"The link works once, within {MINUTES} minutes."
            raise Refusal(
                "unauthenticated", cause, "Paste a token, or start the server again for a new link."
            )
        self._until = ""
        return Caller.operator(self._user)
