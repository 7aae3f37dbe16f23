"""What a seed's repository holds at the start, and the pace of its world."""

import json
from dataclasses import dataclass, field

from tests.simulation.model import MAX_OUTPUT_TOKENS, USD_PER_MILLION
from tests.simulation.record import SECRET_VARIABLE

TOOLS = {
    "deploy": {"effect": "external", "approval": "required"},
    "notify": {"effect": "external", "approval": "never"},
    "upload": {"effect": "idempotent", "approval": "never"},
}
STEPS = [*["deploy", "notify"] * 3, "upload", "note", "note", "write", "ask", "again", "stop", "meddle"]
BUDGETS = [
    {},
    {},
    {"tokens": 15_000},
    {"tokens": 30_000},
    {"tokens": 80_000},
    {"usd": 0.08},
    {"usd": 0.2},
    {"time": "20s"},
]
EDITS = [
    *["same goal anew", "suspend", "policy"] * 2,
    *["goal", "budget", "cancel", "shared budget", "deletion", "unmerged mission", "broken policy"],
]
SHARED_LIMITS = [{"tokens": 30_000}, {"tokens": 70_000}, {"usd": 0.15}, {"usd": 0.4}]


@dataclass
class Scenario:
    missions: dict[str, dict]
    skews: list[float] = field(default_factory=lambda: [0])  # of each machine's clock
    runners: list[int] = field(default_factory=lambda: [0])  # the machine of each
    throwaway: bool = False  # whether each pass starts without a cache, as in CI
    lease: float = 60
    max_runs: int = 8
    plan_mode: str = "manual"
    tool_timeout: float = 30
    policy: dict = field(default_factory=dict)
    latency: float = 0.2  # of the remote
    thinking: float = 2  # the model's longest
    verbosity: int = 200  # its usual output tokens
    midnight: float = 40_000  # when it comes
    edits: list[str] = field(default_factory=list)
    orders: list[str | None] = field(default_factory=list)  # None: whatever suits the run
    hasty: bool = False  # whether people look into an effect at once, however far the clocks are apart
    whims: float = 0  # how often people do something other than approve

    def files(self):
        tool = {
            "description": "Changes the outside world.",
            "parameters": {"type": "object", "properties": {"target": {"type": "string"}}},
            "timeout": f"{self.tool_timeout}s",
            "env": {"TOKEN": {"env": SECRET_VARIABLE}},
        }
        provider = {"type": "openai", "baseUrl": "http://model.invalid", "prices": {"m": USD_PER_MILLION}}
        agent = {"model": "outside/m", "maxOutputTokens": MAX_OUTPUT_TOKENS}
        members = [{"agent": "worker"}, {"agent": "judge", "role": "reviewer"}]
        files = {
            **spec_file("Settings", "default", {"lease": f"{self.lease}s", "maxRuns": self.max_runs}),
            **spec_file("Provider", "outside", provider),
            **spec_file("Agent", "worker", agent | {"tools": list(TOOLS)}),
            **spec_file("Agent", "judge", agent),
            **spec_file("Team", "crew", {"lead": "judge", "members": members, "planMode": self.plan_mode}),
            **spec_file("Policy", "rules", self.policy),
        }
        for name, fields in TOOLS.items():
            files |= spec_file("Tool", name, tool | fields | {"command": [name]})
        for name, mission in self.missions.items():
            files |= spec_file("Mission", name, mission)
        return files


def spec_path(kind, name):
    return f"specs/{kind.lower()}-{name}.yaml"


def spec_file(kind, name, spec):
    metadata = {"name": name} | ({"labels": {"mission": name}} if kind == "Mission" else {})
    document = {"apiVersion": "runner/v1", "kind": kind, "metadata": metadata, "spec": spec}
    return {spec_path(kind, name): json.dumps(document).encode()}


def draw(random):
    machines, skew = random.randint(1, 3), random.choice([0, 0, 20, 120, 240])
    return Scenario(
        missions={name: draw_mission(random, f"{name}.1") for name in "abc"[: random.choice([1, 1, 2, 3])]},
        skews=[round(random.uniform(-skew, skew)) for _ in range(machines)],
        runners=[random.randrange(machines) for _ in range(random.randint(1, 4))],
        throwaway=random.random() < 0.25,
        lease=random.choice([60, 120, 300]),
        max_runs=random.choice([1, 2, 8, 8]),
        plan_mode=random.choice(["manual", "auto"]),
        tool_timeout=random.choice([10, 30, 100]),
        policy=draw_policy(random),
        latency=random.choice([0.05, 0.3, 1]),
        thinking=random.choice([0.5, 5, 30]),
        verbosity=random.choice([200, MAX_OUTPUT_TOKENS]),
        midnight=random.choice([40_000, random.uniform(0, 60), random.uniform(0, 400)]),
        edits=random.choices(EDITS, k=random.choice([0, 0, 1, 2, 4])),
        orders=[None] * random.choice([0, 0, 2, 6]),
        whims=random.choice([0, 0.2, 0.5]),
    )


def draw_policy(random):
    match = random.choice([{}, {}, {"labels": {"mission": ["a", "b"]}}])
    budget = {"per": random.choice(["day", "day", "month"]), "match": match, **random.choice(SHARED_LIMITS)}
    return {
        "budgets": [budget] if random.random() < 0.3 else [],
        "approvals": [{"expires": "2m"}] if random.random() < 0.15 else [],
    }


def draw_mission(random, job):
    is_team = random.random() < 0.3
    return {
        **({"team": "crew"} if is_team else {"agent": "worker"}),
        "goal": draw_goal(random, job, is_team),
        "checks": random.choice([[], ["test -f done.txt"]]),
        "budget": random.choice(BUDGETS),
    }


def draw_goal(random, job, is_team):
    parts = [random.choices(STEPS, k=random.randint(1, 2 if is_team else 4)) for _ in range(1 + is_team)]
    if random.random() < 0.7:
        parts[0].insert(random.randint(0, len(parts[0])), "write")
    for part in (part for part in parts if part[0] == "again"):
        part.insert(0, "notify")
    return f"[{job}: {' | '.join(map(' '.join, parts))}]"
