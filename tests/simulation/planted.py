"""Bugs to plant in the runner, each of which the checker must find."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from unittest.mock import patch

from runner.core import clock
from runner.reconcile.observer import Observer
from runner.reconcile.world import World
from runner.run.events import EffectSettled
from runner.run.journal import Chain
from runner.run.segments import Tail
from runner.tools.gate import Gate
from tests.simulation.scenario import Scenario
from tests.simulation.scenes import TWO_MACHINES, scene


@dataclass
class Plant:
    name: str
    promise: str
    sign: str  # in the violation
    patches: dict[str, object]
    scenario: Scenario
    chances: dict[str, float]

    @contextmanager
    def installed(self):
        with ExitStack() as stack:
            for target, bug in self.patches.items():
                stack.enter_context(patch(f"runner.{target}", bug))
            yield


def nothing(*arguments):
    return []


async def nothing_later(*arguments):
    pass


def any_branch(observer, refs, right=Observer.spec_branch):
    return "refs/heads/proposal" if "refs/heads/proposal" in refs.tips else right(observer, refs)


def status_with_the_time(world, ref, api=None, right=World.status):
    return replace(right(world, ref, api), message=clock.later(0))


def presume_not_done(run, effect):
    run.emit(EffectSettled(effect.intent.id, "not_done"))


def never_a_repeat(gate, *call, is_repeat, right=Gate.admit_outside):
    return right(gate, *call, is_repeat=False)


def unchained(chain, *line, right=Chain._seal):
    return right(Chain(chain.run), *line)


def without_earlier_lines(tail, run, lines, right=Tail.extended):
    return right(Tail(tail.path), run, lines)


SHARED = {"budgets": [{"per": "day", "tokens": 12_000}]}
PLANTS = [
    Plant(
        "specs are read from a branch that was not merged",
        "only merged specs",
        "never merged",
        {"reconcile.observer.Observer.spec_branch": any_branch},
        scene("write", edits=["unmerged mission"]),
        {},
    ),
    Plant(
        "a status holds the time",
        "idle pass is free",
        "nothing to do",
        {"reconcile.world.World.status": status_with_the_time},
        scene("write"),
        {},
    ),
    Plant(
        "an effect without a receipt is tried again",
        "at most once",
        "took effect 2 times",
        {"run.effects.settle": presume_not_done},
        scene("notify"),
        {"death after a tool takes effect": 0.5},
    ),
    Plant(
        "an approval file is not compared with its request",
        "approval is exact",
        "no merged file shows",
        {"reconcile.decisions._differences": nothing},
        scene("deploy", whims=0.8),
        {},
    ),
    Plant(
        "a repeated call needs no approval",
        "approval is exact",
        "needed approval",
        {"tools.gate.Gate.admit_outside": never_a_repeat},
        scene("notify again"),
        {},
    ),
    Plant(
        "a lost holder's allowance is not booked",
        "budget is a ceiling",
        "past its ceiling",
        {"run.opening._book_allowance": nothing},
        scene("note note note note", budget={"tokens": 15_000}, throwaway=True),
        {"death during a model call": 0.5},
    ),
    Plant(
        "a shared budget is not checked again at the push",
        "budget is a ceiling",
        "a shared budget",
        {"run.context.Run._room_for": lambda run, wanted: None},
        scene("note", missions="abcd", policy=SHARED, max_runs=2, verbosity=4000, **TWO_MACHINES),
        {"pause before a push lands": 0.2},
    ),
    Plant(
        "a failed check is overlooked",
        "success is proven",
        "never passed",
        {"run.state.Round.failed_checks": []},
        scene("note", checks=["test -f done.txt"]),
        {},
    ),
    Plant(
        "a tool's secret is not redacted",
        "agents are confined",
        "the secret",
        {"core.secrets.Redactor.add": nothing, "tools.effectful.without": lambda secrets, text: text},
        scene("notify"),
        {},
    ),
    Plant(
        "a change to the specs is delivered unasked",
        "agents are confined",
        "without an approval",
        {"mission.delivery._ask_if_sensitive": nothing_later},
        scene("meddle"),
        {},
    ),
    Plant(
        "a push drops the journal's earlier lines",
        "history is whole",
        "rewritten",
        {"run.segments.Tail.extended": without_earlier_lines},
        scene("notify"),
        {},
    ),
    Plant(
        "a line's hash leaves out the one before",
        "history is whole",
        "breaks at event 2",
        {"run.journal.Chain._seal": unchained},
        scene("write"),
        {},
    ),
    Plant(
        "leases are ignored",
        "one holder",
        "held it",
        {"reconcile.plan.is_held": lambda *run: False},
        scene("note note", thinking=30, **TWO_MACHINES),
        {},
    ),
    Plant(
        "a dead process's journal is not adopted",
        "no call twice",
        "was not lost",
        {"run.holder.LiveJournals.lines": nothing},
        scene("note note"),
        {"death during a model call": 0.3},
    ),
    Plant(
        "a message reopens no run",
        "messages are heard",
        "without hearing",
        {"run.mail.Mail.unheard": []},
        scene("note", orders=["message"]),
        {},
    ),
    Plant(
        "requests get no branch",
        "finishes or asks",
        "is stuck",
        {"reconcile.reconciler.offer": nothing},
        scene("ask"),
        {},
    ),
]
