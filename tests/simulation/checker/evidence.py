"""The record, sorted for the checks: what was in force when, who could know it, and what people decided."""

from dataclasses import dataclass
from functools import cached_property

from tests.simulation.checker.runs import parsed, read_runs
from tests.simulation.record import MAIN, OFFERS

BROKEN_POLICY = "specs/policy-broken.yaml"
SHOWN = ("run", "revision", "type", "subject", "digest")
# A pass looks at the specs every 30 s. The rest allows for a slow remote, and for races.
LOOK_SECONDS, LOOK_ROUND_TRIPS = 45, 60


@dataclass
class Decision:
    """A merged file that shows exactly what the runner offered."""

    id: str
    time: float
    spec: dict
    may_be_void: bool  # it landed while a Policy was broken, so the runner may ask again


class Evidence:
    def __init__(self, record):
        self.record = record
        self.runs = read_runs(record)
        self.by_job = {run.job: run for run in self.runs.values()}
        self.merges = [push for push in record.pushes if push.ref == MAIN]

    def spec(self, commit, kind, name):
        content = self.record.objects.read(commit, f"specs/{kind}-{name}.yaml")
        return content and parsed(content)["spec"]

    def pinned(self, run, kind, name):
        return self.spec(self.record.objects.commits[run.start["revision"]], kind, name)

    def in_force(self, act, kind, name):
        """Each version of a spec that the process may have taken for the newest when it acted."""
        first = max(at for at, merge in enumerate(self.merges) if merge.time <= self.known_by(act))
        return [self.spec(merge.new, kind, name) for merge in self.merges[first:] if merge.time <= act.time]

    def known_by(self, act):
        """The process must have known of all that landed before this time."""
        record = self.record
        lag = LOOK_SECONDS + LOOK_ROUND_TRIPS * record.latency
        pauses = [(each.time, each.until) for each in record.pauses if each.process is act.process]
        time = act.time - lag
        for start, end in sorted([*pauses, *record.outages], reverse=True):
            if start <= act.time and end >= time:
                time = min(time, start - lag)
        return max(time, act.process.started)

    def resolved_at(self, call):
        """When the process made up its mind. No check can prevent a pause right after the last check."""
        time = call.time
        for pause in reversed(self.record.pauses):
            if (
                pause.process is call.process
                and pause.until == time
                and b'"model_requested"' in pause.writing
            ):
                time = pause.time
        return time

    @cached_property
    def offers(self):
        pushes = (push for push in self.record.pushes if push.ref.startswith(OFFERS) and push.new)
        return {
            push.ref.removeprefix(OFFERS): self._approval(push.new, push.new.changes()[0]) for push in pushes
        }

    @cached_property
    def decisions(self):
        decisions = []
        for merge in self.merges:
            for path in (path for path in merge.changes if path.startswith("specs/approvals/")):
                id, spec = path.rpartition("/")[2].removesuffix(".yaml"), self._approval(merge.new, path)
                if all(spec[key] == self.offers[id][key] for key in SHOWN):
                    decisions.append(Decision(id, merge.time, spec, BROKEN_POLICY in merge.old.files))
        return decisions

    def approvals(self, type, before, **fields):
        """The specs of those merged by then."""
        wanted = {"type": type, "decision": "approved", **fields}.items()
        return [each.spec for each in self.decisions if each.time <= before and wanted <= each.spec.items()]

    def _approval(self, commit, path):
        return parsed(self.record.objects.read(commit, path))["spec"]
