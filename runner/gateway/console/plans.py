"""The plan editor. It needs no script: to add or remove a subtask is to send the form and get it back."""

from runner.core.text import spelled_out
from runner.gateway.console.forms import Form
from runner.models.messages import Json
from runner.shapes.approvals import Approval

Row = dict[str, str]
TEXTS = ("id", "role", "goal", "doneWhen")
COLUMNS = (*TEXTS, "after")


def edited(form: Form, asked: Approval) -> list[Row]:
    if "planned" not in form.texts:
        return _proposed(asked)
    columns = zip(*(form.all(name) for name in COLUMNS), strict=False)
    rows = [dict(zip(COLUMNS, each, strict=True)) for each in columns]
    if form.get("edit") == "add":
        return [*rows, dict.fromkeys(COLUMNS, "")]
    for gone in [row for at, row in enumerate(rows) if form.get("edit") == f"remove-{at}"]:
        rows = [
            row | {"after": ", ".join(id for id in _ids(row) if id != gone["id"].strip())}
            for row in rows
            if row is not gone
        ]
    return rows


def changed(form: Form, asked: Approval) -> list[Json] | None:
    """None for the lead's own, so that such a vote adds up with those given elsewhere."""
    if (rows := edited(form, asked)) == _proposed(asked):
        return None
    texts = (each.get(name, "") for each in asked.subject["subtasks"] for name in TEXTS)
    untouched = {spelled_out(text): text for text in texts}
    return [
        {name: untouched.get(row[name], row[name].strip()) for name in TEXTS} | {"after": _ids(row)}
        for row in rows
    ]


def _proposed(asked: Approval) -> list[Row]:
    """Nothing in it is invisible."""
    return [
        {name: spelled_out(each.get(name, "")) for name in TEXTS}
        | {"after": ", ".join(each.get("after", ()))}
        for each in asked.subject["subtasks"]
    ]


def _ids(row: Row) -> list[str]:
    return [id.strip() for id in row["after"].split(",") if id.strip()]
