"""Finds what a Policy says of the `git` tool that no call could ever match."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from runner.run.matching import allows, allows_value
from runner.spec.kinds.git import GIT
from runner.spec.kinds.policy import CallMatch, Rule
from runner.spec.problems import did_you_mean, quoted
from runner.versioning.protocol import REQUESTS, usage

Slip = tuple[tuple[str, ...], str, str]  # where in the match, the cause, and what to do

ARGUMENTS = list(dict.fromkeys(field for kind in REQUESTS.values() for field in kind.model_fields))
_PATHLESS = ["status", "stash_list", "bisect_run", "worktree_*"]


def slips(match: CallMatch, rules: Sequence[Rule]) -> Iterator[Slip]:
    """Each operation that it names must be able to match. If it is a rule's, `rules` end with that one."""
    fields = [field for field in match.arguments if field != "operation" and field in ARGUMENTS]
    for pattern in match.arguments.get("operation", ["*"]):
        named = [name for name in REQUESTS if allows([pattern], name)]
        fitting = [name for name in named if REQUESTS[name].model_fields.keys() >= {*fields}]
        if not named:
            advice = did_you_mean(pattern, REQUESTS, f"Use one of: {', '.join(REQUESTS)}.")
            yield ("arguments", "operation"), f"git has no operation {quoted(pattern)}", advice
        elif not fitting:
            yield _lacking(named, fields)
        elif match.path and all(allows(_PATHLESS, name) for name in fitting):
            yield ("path",), f"{fitting[0]} names and changes no file", "Give it a rule without `path`."
        elif rules and all(_first_decision(rules, match, name) != rules[-1].decision for name in fitting):
            cause = f"an earlier rule decides every such {fitting[0]}, so this one is never reached"
            yield (), cause, "The first rule that matches decides. Move this one up."
    for field in fields:
        # A field has the same values in every operation that takes it.
        info = next(kind.model_fields[field] for kind in REQUESTS.values() if field in kind.model_fields)
        for pattern in match.arguments[field]:
            if remedy := _misfit(info, pattern):
                yield ("arguments", field), f"`{field}` is never {quoted(pattern)}", remedy


def _lacking(named: list[str], fields: list[str]) -> Slip:
    for field in fields:
        if not any(field in REQUESTS[name].model_fields for name in named):
            cause = f"{named[0]} has no argument {quoted(field)}"
            return ("arguments", field), cause, f"It takes: {usage(named[0])}"
    cause = f"no operation has all of {', '.join(fields)}"
    return ("arguments",), cause, "All that a match gives must hold. Write a rule for each."


def _misfit(field: FieldInfo, pattern: str) -> str | None:
    """What to write instead, unless the pattern fits some value."""
    kind = field.annotation
    if get_origin(kind) is list:
        advice = "A list is matched as its JSON, so put `*` around an item. For files, use `path`."
        return None if pattern[0] in "[*" and pattern[-1] in "]*" else advice
    if kind is bool or get_origin(kind) is Literal:
        choices = get_args(kind) or (True, False)
        advice = f"Use one of: {', '.join(map(str, choices)).lower()}."
        return None if any(allows_value([pattern], each) for each in choices) else advice
    if "*" in pattern:
        return None
    try:
        value = TypeAdapter(field.rebuild_annotation()).validate_strings(pattern)
    except ValidationError as error:
        return f"No call with that is accepted: {error.errors()[0]['msg'].removeprefix('Value error, ')}."
    return None if str(value) == pattern else f"Write {value}."


def _first_decision(rules: Sequence[Rule], match: CallMatch, operation: str) -> str:
    """Unlike a Policy's own check of its rules' order, this knows which operations a pattern stands for."""

    def covers(other: CallMatch) -> bool:
        rest = {name: each for name, each in other.arguments.items() if name != "operation"}
        conditions = other.model_dump(exclude={"tool", "arguments"}, exclude_defaults=True)
        return (
            allows(other.tool, GIT)
            and allows(other.arguments.get("operation"), operation)
            and rest.items() <= match.arguments.items()
            and conditions.items() <= match.model_dump().items()
        )

    return next(rule.decision for rule in rules if covers(rule.match))
