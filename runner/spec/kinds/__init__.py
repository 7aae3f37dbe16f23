"""One model per kind. Each describes the `spec` part of a document."""

from runner.spec.kinds.agent import Agent
from runner.spec.kinds.approval import Approval
from runner.spec.kinds.base import Fields
from runner.spec.kinds.channel import Channel
from runner.spec.kinds.mcp import McpServer
from runner.spec.kinds.mission import Budget, Mission
from runner.spec.kinds.policy import Approvers, Policy, SharedBudget
from runner.spec.kinds.provider import Price, Provider
from runner.spec.kinds.query import Query
from runner.spec.kinds.schedule import Schedule
from runner.spec.kinds.secret import Secret
from runner.spec.kinds.settings import Settings
from runner.spec.kinds.team import Member, Subtask, Team
from runner.spec.kinds.template import TeamTemplate
from runner.spec.kinds.test import Test
from runner.spec.kinds.token import Token
from runner.spec.kinds.tool import Tool
from runner.spec.kinds.trigger import Trigger
from runner.spec.kinds.workspace import Workspace

KINDS: dict[str, type[Fields]] = {
    kind.__name__: kind
    for kind in (
        Provider,
        Agent,
        Tool,
        McpServer,
        Team,
        TeamTemplate,
        Workspace,
        Mission,
        Schedule,
        Trigger,
        Channel,
        Policy,
        Query,
        Test,
        Token,
        Settings,
        Approval,
    )
}


def spelled(typed: str) -> str:
    """A kind's name, from any letter case."""
    return next((kind for kind in KINDS if kind.lower() == typed.lower()), typed)


__all__ = [
    "KINDS",
    "Agent",
    "Approval",
    "Approvers",
    "Budget",
    "Channel",
    "Fields",
    "McpServer",
    "Member",
    "Mission",
    "Policy",
    "Price",
    "Provider",
    "Query",
    "Schedule",
    "Secret",
    "Settings",
    "SharedBudget",
    "Subtask",
    "Team",
    "TeamTemplate",
    "Test",
    "Token",
    "Tool",
    "Trigger",
    "Workspace",
    "spelled",
]
