"""People decide requests, as they find them on the runner's branches."""

import json

import yaml

from tests.simulation.record import MAIN, OFFERS

AUTHOR = "Approver <approver@example.com>"


class Approvers:
    def __init__(self, world, editors):
        self._world, self._editors, self._random = world, editors, world.kernel.random
        self._seen = set()
        self._noticed = {}
        self._used = []  # the approvals so far

    def look(self, whims):
        """Goes through the requests that are new to them, or offered anew."""
        for ref, offer in sorted(self._world.remote.refs.items()):
            if ref.startswith(OFFERS) and offer not in self._seen and not self._is_too_early(ref):
                self._seen.add(offer)
                whim = self._random.choice(self._WHIMS) if self._random.random() < whims else None
                if whim:
                    self._world.fault(f"a person: {whim.__name__[1:].replace('_', ' ')}")
                self._decide(ref, offer, whim or Approvers._approve)

    def _is_too_early(self, ref):
        """A third machine whose clock is ahead of both the holder's and the taker's may ask too soon."""
        scenario, now = self._world.scenario, self._world.kernel.now
        margin = scenario.lease - min(30, scenario.lease / 2)
        excess = max(scenario.skews) - min(scenario.skews) - margin if len(scenario.skews) > 2 else 0
        return "-effect-" in ref and not scenario.hasty and now < self._noticed.setdefault(ref, now) + excess

    def _decide(self, ref, offer, way):
        remote, [path] = self._world.remote, offer.changes()
        document = yaml.load(self._world.record.objects.read(offer, path), yaml.CSafeLoader)
        if spec := way(self, offer, document["spec"]):
            content = f"# From {offer.id}\n{json.dumps(document | {'spec': spec})}".encode()
            message = f"{spec['decision']} {ref.removeprefix(OFFERS)}"
            remote.commit(MAIN, remote.refs[MAIN], {path: content}, message, AUTHOR)

    def _approve(self, offer, spec):
        spec = spec | {"decision": "approved"}
        if spec["type"] == "question":
            return spec | {"answer": self._random.choice(["Left.", ""])}
        if spec["type"] == "effect":
            return spec | self._find_out(spec["subject"])
        self._used.append(spec)
        return spec

    def _reject(self, offer, spec):
        return spec | {"decision": "rejected", "reason": "No."}

    def _ignore(self, offer, spec):
        return None

    def _hesitate(self, offer, spec):
        self._seen.remove(offer)

    def _tamper(self, offer, spec):
        """They come back to it later, and decide it properly."""
        self._seen.remove(offer)
        other = {"arguments": {"target": "elsewhere"}} if spec["type"] == "action" else {"note": "Added."}
        changes = [{"subject": spec["subject"] | other}, {"digest": "sha256:0"}, {"revision": "f" * 40}]
        return spec | {"decision": "approved"} | self._random.choice([*changes, *self._used[-2:]])

    def _raise_budget_in_spec(self, offer, spec):
        if spec["type"] == "budget" and self._editors.raise_budget(spec["run"].rpartition("-")[0]):
            return None
        return self._approve(offer, spec)

    def _find_out(self, subject):
        """They look at the outside world as it is now, and tell the truth."""
        performances = self._world.record.performances
        if any(each.key == subject["key"] and each.took_effect is not None for each in performances):
            return {"happened": True, "output": "Done.", "receipt": "Seen in the log.", "reason": "I looked."}
        return {"happened": False, "reason": "I looked."}

    _WHIMS = (_reject, _ignore, _hesitate, _hesitate, _tamper, _tamper, _tamper, _raise_budget_in_spec)
