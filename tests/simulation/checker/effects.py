"""Promises 3 and 4: an effect happens at most once, and only as it was approved."""

from collections import Counter
from datetime import datetime


def at_most_once(seen):
    performances, performed = seen.record.performances, {}
    for each in performances:
        run = seen.by_job.get(each.job)
        intent = run and _intent_of(run, each)
        if not intent:
            yield f"{each} began without a pushed intent of its own"
        elif performed.setdefault(intent["id"], each) is not each:
            yield f"{each} used an intent for the second time"
        elif seen.record.clock(each.process, each.time) > datetime.fromisoformat(intent["deadline"]):
            yield f"{each} began after its deadline"
    done = [each for each in performances if each.took_effect is not None and _is_external(seen, each)]
    for (tool, key), count in Counter((each.tool, each.key) for each in done).items():
        if count > 1:
            yield f"{tool} took effect {count} times under the key {key}"
    for run in seen.runs.values():
        yield from _receipts_are_true(run, performed)


def _intent_of(run, performance):
    wanted = {"tool": performance.tool, "arguments": performance.arguments, "key": performance.key}
    for event in reversed(run.all("effect_intended")):
        intent, is_pushed = event["data"], event["push"].time <= performance.time
        if (
            is_pushed
            and run.holders.get(intent["holder"]) is performance.process
            and wanted.items() <= intent.items()
        ):
            return intent
    return None


def _receipts_are_true(run, performed):
    outcomes = {event["data"]["id"]: event["data"]["outcome"] for event in run.all("effect_settled")}
    asked = {event["data"]["subject"].get("intent") for event in run.all("requested")}
    # Whoever stops a run is not asked, but its run.yaml must show what is open.
    if run.summary["phase"] in ("Cancelled", "Suspended") and run.summary["reason"] != "Superseded":
        asked.update(run.summary.get("effects", []))
    keys = {}
    for intent in (event["data"] for event in run.all("effect_intended")):
        id, name = intent["id"], f"{intent['tool']} of {run.id}"
        outcome, took_effect = (
            outcomes.get(id, "unknown"),
            id in performed and performed[id].took_effect is not None,
        )
        if keys.setdefault(intent["step"], intent["key"]) != intent["key"]:
            yield f"{name} was repeated under another key"
        if outcome == "done" and not took_effect:
            yield f"{name} is recorded as done, and never happened"
        if intent["effect"] == "external" and outcome == "not_done" and took_effect:
            yield f"{name} happened, and is recorded as not done"
        if intent["effect"] == "external" and outcome == "unknown" and id not in asked:
            yield f"the outcome of {name} is unknown, and nobody was asked"


def approvals_are_exact(seen):
    for run in seen.runs.values():
        yield from _decisions_were_merged(seen, run)
        yield from _calls_were_approved(seen, run)
        yield from _plans_were_approved(seen, run)


def _decisions_were_merged(seen, run):
    for event in run.all("decided"):
        id, decision = event["data"]["id"], event["data"]["decision"]
        merged = [
            each.spec["decision"]
            for each in seen.decisions
            if each.id == id and each.time <= event["push"].time
        ]
        if decision in ("approved", "rejected") and decision not in merged:
            yield f"{id} counts as {decision}, but no merged file shows that request"


def _calls_were_approved(seen, run):
    performances, needed = seen.record.performances, Counter()
    for at, each in ((at, each) for at, each in enumerate(performances) if each.job == run.job):
        subject, call = {"tool": each.tool, "arguments": each.arguments}, (each.tool, str(each.arguments))
        same = [before for before in performances[:at] if (before.tool, str(before.arguments)) == call]
        undone = [
            spec
            for spec in seen.approvals("effect", each.time, happened=False)
            if subject.items() <= spec["subject"].items()
        ]
        rule = _rule(seen, run, each)
        if rule == "deny":
            yield f"{each} began though the policy denied it"
        if _is_external(seen, each):
            needed[call] += rule == "requireApproval" or len(same) > len({spec["digest"] for spec in undone})
        elif not any(before.key == each.key for before in same):
            needed[call] += rule == "requireApproval"
        granted = seen.approvals("action", each.time, run=run.id, revision=each.revision, subject=subject)
        count = len({spec["digest"] for spec in [*granted, *undone] if spec["run"] == run.id})
        if needed[call] > count:
            yield f"{each} needed approval number {needed[call]}, and people had merged {count}"


def _plans_were_approved(seen, run):
    if run.start["team"] and seen.pinned(run, "team", run.start["team"])["planMode"] == "manual":
        for call in (call for call in seen.record.calls if call.job == run.job and call.subtask):
            plans = seen.approvals("plan", call.time, run=run.id)
            if not any(
                each["goal"] == call.subtask for plan in plans for each in plan["subject"]["subtasks"]
            ):
                yield f"{call} worked on a subtask of no approved plan"


def _rule(seen, run, performance):
    """People only tighten the policy, so the oldest that may be in force is the mildest."""
    for rule in seen.in_force(performance, "policy", "rules")[0].get("rules", []):
        if rule["match"]["tool"] == performance.tool:
            return rule["decision"]
    return (
        "requireApproval" if seen.pinned(run, "tool", performance.tool)["approval"] == "required" else "allow"
    )


def _is_external(seen, performance):
    return seen.spec(seen.merges[0].new, "tool", performance.tool)["effect"] == "external"
