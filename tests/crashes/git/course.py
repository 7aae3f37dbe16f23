"""One run that meets a mishap at each of its operations, and the judgement on it."""

import json
import random
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.crashes.git.work import OPERATIONS, Work
from tests.support.clocks import Clock
from tests.support.model_server import ModelServer
from tests.support.project import new_project, until
from tests.support.versioning import scripted

STAGES = [
    *("approved", "intent written", "intent pushed", "started"),
    *("change written", "change pushed", "receipt written", "result written"),
]
LEASE_MINUTES = 6
MOST_PASSES = 8


class Mishap(NamedTuple):
    operation: str
    stage: str
    way: str = "kill"  # or ctrl-c; or stall, until another machine has taken the run
    moves: bool = False  # to a fresh machine

    @property
    def receipt(self):
        """What its first receipt must say. One that never began has none, and is then done."""
        is_lost = self.moves and self.way != "ctrl-c"
        if self.stage == "in a recipe":
            return "interrupted"
        if self.way == "ctrl-c":
            return None  # it may have time to finish
        if self.operation == "bisect_run" and self.stage in ("change written", "change pushed"):
            return "interrupted"
        if self.stage == "started" or (is_lost and self.stage not in (*STAGES[:2], "change pushed")):
            return "interrupted"
        return "done"


def sample(seed):
    """Each stage and each family, and each way once."""
    chance = random.Random(seed)
    others = [each for each in OPERATIONS if each != "bisect_run"]
    kinds = [(stage, "kill", bool(at % 2)) for at, stage in enumerate(chance.sample(STAGES, len(STAGES)))]
    kinds += [("intent written", "ctrl-c", False), ("change written", "stall", True)]
    kinds += [None] * (len(others) - len(kinds))
    # The last two are of families that have another.
    spare = ["bisect_reset", "worktree_remove"]
    placed = dict(
        zip([*chance.sample([e for e in others if e not in spare], 10), *spare], kinds, strict=True)
    )
    placed["bisect_run"] = ("in a recipe", "kill", chance.random() < 0.5)
    return [Mishap(each, *placed[each]) for each in OPERATIONS if placed[each]]


def matrix():
    """Courses that have each operation at each stage."""
    kinds = [(stage, "kill", moves) for stage in STAGES for moves in (False, True)]
    kinds += [("intent written", "ctrl-c", False), ("started", "ctrl-c", True)]
    kinds += [("intent pushed", "stall", True), ("change written", "stall", True)]
    courses = [[Mishap(each, *kind) for each in OPERATIONS] for kind in kinds]
    ways = [("kill", False), ("kill", True), ("ctrl-c", False), ("stall", True)]
    return courses + [[Mishap("bisect_run", "in a recipe", *way)] for way in ways]


class Course:
    def __init__(self, folder, mishaps, asked=()):
        """`asked` are the operations that need approval, beside those that meet their mishap there."""
        self.desk, self._mishaps, self._minutes = new_project(folder), mishaps, 0
        self._asked = {*asked, *(each.operation for each in mishaps if each.stage == "approved")}
        self._work = Work(self.desk)

    def faults(self, *, cancel=False):
        with ModelServer(scripted(self._work.agent)) as server:
            self._work.commit_specs(server, self._asked)
            self.desk.runner("init")
            self._move()
            for mishap in self._mishaps:
                self._meet(mishap)
            if cancel:
                self.machine.runner("cancel", "job-1")
            self._until(lambda: not any(path.startswith("active/") for path in self.desk.state_files()))
        self.desk.runner("verify")
        endings = self._of_cancelling() if cancel else self._of_result()
        return [*self._work.faults, *server.rejections, *self._of_journal(), *endings]

    def _meet(self, mishap):
        aim = self._hooks / "aim"
        aim.write_text(json.dumps(mishap._asdict()))
        if mishap.way != "stall":
            self._until(lambda: not aim.exists(), -signal.SIGKILL * (mishap.way == "kill"))
            return self._move() if mishap.moves else None
        with ThreadPoolExecutor(1) as meanwhile:
            stalled = meanwhile.submit(self._until, lambda: not aim.exists())
            try:
                until(lambda: not aim.exists() or stalled.done())
                self._move()
                self.machine.runner("suspend", "job-1")
            finally:
                aim.with_name("wake").touch()
            stalled.result()
        return self.machine.runner("resume", "job-1")

    def _until(self, condition, exits=0):
        machine = self.machine
        for _ in range(MOST_PASSES):
            done = machine.runner("reconcile", exits=_Either(0, exits))
            if condition():
                assert done.returncode == exits, done
                return
            for request in machine.json("approvals"):
                machine.runner("approve", request["id"])
        raise AssertionError(f"The run gets no further:\n{done.stdout}{done.stderr}{self._work.faults}")

    def _move(self):
        self.machine, self._minutes = self.desk.another(), self._minutes + LEASE_MINUTES
        Clock(self.machine).advance(minutes=self._minutes)
        self._hooks = Path(self.machine.env["PYTHONPATH"])
        shutil.copy(Path(__file__).with_name("trap.py"), self._hooks)
        with (self._hooks / "sitecustomize.py").open("a") as file:
            file.write("\n    import trap\n")

    def _of_journal(self):
        events = self.desk.events("job-1")
        intents, changes, self.receipts = (
            [each["data"] for each in events if each["type"] == type]
            for type in ("effect_intended", "git_changed", "effect_settled")
        )
        if sorted(each["id"] for each in intents) != sorted(each["id"] for each in self.receipts):
            yield "An intent has no receipt, or two."
            return
        outcomes = {each["id"]: each["outcome"] for each in self.receipts}
        made = [each for each in intents if outcomes[each["id"]] != "not_done"]
        counts = Counter(each["operation"] for each in changes if each["receipt"])
        counts.update(each["approval"] for each in made if each["approval"])
        yield from (f"{what} took effect {count} times." for what, count in counts.items() if count > 1)
        for intent in made:
            operation, outcome = intent["arguments"]["operation"], outcomes[intent["id"]]
            is_proven = any(each["effect"] == intent["id"] for each in changes)
            if operation != "bisect_run" and outcome != ("done" if is_proven else "interrupted"):
                yield f"{operation} is recorded as {outcome}."
            if (operation in self._asked) != bool(intent["approval"]):
                yield f"{operation} has the approval {intent['approval']}."
        for mishap in self._mishaps:
            first = next(each for each in made if each["arguments"]["operation"] == mishap.operation)
            # A later move may lose the steps that were not pushed.
            if mishap.receipt and outcomes[first["id"]] not in (mishap.receipt, self._may_be_lost(mishap)):
                yield f"{mishap} is recorded as {outcomes[first['id']]}."

    def _may_be_lost(self, mishap):
        following = self._mishaps[self._mishaps.index(mishap) + 1 :][:1]
        is_unpushed = any(each.moves and each.stage == "intent written" for each in following)
        return "interrupted" if is_unpushed else None

    def _of_result(self):
        desk, branch = self.desk, "runner/result/job-1"
        if (ending := desk.status("job")[0]) != "Succeeded":
            yield f"The run is {ending}."
            return
        files = [desk.result("job-1", path) for path in ("r", "p", "s", "new")]
        subjects = desk.on_remote("log", "--format=%s", f"next..{branch}").splitlines()
        if files != ["mine", "side", "stashed", "new"] or subjects[1:] != ["Side", "Mine"]:
            yield f"The result has {files} after {subjects}."

    def _of_cancelling(self):
        if (ending := self.desk.status("job")[0]) != "Cancelled":
            yield f"The run is {ending}."


class _Either(tuple):
    """An exit code that is not known beforehand."""

    def __new__(cls, *codes):
        return super().__new__(cls, codes)

    def __eq__(self, code):
        return code in tuple(self)

    __hash__ = tuple.__hash__
