"""Each deed was signed by a key, and for a Token, of merged specs, and is where its signature says."""

from collections.abc import Mapping
from functools import cached_property

from runner.core import clock
from runner.core.errors import RunnerError
from runner.git.pool import NotHere
from runner.git.tree import Tree
from runner.history.audit.pinned import Revisions
from runner.history.audit.report import Fault, Report
from runner.history.purge.record import Record
from runner.run import ballots, deeds, delegations, gateway_keys, revocations
from runner.run.deeds import Deed
from runner.spec.kinds.token import Scope
from runner.state.archive import State
from runner.state.lineage import Lineage

ADVICE = (
    "Find out who pushed that, with `git log runner/state -- PATH`. If a gateway's key leaked, change it."
)
SKEW_SECONDS = 60  # between the clocks of a gateway and of whoever revokes
_SCOPES: dict[str, Scope] = {
    **dict.fromkeys(("submit", "message", "cancel", "suspend", "resume", "retry"), "submit"),
    **dict.fromkeys((delegations.GRANT, delegations.REVOKE, "hook", "unhook"), "submit"),
    ballots.ACT: "approve",
    "signal": "signal",
    **dict.fromkeys(("stop sandbox", "preserve sandbox", "reclaim sandbox"), "control"),
    **{f"{verb} channel": "admin" for verb in ("test", "retry", "resume", "resolve", "reset")},
}


class Notary:
    def __init__(self, held: Lineage, state: State, revisions: Revisions, purges: list[Record]) -> None:
        self._held, self._state, self._revisions = held, state, revisions
        self._purged = {path for record in purges for path in record.files}
        self.unchecked: set[str] = set()  # the revisions that this machine cannot show to be merged

    def of_run(self, run: str) -> tuple[dict[str, Deed], list[Fault]]:
        """Those that hold, by id."""
        files = self._state.walk(deeds.folder_in(run))
        found, sound, faults = deeds.read(self._state, files), {}, []
        for path in sorted(files):
            if problem := self._problem(path, found.get(path)):
                faults.append(Fault(run, path, problem, ADVICE))
            else:
                sound[found[path].id] = found[path]
        return sound, faults

    def check_the_rest(self, report: Report) -> None:
        """The deeds as keys find them, and the delegations."""
        for folder in (deeds.DEEDS, delegations.FOLDER):
            for path in sorted(self._state.walk(folder)):
                try:
                    deed = deeds.read(self._state, [path]).get(path)
                    problem = self._problem(path, deed) or (deed and self._apart(path, deed))
                except NotHere:
                    report.unchecked.append(f"Some of {folder}/, whose files this machine lacks.")
                    break
                except RunnerError as error:
                    problem = error.cause
                report.faults += [Fault(None, path, problem, ADVICE)] if problem else []

    def _problem(self, path: str, deed: Deed | None) -> str | None:
        if not deed:
            return "It is no deed."
        if not (deed.is_whole or (deed.salt == deeds.PURGED and path in self._purged)):
            return "Its facts were changed after it was signed."
        catalog, is_merged = self._revisions.at(deed.revision), self._revisions.is_merged(deed.revision)
        if is_merged is False:
            return f"It rests on the revision {deed.revision[:12]}, which the spec branch has never had."
        if not (catalog and is_merged):
            self.unchecked.add(deed.revision[:12])
        if catalog and (flaw := deed.flaw_under(catalog, _SCOPES.get(deed.act))):
            return f"It does not hold under revision {deed.revision[:12]}, since {flaw}."
        is_delegation = deed.act == delegations.GRANT and path.startswith(delegations.FOLDER)
        if not (path.endswith(f"/{deed.id}.json") if is_delegation else path in deed.paths):
            return "It was signed for another place."
        if self._came_after_its_key(path, deed):
            return "It came after its key was dropped from `gateway.publicKeys`."
        revoked = revocations.read(self._state, [deed.token_hash]).get(deed.token_hash)
        if revoked and clock.later(SKEW_SECONDS, revoked.at) < deed.at:
            return f"The Token {deed.token} had been revoked."
        return None

    @cached_property
    def _drops(self) -> list[tuple[str, str, Tree]]:
        """Each with its path, its revision and the state then. They come from the history, which stays."""
        pool = self._held.pool
        marks = pool.changes(list(pool.line(self._state.commit)), gateway_keys.DROPPED)
        return [
            (each.path, pool.read(each.new).decode(errors="replace"), self._state.at(each.commit))
            for each in marks
            if each.new
        ]

    def _came_after_its_key(self, path: str, deed: Deed) -> bool:
        """A key that is listed again signs under later revisions."""
        for mark, revision, then in self._drops:
            if mark != gateway_keys.dropped_path(deed) or then.entry(path) == self._state.entry(path):
                continue
            earlier = deeds.read(then, [path]).get(path)  # its result may have been added since
            is_new = not (earlier and earlier.signature == deed.signature)
            if is_new and revision.isalnum() and self._revisions.is_older(deed.revision, revision):
                return True
        return False

    def _apart(self, path: str, deed: Deed) -> str | None:
        """From what its runs hold."""
        for run in deed.runs:
            copy = deeds.read(self._state, [own := deeds.path_in(run, deed.id)]).get(own)
            if not copy or copy.signature != deed.signature:
                return f"{run} has no copy of it."
        if path.startswith(delegations.FOLDER):
            others = deeds.read(self._state, self._state.walk(deeds.folder_in(deed.run or "")))
            return "It was revoked, and put back." if _is_revoked(deed, others) else None
        return None


def _is_revoked(delegation: Deed, others: Mapping[str, Deed]) -> bool:
    revoking = (each for each in others.values() if each.act == delegations.REVOKE)
    return any(each.facts.get("delegation") == delegation.id for each in revoking)
