"""Holds the SQL of Queries and Tests against the views, and each gate against its Query. No pass does."""

from collections.abc import Iterator

from runner.history import confined, gates, portable, saved
from runner.history.columns import ORIGIN
from runner.history.confined import QueryFailed, Result
from runner.history.views import JOURNAL_VIEWS, views
from runner.spec import inputs
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds.policy import PlanGate, ScheduleGate
from runner.spec.nodes import Path
from runner.spec.problems import Problem, did_you_mean, quoted


def check(catalog: Catalog) -> None:
    asked = {
        name: (query.sql, dict.fromkeys(query.names) | inputs.completed(query.parameters, {}))
        for name, query in catalog.queries.items()
    }
    gated = {gate.query for purpose in gates.PURPOSES for gate in gates.declared(catalog, purpose)}
    gated |= {name for name, query in catalog.queries.items() if query.alert}
    # Any other may be meant for several repositories.
    shapes = confined.shapes(
        {name: asked[name] for name in asked if name not in gated}, portable.empty(views(), ORIGIN)
    )
    shapes |= confined.shapes({name: asked[name] for name in asked if name in gated}, portable.empty(views()))
    for name, shape in sorted(shapes.items()):
        ref, schema = Ref("Query", name), catalog.queries[name].parameters
        if isinstance(shape, QueryFailed):
            _refuse(catalog, ref, ("sql",), *_fault(shape))
        elif public := catalog.queries[name].public:
            for column in (each for each in public.columns if each not in shape.columns):
                advice = did_you_mean(column, shape.columns, f"It has {', '.join(shape.columns)}.")
                _refuse(catalog, ref, ("public", "columns"), f"it has no column {quoted(column)}", advice)
        if isinstance(shape, Result) and catalog.queries[name].alert:
            try:
                shape.holds()
            except QueryFailed as error:
                _refuse(catalog, ref, ("alert",), f"it cannot be an alert. {error.cause}", error.suggestion)
        for at, cause in inputs.sample_faults(schema) if schema else ():
            _refuse(catalog, ref, ("parameters", *at), cause, "Correct the value.")
    for name, policy in catalog.policies.items():
        for purpose, listed in policy.gates:
            for index, gate in enumerate(listed):
                for key, *fault in _faults(catalog, gate, shapes.get(gate.query)):
                    _refuse(catalog, Ref("Policy", name), ("gates", purpose, index, key), *fault)


def check_tests(catalog: Catalog) -> None:
    wanted = {
        (name, index): each
        for name, test in catalog.tests.items()
        for index, each in enumerate(test.expect.sql)
    }
    others = [each for each in views() if each not in JOURNAL_VIEWS]
    asked = {key: (each.query, {"run": ""}) for key, each in wanted.items()}
    for (name, index), shape in confined.shapes(asked, portable.empty(JOURNAL_VIEWS)).items():
        try:
            if isinstance(shape, QueryFailed):
                raise shape
            if wanted[name, index].rows is None:
                shape.holds()
        except QueryFailed as error:
            cause, advice = _fault(error)
            if absent := next((each.name for each in others if f"name {each.name} " in cause), None):
                cause, advice = f"a Test has no view {absent}", "It sees only the journal of its own run."
            _refuse(catalog, Ref("Test", name), ("expect", "sql", index), cause, advice)


def _fault(error: QueryFailed) -> tuple[str, str]:
    # The rest of DuckDB's message repeats the query.
    return " ".join(error.cause.partition("\nLINE ")[0].split()), error.suggestion or "Correct the SQL."


def _faults(
    catalog: Catalog, gate: PlanGate | ScheduleGate, shape: Result | QueryFailed | None
) -> Iterator[tuple[str, str, str]]:
    if not isinstance(shape, Result):
        return
    try:
        shape.holds()
    except QueryFailed as error:
        yield "query", f"{gate.query} cannot be a gate. {error.cause}", error.suggestion
    question = gates.question(catalog, gate, {})
    yield from (
        ("parameters", *each) for each in saved.faults(question.query, question.parameters, gates.FACTS)
    )


def _refuse(catalog: Catalog, ref: Ref, path: Path, cause: str, suggestion: str) -> None:
    document = catalog.documents[ref]
    catalog.refuse(ref, Problem(document.file, document.line_of("spec", *path), cause, suggestion))
