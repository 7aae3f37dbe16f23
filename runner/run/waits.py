"""How each type of request is put to a person."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wait:
    reason: str  # of the run that waits
    title: str  # of its pull request
    advice: str  # at the top of its file
    blanks: tuple[str, ...] = ()  # fields to fill in there
    ways: tuple[str, ...] = ("approve {}",)

    def commands(self, id: str) -> list[str]:
        return [f"runner {way.format(id)}" for way in (*self.ways, "reject {} --reason TEXT")]


WAITS = {
    "plan": Wait(
        "NeedsApproval",
        "Approve the plan of {run}",
        "Merging this approves the plan. To change it, add an edited copy of `subtasks` as `plan:`.",
    ),
    "action": Wait("NeedsApproval", "Allow {tool} for {run}", "Merging this allows it, once."),
    "question": Wait(
        "NeedsAnswer",
        "Answer a question from {run}",
        "Write your reply after `answer:`, then merge. Without one, the agent decides.",
        ("answer",),
        ("answer {} TEXT",),
    ),
    "file": Wait(
        "NeedsFile",
        "Supply a file for {run}",
        "Add the file in a folder named like this one without `.yaml`, or give its path after `file:`.",
        ("file",),
        ("approve {} --file PATH",),
    ),
    "budget": Wait(
        "BudgetSpent",
        "Raise the budget for {run}",
        "Merging this allows spending up to `newCeiling`. For another amount, change the budget in its spec.",
    ),
    "effect": Wait(
        "EffectUnknown",
        "Did {tool} happen in {run}?",
        "Find out whether it `happened`, write true or false, then merge. False runs it again.",
        ("happened", "output", "receipt", "reason"),
        ("approve {} --output JSON --receipt TEXT --reason TEXT", "approve {} --not-happened"),
    ),
}
