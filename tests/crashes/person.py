"""Somebody who decides each request at the command line, tells the truth, and keeps a diary."""

from dataclasses import dataclass

REFUSALS = {"action": 0.15, "budget": 0.1, "effect": 0.05}
TOO_LATE = ("is pending", "already", "decided meanwhile")


@dataclass(frozen=True)
class Decision:
    mission: str
    type: str
    subject: dict
    verdict: str  # approved, rejected, happened or not-happened
    # How long the ledger and the list of bills were just before it:
    entries: int
    bills: int


class Person:
    def __init__(self, machine, ledger, till, chance):
        self.decisions = []
        self._machine, self._ledger, self._till, self._chance = machine, ledger, till, chance

    def decide_all(self):
        for request in self._machine.json("approvals"):
            self._decide(request["id"], request["run"], request["type"], request["subject"])

    def _decide(self, id, run, type, subject):
        verdict = self._verdict(type, subject)
        before = len(self._ledger.entries()), len(self._till.bills)
        words = {
            "approved": ["approve"],
            "rejected": ["reject", "--reason", "Not today."],
            "happened": ["approve", "--output", "{}", "--receipt", "the ledger", "--reason", "I looked."],
            "not-happened": ["approve", "--not-happened"],
        }
        with self._machine.start(*words[verdict], id) as process:
            _, stderr = process.communicate()
        if process.returncode == 0:
            self.decisions.append(Decision(run.rpartition("-")[0], type, subject, verdict, *before))
        else:
            # A runner may withdraw a request while the person reads it.
            assert process.returncode == 2 and any(text in stderr for text in TOO_LATE), stderr

    def _verdict(self, type, subject):
        # To refuse a shared budget would leave its runs waiting for next month.
        if "shared" not in subject and self._chance.random() < REFUSALS[type]:
            return "rejected"
        if type != "effect":
            return "approved"
        return "happened" if subject["arguments"]["ticket"] in self._ledger.tickets() else "not-happened"
