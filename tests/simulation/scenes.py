"""Small scenarios with a few faults turned up, for cases that a drawn seed meets too seldom."""

from tests.simulation.scenario import Scenario

TWO_MACHINES = {"skews": [0, 0], "runners": [0, 1]}


def scene(script, missions="a", checks=(), budget=None, **more):
    mission = {"agent": "worker", "checks": list(checks), "budget": budget or {}}
    return Scenario({name: mission | {"goal": f"[{name}.1: {script}]"} for name in missions}, **more)


ONE_DEPLOY = scene("write deploy", checks=["test -f done.txt"])
HARD_CASES = {
    "the lease ends while it is renewed": (
        scene("note note note", thinking=10),
        {"pause after a push lands": 0.5, "pause during a model call": 0.5},
    ),
    "a fast clock takes over while a tool runs": (
        scene("notify", skews=[-120, 120], runners=[0, 1, 1], tool_timeout=100, hasty=True),
        {},
    ),
    "a late receipt comes while the next attempt is open": (
        scene("notify", skews=[0, 0], runners=[0, 1, 1], lease=300, tool_timeout=10),
        {"tool fails": 0.9, "pause after a tool takes effect": 0.8, "death before a tool starts": 0.4},
    ),
    "an order is sent again after it was obeyed": (
        scene("note note note note", thinking=30, orders=["suspend", "resume"] * 2),
        {"push lands but reports failure": 0.7, "pause after a push lands": 0.15},
    ),
    "orders come from clocks that disagree": (
        scene("note", skews=[140, -140], lease=900, orders=["suspend", "resume", "suspend"], throwaway=True),
        {"death during a model call": 1},
    ),
    "holders die during calls under a budget of time": (
        scene("note note note", budget={"time": "60s"}, thinking=30),
        {"death amid a journal write": 0.2},
    ),
    "a shared budget appears during a call": (
        scene("note note", missions="abc", thinking=100, edits=["shared budget"], throwaway=True),
        {"death during a model call": 0.3},
    ),
    "a message reopens a run that was cancelled too late": (
        scene("note", orders=["cancel", "message"], thinking=10, latency=2),
        {},
    ),
}
# By the fault or the situation that each leads to.
RARE_CASES = {
    "order taken in: retry": (scene("note", checks=["test -f done.txt"], orders=["retry"] * 3), {}),
    "reopened": (scene("note", orders=["message"]), {}),
    "caught up": (scene("note", orders=["message"] * 2, edits=["policy"]), {}),
    "receipt: done, late": HARD_CASES["a fast clock takes over while a tool runs"],
    "listing catches a push between two refs": (
        scene("note", missions="abc", latency=0.05, **TWO_MACHINES),
        {"listing catches a push between two refs": 1},
    ),
}
