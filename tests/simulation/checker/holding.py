"""A run has one holder, and its model calls are made once."""

from datetime import datetime


def one_holder(seen):
    record = seen.record
    for run in seen.runs.values():
        for lease, owner, push in run.takeovers:
            is_dead_here = (
                owner.cache is push.process.cache and owner.ended is not None and owner.ended <= push.sent
            )
            if not (is_dead_here or _has_ended(record, lease, push.process, push.sent)):
                yield f"{push.process.name} wrote to {run.id} while {owner.name} held it"
    for call in record.calls:
        run = seen.by_job.get(call.job)
        own = (
            [
                each
                for each in run.versions
                if each.push.process is call.process and each.push.time <= call.time
            ]
            if run
            else []
        )
        if not (own and own[-1].lease) or _has_ended(
            record, own[-1].lease, call.process, seen.resolved_at(call)
        ):
            yield f"{call} was made without a lease"


def _has_ended(record, lease, process, time):
    """By that process's own clock."""
    return record.clock(process, time) >= datetime.fromisoformat(lease["until"])


def calls_are_made_once(seen):
    answered = {}
    for call in seen.record.calls:
        earlier, run = answered.get(call.text), seen.by_job.get(call.job)
        if earlier and run and not (_was_lost(seen.record, run, earlier) or _is_ousted(run, call)):
            yield f"{call} repeats call #{earlier.serial}, whose answer was not lost"
        if call.answered is not None:
            answered[call.text] = call


def _is_ousted(run, call):
    """Its holder had lost the run already. Whether it could have known is for `one_holder` to judge."""
    pushers = [version.push.process for version in run.versions if version.push.time <= call.time]
    return pushers[-1:] != [call.process]


def _was_lost(record, run, call):
    """Its holder lost the run before it pushed the answer, to a process that could not read its journal."""
    mark = b"Reply #%d." % call.serial
    takers = [push.process for _, owner, push in run.takeovers if owner is call.process]
    on_disk = call.serial in record.journalled and not call.process.cache.restarts

    def could_read(taker):
        return on_disk and taker.cache is call.process.cache and call.process.ended <= taker.started

    return mark not in run.versions[-1].journal and not all(map(could_read, takers))
