"""Behaviours for the model server that several tests share."""

import json
import threading

from tests.support.model_server import call, say


def in_order(*answers):
    """Gives these answers in turn, and then says that it is done."""
    return lambda request: answers[request.step] if request.step < len(answers) else say("Done.")


def writes(count=1):
    return in_order(*(call("write", path=f"f{step}.txt", content=f"{step}\n") for step in range(count)))


def plan_of(*ids, **after):
    subtasks = [
        {"id": id, "goal": f"Do {id}.", "role": "implementer", "after": after.get(id, [])} for id in ids
    ]
    return call("submit_plan", subtasks=subtasks)


def team(lead, critic=None, **workers):
    """One behaviour for the lead, one for the reviewer, and one for each subtask by its id."""

    def respond(request):
        if "submit_plan" in request.tools:
            return lead(request) if callable(lead) else lead
        if "submit_review" in request.tools:
            return critic(request) if critic else call("submit_review", verdict="approve")
        return workers[subtask_of(request)](request)

    return respond


def subtask_of(request):
    return request.prompts[0].partition("# Your subtask: ")[2].partition("\n")[0]


def greedy(respond):
    """Bills all that a vendor could: the whole output limit, and a token for every other byte sent."""
    billed = []

    def bill(request):
        billed.append((len(json.dumps(request.body)) // 2, request.output_limit))
        return respond(request).with_usage(*billed[-1])

    bill.tokens = lambda: sum(map(sum, billed))
    bill.usd = lambda: sum(2 * input + 10 * output for input, output in billed) / 1e6
    return bill


class Gate:
    """Holds back the first answer to one step, so that a test can act while that call is in flight."""

    def __init__(self, respond, step):
        self._respond, self._step = respond, step
        self._reached, self._open = threading.Event(), threading.Event()

    def __call__(self, request):
        if request.step == self._step and not self._reached.is_set():
            self._reached.set()
            self._open.wait(120)
        return self._respond(request)

    def reached(self):
        assert self._reached.wait(60), "the step was never reached"

    def open(self):
        self._open.set()
