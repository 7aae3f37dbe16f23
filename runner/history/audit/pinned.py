"""A run's effects and approvals, held against the specs of its pinned revision."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache

import orjson

from runner.core.secrets import REDACTED
from runner.git.link import Link
from runner.git.pool import NotHere, Pool
from runner.git.process import GitError
from runner.git.repository import FOLDER, Repository, is_file, mode_of, oid_of
from runner.history import gates, operations
from runner.history.audit import gated
from runner.history.audit.effects import fault_at
from runner.history.audit.report import Fault
from runner.run import events
from runner.run.matching import Call, Owner, served_by
from runner.run.operations import is_operation, person_of
from runner.run.segments import Stored
from runner.run.state import RunState
from runner.spec import layout
from runner.spec.catalog import Catalog, load
from runner.spec.kinds.git import GIT
from runner.spec.kinds.remote import DELEGATE
from runner.tools import forge, policy
from runner.tools.declared import definition_of
from runner.tools.mcp import terms

# The approvers that a request needs and does not have.
Lacking = Callable[[Catalog, Owner, events.Requested, list[str]], Iterable[str]]
_File = tuple[str, str]  # a path and an object id
_KINDS = (b"Tool", b"McpServer", b"Agent", b"Team", b"Policy", b"Query", b"Token", b"Settings", b"Trigger")


class Revisions:
    def __init__(self, held: Pool, source: Link | None, lacking: Lacking, tip: Callable[[], str]) -> None:
        """What is not `held` is fetched by the source, if there is one. `tip` gives the spec branch's."""
        self.absent: list[str] = []  # the runs whose revisions are not at hand
        self._held, self._source, self.lacking = _Rules(held), source, lacking
        self._pool, self._tip = held, tip
        self.at = lru_cache(maxsize=16)(self._catalog)
        self._fetched = _Rules(source.repository) if source else None

    def check(self, stored: Stored) -> Iterator[Fault]:
        state = stored.state
        is_slot = state.started.schedule and not state.started.principal
        if not (is_slot or state.effects or any(request.is_approved for request in state.requests.values())):
            return
        if (catalog := self.at(state.started.revision)) is None:
            self.absent.append(state.id)
            return
        for event in stored.events:
            data, problems = event.data, list[str]()
            if isinstance(data, events.EffectIntended):
                problems += _objections(catalog, state, data, event.agent)
            elif isinstance(data, events.RunStarted) and is_slot:
                problems += gated.slot_faults(catalog, stored)
            elif isinstance(data, events.Decided) and data.decision == "approved":
                lacks = self.lacking(catalog, state.started, state.requests[data.id].asked, data.approvers)
                problems += [f"{data.id} counted as approved, but it needs {each}." for each in lacks]
                if data.source == gates.SOURCE:
                    problems += gated.decision_faults(catalog, stored, event.seq, data)
            yield from (fault_at(state.id, event, problem) for problem in problems)

    def is_merged(self, revision: str) -> bool | None:
        """None if this machine cannot tell. Offline, its specs may be older than its state."""
        return revision in self._merged or (False if self._source else None)

    def is_older(self, revision: str, than: str) -> bool:
        return than not in self._history(revision) and revision in self._history(than)

    @cached_property
    def _merged(self) -> set[str]:
        tip = self._tip()
        if self._source:
            self._source.fetch({"base": tip})
        return set(self._history(tip))

    def _history(self, tip: str) -> Iterator[str]:
        """Nearest first, as far as it is here."""
        found, queue = {tip}, [tip]
        for commit in queue:
            yield commit
            with suppress(NotHere):
                queue += (parents := set(self._pool.parents(commit)) - found)
                found |= parents

    def _catalog(self, revision: str) -> Catalog | None:
        # It comes from the journal, and goes into git's input.
        if not revision.isalnum():
            return None
        with suppress(GitError):
            return self._held.at(revision)
        if self._source and self._fetched:
            with suppress(GitError):
                self._source.fetch({"pinned": revision})
                return self._fetched.at(revision)
        return None


def _objections(
    catalog: Catalog, state: RunState, intent: events.EffectIntended, agent: str | None
) -> Iterator[str]:
    tool, revision = catalog.tools.get(intent.tool), state.started.revision[:12]
    if is_operation(intent):
        yield from _of_operation(catalog, state, intent, agent)
        return
    # A definition in which a secret was replaced cannot be compared.
    is_comparable = REDACTED.encode() not in orjson.dumps(intent.definition)
    served = served_by(intent.definition)
    if served and not terms.is_as_specified(catalog, intent, is_comparable=is_comparable):
        yield f"The {intent.tool} that was called is not of an McpServer of revision {revision}."
        return
    if is_remote := not served and intent.tool == DELEGATE:
        remote = catalog.agents[agent].a2a if agent in catalog.agents else None
        is_same = remote and (not is_comparable or remote.definition == intent.definition)
        if not is_same or intent.effect != "external":
            yield f"{agent} was sent work, but not as the remote agent of revision {revision}."
            return
    is_forges = not policy.is_declared(intent.definition) and intent.tool in forge.WRITES
    is_declared = not (served or is_remote or is_forges)
    if is_declared and (
        not tool
        or tool.effect != intent.effect
        or (is_comparable and definition_of(tool) != intent.definition)
    ):
        yield f"The {intent.tool} that was called is not the Tool of revision {revision}."
        return
    paths = [posixpath.normpath(path)] if isinstance(path := intent.arguments.get("path"), str) else []
    call = Call(state.started, agent, intent.tool, intent.arguments, paths)
    decision = policy.verdict([catalog], call, is_declared=is_declared, served=served).decision
    yield from _against(decision, intent, revision)


def _of_operation(
    catalog: Catalog, state: RunState, intent: events.EffectIntended, agent: str | None
) -> Iterator[str]:
    """A person's confirmation stands for the approval."""
    call = Call(state.started, agent, GIT, intent.arguments, intent.paths)
    if intent.tool != GIT or GIT not in intent.definition:
        yield f"{intent.tool} poses as a git operation."
        return
    is_persons = bool(person_of(intent)) and intent.step.startswith("person/")
    decision = operations.verdict(catalog, state.started.mission, call, is_persons=is_persons).decision
    if decision == "deny" or not is_persons:
        yield from _against(decision, intent, state.started.revision[:12])


def _against(decision: str, intent: events.EffectIntended, revision: str) -> Iterator[str]:
    if decision == "deny":
        yield f"{intent.tool} was called, although revision {revision} forbids that."
    elif decision == "requireApproval" and intent.approval is None:
        yield f"{intent.tool} was called with no approval, although revision {revision} asks for one."


class _Rules:
    """Reads only the specs that bear on effects and deeds, each once, since revisions are mostly alike."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._files = cache(self._find)
        self._catalog = lru_cache(maxsize=16)(self._load)

    def at(self, revision: str) -> Catalog:
        top = self._repository.entries(f"{revision}^{{tree}}")
        root = layout.spec_root(top)
        entries = self._repository.entries(oid_of(top[root.rstrip("/")])) if root else top
        folders = [(root + name, entries[name]) for name in layout.FOLDERS if name in entries]
        return self._catalog(
            tuple(file for path, entry in folders for file in self._files(root, path, entry))
        )

    def _find(self, root: str, path: str, entry: str) -> list[_File]:
        oid = oid_of(entry)
        is_apart = layout.is_approval_file(root, f"{path}/any.yaml") or layout.is_among_tests(
            root, f"{path}/"
        )
        if mode_of(entry) == FOLDER and not is_apart:
            below = self._repository.entries(oid).items()
            return [file for name, each in below for file in self._files(root, f"{path}/{name}", each)]
        content = self._repository.read(oid) if is_file(entry) and layout.is_spec_file(path) else b""
        content = content.replace(b"\0", b"")  # it may be in UTF-16
        return [(path, oid)] if any(kind in content for kind in _KINDS) else []

    def _load(self, files: tuple[_File, ...]) -> Catalog:
        return load({path: self._repository.read(oid) for path, oid in files})
