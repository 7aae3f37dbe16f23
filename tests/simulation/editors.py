"""People change the specs while runs are under way."""

from copy import deepcopy
from functools import partial

from tests.simulation.record import JOB, MAIN
from tests.simulation.scenario import BUDGETS, SHARED_LIMITS, draw_goal, draw_mission, spec_file, spec_path

AUTHOR = "Editor <editor@example.com>"


class Editors:
    def __init__(self, world):
        self._world, self._random = world, world.kernel.random
        self._missions, self._policy = deepcopy((world.scenario.missions, world.scenario.policy))
        self._version = 1

    def begin(self):
        self._world.remote.commit(MAIN, None, self._world.scenario.files(), "Add the specs", AUTHOR)

    def edit(self, edit):
        self._version += 1
        edit = edit if self._missions else "policy"
        self._world.fault(f"spec edit: {edit}")
        name = self._random.choice([*self._missions] or [""])
        job, mission = f"{name}.{self._version}", self._missions.get(name)
        match edit:
            case "goal":
                self._change(name, goal=draw_goal(self._random, job, "team" in mission))
            case "same goal anew":
                self._change(name, goal=JOB.sub(f"[{job}:", mission["goal"]))
            case "budget":
                self._change(name, budget=self._random.choice(BUDGETS))
            case "cancel" | "suspend":
                self._change(name, **{edit: not mission.get(edit)})
            case "policy":
                self._tighten(self._random.choice(["notify", "upload", "deploy"]))
            case "shared budget":
                self._add_to_policy("budgets", {"per": "day", **self._random.choice(SHARED_LIMITS)})
            case "broken policy":
                self._break_a_policy()
            case "deletion":
                del self._missions[name]
                self._commit({spec_path("Mission", name): None}, f"Delete {name}")
            case "unmerged mission":
                name = self._random.choice([name, "z"])
                files = spec_file("Mission", name, draw_mission(self._random, f"{name}.{self._version}"))
                self._commit(files, "Propose a mission", "refs/heads/proposal")

    def raise_budget(self, name):
        """Says whether there was one to raise."""
        budget = self._missions.get(name, {}).get("budget")
        if budget:
            self._change(name, budget={unit: 3 * amount for unit, amount in budget.items() if unit != "time"})
        return bool(budget)

    def _tighten(self, tool):
        """A tool has one rule, so a second edit denies it."""
        rules = self._policy.get("rules", [])
        others = self._policy["rules"] = [rule for rule in rules if rule["match"]["tool"] != tool]
        decision = self._random.choice(["requireApproval", "deny"]) if others == rules else "deny"
        self._add_to_policy("rules", {"match": {"tool": tool}, "decision": decision})

    def _break_a_policy(self):
        kernel, broken = self._world.kernel, spec_file("Policy", "broken", {"rules": "none"})
        self._commit(broken, "Break a policy")
        mend = partial(self._commit, dict.fromkeys(broken), "Mend the policy")
        kernel.at(kernel.now + self._random.uniform(1, 90), kernel.process, mend)

    def _change(self, name, **fields):
        self._missions[name] |= fields
        self._commit(spec_file("Mission", name, self._missions[name]), f"Change {name}: {fields}")

    def _add_to_policy(self, key, item):
        self._policy.setdefault(key, []).append(item)
        self._commit(spec_file("Policy", "rules", self._policy), f"Tighten the policy: {item}")

    def _commit(self, files, message, ref=MAIN):
        self._world.remote.commit(ref, self._world.remote.refs[MAIN], files, message, AUTHOR)
