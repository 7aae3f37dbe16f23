"""Who calls, and what that caller may see and do."""

from dataclasses import dataclass
from typing import get_args

from runner.api.service.refusals import Refusal
from runner.run.matching import is_named
from runner.run.summary import Summary
from runner.spec.kinds.token import TOKEN, Scope, Token


@dataclass(frozen=True)
class Caller:
    principal: str
    token: str | None  # its name; None for whoever started the server
    scopes: frozenset[Scope]
    missions: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()
    expires: str | None = None
    hash: str = ""
    signals: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, token: Token) -> "Caller":
        scopes, missions, teams = frozenset(token.scopes), tuple(token.missions), tuple(token.teams)
        return cls(
            token.principal, name, scopes, missions, teams, token.expires, token.hash, tuple(token.signals)
        )

    @classmethod
    def operator(cls, user: str) -> "Caller":
        """Who has the terminal and the key can do all this without the server too."""
        return cls(user, None, frozenset(get_args(Scope)), ("*",), ("*",))

    @property
    def is_admin(self) -> bool:
        return "admin" in self.scopes

    def has(self, scope: Scope) -> bool:
        return scope in self.scopes or self.is_admin

    def require(self, scope: Scope) -> None:
        if not self.has(scope):
            raise Refusal("forbidden", f"This takes the scope {scope}.", "Ask for a Token that has it.")

    def names(self, mission: str, team: str | None) -> bool:
        return is_named(self.missions, self.teams, mission, team)

    def may_spend_on(self, run: Summary) -> bool:
        """Beside its right to the run. Only `reconcile` causes work that no Token's budget counts."""
        return TOKEN in run.labels or self.has("reconcile")

    def is_called(self, name: str) -> bool:
        """As in a Policy, case does not tell people apart."""
        return name.lower() == self.principal.lower()
