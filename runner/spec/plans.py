"""What makes a plan one that a team can carry out, whoever wrote it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from runner.spec.kinds import Subtask

MAX_SUBTASKS = 500


def plan_faults(subtasks: list[Subtask], roles: Collection[str]) -> Iterator[str]:
    ids = Counter(subtask.id for subtask in subtasks)
    yield from (f"The id {id!r} is used {count} times." for id, count in ids.items() if count > 1)
    for subtask in subtasks:
        if not re.fullmatch(r"[\w .-]{1,80}", subtask.id):
            yield f"{subtask.id[:80]!r} is no id. Use a few letters, digits and dashes."
        if subtask.role not in roles:
            yield f"{subtask.id}: nobody has the role {subtask.role!r}. The roles are: {', '.join(roles)}."
        yield from (
            f"{subtask.id}: `after` names {id!r}, which is not in this plan."
            for id in subtask.after
            if id not in ids
        )
    try:
        TopologicalSorter({subtask.id: subtask.after for subtask in subtasks}).prepare()
    except CycleError as cycle:
        yield f"These subtasks wait for each other: {' -> '.join(cycle.args[1])}."
