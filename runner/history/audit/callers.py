"""What a journal says that callers did is what their deeds say, once each."""

from collections.abc import Iterator, Mapping
from typing import Any

from runner.channels import threads
from runner.core.secrets import REDACTED
from runner.git.tree import Tree
from runner.history.audit.deeds import ADVICE
from runner.history.audit.pinned import Revisions
from runner.history.audit.report import Fault
from runner.run import ballots, deeds, events, layout
from runner.run.deeds import Deed
from runner.run.matching import is_named
from runner.run.segments import Stored
from runner.spec.kinds.token import OWNER, TOKEN
from runner.state.records import plain


def check(state: Tree, stored: Stored, sound: Mapping[str, Deed], revisions: Revisions) -> Iterator[Fault]:
    """`sound` are the run's deeds that hold, by id. No signature covers what a purge left of their facts."""
    try:
        yield from _faults(state, stored, sound, revisions)
    except (LookupError, TypeError, AttributeError):
        run = stored.state.id
        yield Fault(run, deeds.folder_in(run), "The facts of a purged deed were changed.", ADVICE)


def _faults(state: Tree, stored: Stored, sound: Mapping[str, Deed], revisions: Revisions) -> Iterator[Fault]:
    run, known = stored.state.id, {each.principal for each in sound.values()}
    notes = {
        note["data"]["note"]: (deed, note) for deed in sound.values() for note in deed.facts.get("notes", ())
    }
    for event in stored.events:
        data, problem = event.data, None
        if isinstance(data, events.RunStarted):
            problem = _of_start(stored, sound, revisions)
        elif isinstance(data, events.Decided) and (data.source in ballots.SOURCES or ballots.cited(data)):
            problem = _of_decision(state, stored, data, sound, revisions)
        elif isinstance(data, events.Note) and data.note in notes:
            deed, note = notes.pop(data.note)
            if note["type"] != event.type or not _agrees(note["data"], plain(data)):
                problem = f"It is not what {deed.principal} sent, by the deed {deed.id}."
        elif (sender := _sender(data)) and (" " not in sender or sender in known - _operators(sound)):
            problem = f"No deed shows that {sender} sent it."
        yield from [Fault(run, f"event {event.seq}", problem, ADVICE)] if problem else []
    for id, (deed, _) in notes.items():
        if not state.entry(layout.note(run, id)):
            problem = "What it sent is neither in the journal nor in the inbox."
            yield Fault(run, deeds.path_in(run, deed.id), problem, ADVICE)
    asked = {ballots.path_of(id): request.asked for id, request in stored.state.requests.items()}
    for path, content in state.read(state.walk(ballots.folder_in(run))).items():
        due = _latest(sound, asked[path]) if path in asked else None
        if set(ballots.decode(content)) != due:
            yield Fault(run, path, "It does not name the latest votes on a request of this run.", ADVICE)


def _sender(data: events.Payload) -> str | None:
    """A command writes `Name <address>` there, and a gateway its caller's principal."""
    if isinstance(data, events.Ordered | events.Signalled):
        return data.principal
    return data.principal if isinstance(data, events.Messaged) and data.cause == "person" else None


def _operators(sound: Mapping[str, Deed]) -> set[str]:
    """They have the name that their commands have too."""
    return {each.principal for each in sound.values() if not (each.token or each.via)}


def _of_start(stored: Stored, sound: Mapping[str, Deed], revisions: Revisions) -> str | None:
    started = stored.state.started
    deed = next((each for each in sound.values() if each.act == "submit" and not each.run), None)
    owner, token = started.labels.get(OWNER), started.labels.get(TOKEN)
    if not deed:
        is_callers = started.principal and (token or owner == started.principal)
        return f"No deed shows that {started.principal} submitted it." if is_callers else None
    added = (each.data for each in stored.events if isinstance(each.data, events.MaterialAdded))
    sent = {each.name: each.digest for each in added if not each.path}
    facts = {"inputs": started.inputs, "goal": started.goal}
    same = {
        "principal": started.principal == owner == deed.principal,
        "token": token == deed.token,
        "revision": started.revision == deed.revision,
        "mission": stored.state.id.startswith(f"{started.mission}-"),
        "materials": deed.facts.get("materials", {}).items() <= sent.items(),
        **{name: _agrees(deed.facts[name], value) for name, value in facts.items() if name in deed.facts},
    }
    if other := [name for name, is_same in same.items() if not is_same]:
        return f"It differs from the deed {deed.id} in its {' and '.join(other)}."
    allowed = (catalog := revisions.at(deed.revision)) and catalog.tokens.get(deed.token or "")
    if allowed and not is_named(allowed.missions, allowed.teams, started.mission, started.team):
        return f"The Token {deed.token} did not name {started.mission}."
    return None


def _of_decision(
    state: Tree, stored: Stored, decided: events.Decided, sound: Mapping[str, Deed], revisions: Revisions
) -> str | None:
    started, request = stored.state.started, stored.state.requests[decided.id].asked
    cited = ballots.cited(decided)
    if not cited or not _latest(sound, request).issuperset(cited):
        return f"{decided.id} counted on a vote that is missing, not on this request, or was taken back."
    votes = [sound[each] for each in cited]
    # A supplied file has another name on the spec branch, and a reason is passed on only from an approver.
    fields = {*ballots.SAID} - {"reason"} - ({"file"} if decided.source not in ballots.SOURCES else set())
    for vote in votes:
        if not all(_agrees(vote.facts["said"].get(field), getattr(decided, field)) for field in fields):
            return f"{decided.id} is not decided as {vote.principal} voted."
        if revisions.is_older(vote.revision, request.revision):
            return f"The vote of {vote.principal} rests on specs from before the run, whose key may be gone."
        if request.expires_at and request.expires_at <= vote.at:
            return f"The vote of {vote.principal} came after {decided.id} had expired."
        if vote.via and not _was_shown(state, vote, request):
            return f"Nothing shows that {vote.via[0]} had all of {decided.id} for {vote.principal} to read."
    if decided.source not in ballots.SOURCES:
        return None
    if decided.source != ballots.decided_by(votes[0]).source:
        return f"{decided.id} names another source than the vote of {votes[0].principal} has."
    voters = {each.principal for each in votes if each.is_named}
    if decided.principal != ", ".join(each.principal for each in votes) or not voters >= {*decided.approvers}:
        return f"{decided.id} names somebody who did not vote."
    if decided.reason and not _agrees(votes[0].facts["said"].get("reason"), decided.reason):
        return f"{decided.id} has another reason than {votes[0].principal} gave."
    for revision in {started.revision, *(each.revision for each in votes)}:
        if decided.decision == "approved" and (catalog := revisions.at(revision)):
            # Whoever can merge can add a Token, so only those of the run's own revision meet its Policy.
            proven = ballots.voters(votes, catalog) if revision == started.revision else voters
            for lack in revisions.lacking(catalog, started, request, sorted(proven)):
                return (
                    f"{decided.id} counted as approved, but under revision {revision[:12]} it needs {lack}."
                )
    return None


def _was_shown(state: Tree, vote: Deed, request: events.Requested) -> bool:
    thread = vote.via and threads.find(state, vote.via[0], [vote.facts["shown"]])
    is_answer = "answer" in vote.facts["said"]  # which allows nothing, so a part of the question will do
    return bool(thread and thread.request == request.id and (is_answer or not thread.is_cut))


def _latest(sound: Mapping[str, Deed], request: events.Requested) -> set[str]:
    votes = [each for each in sound.values() if ballots.is_on(each, request)]
    return {each.id for each in votes} - {each.facts["replaces"] for each in votes}


def _agrees(sent: Any, kept: Any) -> bool:
    """A runner may have taken secrets out of a text that the gateway did not know."""
    if isinstance(sent, dict) and isinstance(kept, dict):
        return len(sent) == len(kept) and all(map(_agrees, sorted(sent.items()), sorted(kept.items())))
    if isinstance(sent, list | tuple) and isinstance(kept, list | tuple):
        return len(sent) == len(kept) and all(map(_agrees, sent, kept))
    if not (isinstance(sent, str) and isinstance(kept, str) and REDACTED in kept):
        return bool(sent == kept)
    first, *middle, last = kept.split(REDACTED)
    rest = sent.removeprefix(first)
    for part in filter(None, middle):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return sent.startswith(first) and rest.endswith(last)
