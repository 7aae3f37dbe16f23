"""Runs a Query spec, with parameters that fit it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import duckdb
import orjson

from runner.core.errors import RunnerError
from runner.history import confined
from runner.history.answer import Answer
from runner.history.cache import History
from runner.history.confined import Limits, QueryFailed, Result
from runner.history.gates import Question
from runner.spec import inputs
from runner.spec.kinds import Query
from runner.spec.problems import did_you_mean, quoted

_GATE_CHARACTERS = 10_000  # its row goes into a journal


def answer(history: History, query: Query, parameters: Mapping[str, Any]) -> Answer:
    """Its values come back as text, from which DuckDB makes them again."""
    result = confined.run(history, query.sql, parameters, Limits(seconds=query.timeout))
    cells = (
        duckdb.SQLExpression(f"row[{number}]").cast(duckdb.sqltype(type)).alias(name)
        for number, (name, type) in enumerate(zip(result.columns, result.types, strict=True), 1)
    )
    rows = history.database.sql(
        """SELECT unnest(from_json($rows, '[["VARCHAR"]]')) AS row""",
        params={"rows": orjson.dumps(result.texts).decode()},
    )
    return Answer(rows.select(*cells), history.scratch)


def as_gate(history: History, question: Question) -> Result:
    """It fails unless the result is a plain yes or no about the whole history."""
    query = question.query
    if history.problems:
        raise RunnerError(
            history.problems[0], "A gate or an alert needs the whole history: see `runner verify`."
        )
    for cause, suggestion in faults(query, question.parameters):
        raise QueryFailed(f"{cause}.", suggestion)
    result = confined.run(
        history, query.sql, question.parameters, Limits(query.timeout, size=_GATE_CHARACTERS)
    )
    result.holds()
    # What is nested is kept as text, since JSON that is deep enough could not be journalled.
    flat = [
        [text if isinstance(value, list | dict) else value for value, text in zip(row, texts, strict=True)]
        for row, texts in zip(result.rows, result.texts, strict=True)
    ]
    return replace(result, rows=flat)


def faults(
    query: Query, parameters: Mapping[str, Any], later: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    """Causes and suggestions. The parameters have their defaults already; those in `later` may be missing."""
    known = f"It has {', '.join(query.names) or 'none'}."
    for name in (name for name in parameters if name not in query.names):
        yield f"the Query has no parameter {quoted(name)}", did_you_mean(name, query.names, known)
    declared = {name: value for name, value in parameters.items() if name in query.names}
    for _, cause, advice in (
        inputs.faults(query.parameters, declared, "a parameter", "the Query") if query.parameters else ()
    ):
        yield cause, advice
    for name in (name for name in query.names if name not in (*parameters, *later)):
        yield f"the parameter {name} has no value", "Give it one, or a `default` in the Query."
