"""A request in words, as a terminal or a message shows it."""

import orjson

from runner.core.text import indented, spelled_out
from runner.models.messages import Json
from runner.run import amounts


def in_words(type: str, subject: Json) -> str:
    """The whole subject, since a decision covers exactly what was shown."""
    match type:
        case "question":
            schema = f"\nThe answer must fit: {_json(subject['schema'])}" if "schema" in subject else ""
            return f"{subject['question']}{schema}"
        case "file":
            return f"Supply {subject['path']}?\n{subject['description']}"
        case "effect":
            return exactly(
                "Did `{tool}` take effect at {calledAt}? Its key was {key}.".format_map(subject),
                subject["arguments"],
            )
        case "budget":
            keys = ("spent", "needed", "ceiling", "newCeiling")
            spent, needed, old, new = (amounts.spelled(subject, key) for key in keys)
            whose = f" by all runs under {_json(subject['budget'])}" if "shared" in subject else ""
            facts = f"Spent{whose}: {spent}\nWith the next step, at most: {needed}"
            return f"{facts}\nRaise the ceiling of {old} to {new}?"
        case "plan":
            return "\n".join([f"The plan for round {subject['round']}:", *map(_subtask, subject["subtasks"])])
        case "action" if "preview" in subject:
            from runner.run import preview_text

            return preview_text.question(subject)
        case "action":
            return exactly(f"Allow `{subject['tool']}`?", subject["arguments"])
    return orjson.dumps(subject, option=orjson.OPT_INDENT_2).decode()


def exactly(heading: str, value: Json) -> str:
    from runner.spec.writing import dump

    return f"{heading}\n{indented(spelled_out(dump(value).decode()))}"


def _subtask(subtask: Json) -> str:
    after = f", after {', '.join(subtask['after'])}" if subtask.get("after") else ""
    done_when = f"\nDone when: {subtask['doneWhen']}" if subtask.get("doneWhen") else ""
    return f"- {subtask['id']} ({subtask['role']}{after})\n{indented(subtask['goal'] + done_when)}"


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
