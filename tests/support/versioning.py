"""Agents that use the `git` tool, written as generators that are sent each result."""

import json
from contextlib import suppress

from tests.support.model_server import call, say
from tests.support.project import spec

WITH_GIT = {"tools": ["git"]}
WAIVED = {"specs/policy.yaml": spec("Policy", "git", rules=[{"match": {"tool": "git"}, "decision": "allow"}])}


def git(operation, **fields):
    return call("git", operation=operation, **fields)


def scripted(agent):
    """The generator starts again for each request, so a step can be asked twice. It may assert."""

    def respond(request):
        steps = agent()
        with suppress(StopIteration):
            answer = next(steps)
            for result in request.results:
                answer = steps.send(parsed(result))
            return answer
        return say("Done.")

    return respond


def parsed(result):
    """What the `git` tool gives becomes a dictionary, and any other result stays text."""
    first, _, patch = result.partition("\n")
    if (start := first.find('{"')) not in range(10):  # an error may have a word in front
        return result
    return json.loads(first[start:]) | ({"patch": patch} if patch else {})


def commit_all(message):
    """For `yield from`."""
    listed = yield git("hunks")
    yield git("hunk_stage", hunks=[hunk["id"] for hunk in listed["hunks"]])
    return (yield git("commit", message=message))


def approve_all(machine, most=20):
    """Reconciles and approves until nothing waits, and gives the requests."""
    approved = []
    while machine.runner("reconcile") and (pending := machine.json("approvals")):
        assert len(approved) < most, approved
        for request in pending:
            machine.runner("approve", request["id"])
        approved += pending
    return approved
