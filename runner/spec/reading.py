"""Reads YAML into a type that pydantic can validate."""

from functools import cache
from typing import Any, TypeVar, overload

from pydantic import TypeAdapter, ValidationError

from runner.spec.explaining import MAX_PER_DOCUMENT, explain
from runner.spec.nodes import Tree, Unparsable, parse
from runner.spec.problems import Problem
from runner.spec.shapes import shape_of
from runner.spec.values import value_of

T = TypeVar("T")


@overload
def read_as(type_: type[T], file: str, data: bytes) -> tuple[T | None, list[Problem]]: ...
@overload
def read_as(type_: object, file: str, data: bytes) -> tuple[Any, list[Problem]]: ...
def read_as(type_: object, file: str, data: bytes) -> tuple[Any, list[Problem]]:
    """The value of a file that holds one document, or None and everything that is wrong with it."""
    try:
        trees = parse(file, data)
    except Unparsable as error:
        return None, [error.problem]
    if not trees:
        return None, [Problem(file, 1, "the file is empty", "Write one YAML document in it.")]
    if len(trees) > 1:
        cause = "the file holds more than one document"
        return None, [Problem(file, trees[1].root.line, cause, "Remove the --- above this line.")]
    return validate(type_, file, trees[0])


def validate(type_: Any, file: str, tree: Tree) -> tuple[Any, list[Problem]]:
    shape = shape_of(type_)
    problems = tree.problems[:MAX_PER_DOCUMENT]
    try:
        value = _adapter(type_).validate_python(value_of(tree.root, shape))
    except ValidationError as failure:
        return None, sorted(problems + explain(file, tree.root, shape, failure))
    return None if problems else value, problems


@cache
def _adapter(type_: Any) -> TypeAdapter[Any]:
    return TypeAdapter(type_)
