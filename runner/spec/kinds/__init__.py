"""One model per kind. Each describes the `spec` part of a document."""

from runner.spec.kinds.agent import Agent
from runner.spec.kinds.approval import Approval
from runner.spec.kinds.base import Fields, Secret
from runner.spec.kinds.mission import Budget, Mission, Workspace
from runner.spec.kinds.provider import Price, Provider
from runner.spec.kinds.settings import Settings
from runner.spec.kinds.team import Member, Subtask, Team

KINDS: dict[str, type[Fields]] = {
    kind.__name__: kind for kind in (Provider, Agent, Team, Mission, Settings, Approval)
}

__all__ = [
    "KINDS",
    "Agent",
    "Approval",
    "Budget",
    "Fields",
    "Member",
    "Mission",
    "Price",
    "Provider",
    "Secret",
    "Settings",
    "Subtask",
    "Team",
    "Workspace",
]
