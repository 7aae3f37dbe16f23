"""Asks the gates: whether a slot may start its runs, and whether a plan needs no person."""

import time
from collections.abc import Iterable
from dataclasses import replace

import orjson

from runner.core.errors import RunnerError
from runner.history import gates
from runner.history.gates import Question, Reply
from runner.reconcile import schedules
from runner.reconcile.decisions import Decision
from runner.reconcile.lanes import Move
from runner.reconcile.observer import Observer
from runner.reconcile.quorum import policies_since, quorums
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run.events import Decided, Requested
from runner.run.summary import Summary
from runner.spec.layout import approval_branch

# A busy pass looks often. It asks a closed gate again after this, a merge or the end of a turn.
CLOSED_SECONDS = 60


class Gatekeeper:
    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._closed: dict[str, tuple[Reply, str, float]] = {}  # with the specs' commit, and the time

    def forget(self) -> None:
        """For whoever knows that the history has changed."""
        self._closed = {}

    @staticmethod
    def has_slots(world: World) -> bool:
        return any(gates.declared(world.catalog, "schedules"))

    @staticmethod
    def has_plans(world: World) -> bool:
        return any(gates.declared(world.catalog, "plans")) and bool(world.requests)

    def on_plans(self, world: World) -> World:
        """With the decisions of the gates that hold, and the replies of those that do not."""
        if world.is_offline or not self.has_plans(world):
            return world
        decisions, closed = dict(world.decisions), {}
        for id, (run, request) in world.requests.items():
            if not (asked := self._about_plan(world, run, request)):
                continue
            replies = self._replies(world, asked)
            if not replies[-1].holds:
                closed[id] = replies[-1]
            elif not self._ever_needed_proof(world, run, request):
                decisions[id] = Decision(request, _approval(id, replies))
        return replace(world, decisions=decisions, closed=closed)

    def on_slot(self, world: World, move: Move) -> Move:
        """A slot that is held back stays due, and is recorded once."""
        started = next(iter(move.runs.values()), None)
        if not (started and (asked := gates.questions(world.catalog, "schedules", started))):
            return move
        replies = self._replies(world, asked)
        return (
            replace(move, gates=replies) if replies[-1].holds else schedules.held_back(world, move, replies)
        )

    def _about_plan(self, world: World, run: Summary, request: Requested) -> list[Question]:
        """As for any rule, both the specs in force and those that the run began with have a say."""
        is_open = request.type == "plan" and run.phase != "Suspended" and _is_untouched(world, request.id)
        if not is_open or world.catalog.halted or quorums(world.catalog, run, request):
            return []
        if not (now := gates.questions(world.catalog, "plans", run)):
            return []
        pinned = self._observer.revision(request.revision).blueprint.catalog
        then = [] if pinned.halted else gates.questions(pinned, "plans", run)
        return then and [*then, *now]

    def _ever_needed_proof(self, world: World, run: Summary, request: Requested) -> bool:
        source, tip = self._observer.site.source, world.specs.commit
        if request.revision == tip:
            return False
        source.fetch({"base": tip})
        return any(quorums(each, run, request) for each in policies_since(source, request.revision, tip))

    def _replies(self, world: World, asked: Iterable[Question]) -> list[Reply]:
        """Up to the first that does not hold."""
        replies = []
        for key, question in {each.digest: each for each in asked}.items():
            if key not in world.replies:
                world.replies[key] = self._still_closed(world, key) or self._ask(world, question)
            replies.append(world.replies[key])
            if not replies[-1].holds:
                break
        return replies

    def _still_closed(self, world: World, key: str) -> Reply | None:
        reply, specs, at = self._closed.get(key) or (None, "", 0)
        return reply if specs == world.specs.commit and time.monotonic() - at < CLOSED_SECONDS else None

    def _ask(self, world: World, question: Question) -> Reply:
        closed = self._closed  # which may be forgotten meanwhile
        reply = ask(self._observer.site, world, question)
        if not reply.holds:
            closed[reply.digest] = reply, world.specs.commit, time.monotonic()
        return reply


def ask(site: Site, world: World, question: Question) -> Reply:
    from runner.history import saved
    from runner.reconcile.past import Past

    reply = Reply(question.name, question.digest, question.parameters, world.state.commit)
    try:
        with Past(site, offline=world.is_offline, world=world) as past:
            result = saved.as_gate(past.answering(question.query.sql), question)
        reply = replace(reply, columns=result.columns, rows=result.rows)
    except RunnerError as error:
        reply = replace(reply, error=site.redactor.text(f"{error.cause} {error.suggestion}"))
    except OSError as error:
        reply = replace(reply, error=str(error))
    return reply


def faults(closed: Iterable[tuple[str, Reply]]) -> dict[str, RunnerError]:
    """Of what is held back by a gate that failed."""
    advice = "Try it with `runner sql --query {}`. A gate that fails counts as closed."
    return {
        f"gate of {name}": RunnerError(f"{name} is held back, since {reply}.", advice.format(reply.query))
        for name, reply in closed
        if reply.error
    }


def _is_untouched(world: World, id: str) -> bool:
    """Whatever a person has done about a request goes first, also if this runner cannot tell what."""
    if any(id in each for each in (world.decisions, world.filed, world.refusals, world.votes)):
        return False
    if id in world.pulls:
        return world.pulls[id].state == "open"
    return not (world.forge_fault and f"refs/heads/{approval_branch(id)}" in world.tips)


def _approval(id: str, replies: list[Reply]) -> Decided:
    principal = f"Query {', '.join(dict.fromkeys(each.query for each in replies))}"
    evidence, reason = orjson.dumps(replies).decode(), "; ".join(map(str, replies))
    return Decided(id, "approved", principal, gates.SOURCE, evidence, reason=reason)
