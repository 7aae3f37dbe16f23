"""The Query specs of the work tree, which can so be tried before they are merged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.core.errors import InvalidSpecs, UsageError
from runner.git.checkout import Checkout
from runner.history import saved
from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import WorkTree
from runner.spec import inputs
from runner.spec.catalog import Ref
from runner.spec.kinds import Query
from runner.spec.problems import Problem, did_you_mean


@dataclass(frozen=True)
class Listed:
    name: str
    description: str | None
    parameters: dict[str, Any]  # the schema of each


def listed(checkout: Checkout) -> tuple[list[Listed], list[Problem]]:
    """Also what is wrong with those that are left out."""
    catalog = read_blueprint(WorkTree(checkout)).catalog
    found = [described(name, query) for name, query in sorted(catalog.queries.items())]
    return found, [problem for ref, problem in catalog.stalled.items() if ref.kind == "Query"]


def described(name: str, query: Query) -> Listed:
    schemas = {each: inputs.schema_of(query.parameters or {}, each) for each in query.names}
    return Listed(name, query.description, schemas)


def prepared(checkout: Checkout, name: str, texts: Mapping[str, str]) -> tuple[Query, dict[str, Any]]:
    """The Query, and its parameters with their types and defaults."""
    catalog = read_blueprint(WorkTree(checkout)).catalog
    if problem := catalog.stalled.get(Ref("Query", name)):
        raise InvalidSpecs(str(problem))
    if not (query := catalog.queries.get(name)):
        advice = "`runner sql --list` has those that exist, and `runner validate` those that cannot be read."
        raise UsageError(f"There is no Query {name!r}.", did_you_mean(name, catalog.queries, advice))
    schema = query.parameters or {}
    given = {each: inputs.typed(text, inputs.schema_of(schema, each)) for each, text in texts.items()}
    parameters = inputs.completed(schema, given)
    for cause, suggestion in saved.faults(query, parameters):
        raise UsageError(f"{name}: {cause}.", f"{suggestion} Values are given as --param NAME=VALUE.")
    return query, parameters
