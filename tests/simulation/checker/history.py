"""Promises 6 and 8: success is proven, and history is whole."""

import json
import re
from hashlib import sha256
from itertools import pairwise

from tests.simulation.checker.runs import FINISHED
from tests.simulation.record import STATE

LINE = re.compile(rb'(\{"seq":(\d+),.*?),"data":(.*),"salt":"(\w+)","digest":"(\w+)","hash":"(\w+)"\}')


def success_is_proven(seen):
    record = seen.record
    for run in (run for run in seen.runs.values() if run.summary["phase"] == "Succeeded"):
        checks = seen.pinned(run, "mission", run.start["mission"])["checks"]
        if run.summary["reason"] not in _reasons(record, run, checks):
            yield f"{run.id} has {len(checks)} checks, and the reason {run.summary['reason']}"
        branch = record.refs.get(f"refs/heads/runner/result/{run.id}")
        if run.summary.get("commit") != (branch and branch.id):
            yield f"the result branch of {run.id} is not the commit that it reports"
        result = branch or record.objects.commits[run.start["revision"]]
        for command in checks:
            if not any(
                each.passed and (each.command, each.files) == (command, result.files)
                for each in record.checks
            ):
                yield f"{run.id} succeeded, but `{command}` never passed on its result"
        written = {path for event in run.all("tool_finished") for path in event["data"]["files"]}
        if lost := sorted(written - result.files.keys()):
            yield f"{run.id} succeeded without {lost[0]}, which its agent wrote"


def _reasons(record, run, checks):
    """Those that are true. A call that never took effect must not pass in silence."""
    parts = (part for event in run.all("model_replied") for part in event["data"]["reply"]["parts"])
    wanted = {(part["tool"], part["text"]) for part in parts if part["text"].startswith('{"target"')}
    done = (each for each in record.performances if each.job == run.job and each.took_effect is not None)
    if wanted - {(each.tool, json.dumps(each.arguments)) for each in done}:
        return ["EffectNotDone"]
    has_setback = any(event["data"]["outcome"] in ("error", "rejected") for event in run.all("tool_finished"))
    return ["ChecksPassed" if checks else "Unchecked", *["EffectNotDone"] * has_setback]


def history_is_whole(seen):
    record = seen.record
    for push in (push for push in record.pushes if push.ref == STATE):
        if push.new.parent is not push.old:
            yield f"{push.process.name} replaced the state branch, and did not add to it"
        for path in (path for path in push.changes if "/receipts/" in path and path in push.old.files):
            yield f"{path} was changed"
    if record.refs["refs/runner/guard"] is not record.refs[STATE]:
        yield "the guard does not agree with the state branch"
    files = record.refs[STATE].files
    for run in seen.runs.values():
        if any(not new.journal.startswith(old.journal) for old, new in pairwise(run.versions)):
            yield f"the journal of {run.id} was rewritten"
            continue
        yield from _chain_holds(run)
        if any(path.startswith("active/") and path.endswith(f"/{run.id}.yaml") for path in files) == (
            run.summary["phase"] in FINISHED
        ):
            yield f"{run.id} is {run.summary['phase']}, and active/ says otherwise"
        for event in run.events:
            has_receipt = event["type"] == "checked" or event["data"].get("outcome") in ("done", "failed")
            if has_receipt and not any(
                path.startswith(f"{run.folder}/receipts/{event['seq']:08}-") for path in files
            ):
                yield f"event {event['seq']} of {run.id} has no receipt"


def _chain_holds(run):
    heads = [run.id]
    for line in run.versions[-1].journal.splitlines():
        header, seq, data, salt, digest, head = LINE.fullmatch(line).groups()
        if (int(seq), digest, head) != (
            len(heads),
            _hash(salt + data),
            _hash(heads[-1].encode() + header + digest),
        ):
            yield f"the chain of {run.id} breaks at event {len(heads)}"
            return
        heads.append(head.decode())
    for version in run.versions:
        length = version.journal.count(b"\n")
        if version.summary["journal"] != {"events": length, "hash": heads[length]}:
            yield f"a run.yaml of {run.id} does not seal its journal"


def _hash(content):
    return sha256(content).hexdigest().encode()
