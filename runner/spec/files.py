"""Finds out what one file defines, also when it is broken."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from runner.spec.documents import API_VERSION, Document, Ref, envelope
from runner.spec.kinds import KINDS
from runner.spec.layout import MAX_FILE_BYTES
from runner.spec.nodes import Node, Tree, Unparsable, parse
from runner.spec.problems import Problem, did_you_mean, quoted
from runner.spec.reading import validate
from runner.spec.recognising import apparent_refs, intended_kind, is_ours, looks_ours
from runner.spec.syntax import rough_text

LastDefined = Callable[[str], Iterable[Ref]]


@dataclass
class Definition:
    """A document of ours. Its ref is a best guess, or None, where kind or name is mistyped."""

    ref: Ref | None
    root: Node
    document: Document | None
    problems: list[Problem]


@dataclass
class SpecFile:
    path: str
    definitions: list[Definition] = field(default_factory=list)
    skipped: str = ""
    """Why the file, or a part of it, was not taken for a spec."""
    damage: Problem | None = None
    """What is wrong with the file as a whole."""
    hidden: dict[Ref, Problem] = field(default_factory=dict)
    """What the file counts as defining, though it cannot be read there."""


def read_file(path: str, data: bytes, last_defined: LastDefined) -> SpecFile:
    try:
        trees = parse(path, data)
    except Unparsable as error:
        return _unparsable(path, rough_text(data[: 2 * MAX_FILE_BYTES]), error.problem, last_defined)

    file = SpecFile(path, skipped="" if trees else "it is empty")
    unlabelled_lines = [] if trees else [1]
    for tree in trees:
        if is_ours(tree.root):
            file.definitions.append(_define(path, tree))
        elif version := tree.root.text_at("apiVersion"):
            file.skipped = f"apiVersion {quoted(version)} belongs to another tool"
        else:
            file.skipped = "it has neither apiVersion nor kind"
            unlabelled_lines.append(tree.root.line)

    unidentified = [each for each in file.definitions if not _is_identified(each)]
    if unidentified or unlabelled_lines:
        present = {definition.ref for definition in file.definitions}
        lost = [ref for ref in last_defined(path) if ref not in present]
        if lost:
            file.damage = (
                unidentified[0].problems[0] if unidentified else _gone(path, unlabelled_lines[0], lost)
            )
            file.hidden = dict.fromkeys(lost, file.damage)
    return file


def _unparsable(path: str, text: str, problem: Problem, last_defined: LastDefined) -> SpecFile:
    before = list(last_defined(path))
    if before or looks_ours(path, text):
        return SpecFile(path, damage=problem, hidden=dict.fromkeys(before + apparent_refs(text), problem))
    return SpecFile(path, skipped="it does not parse, and nothing in it looks like a spec")


def _gone(path: str, line: int, lost: list[Ref]) -> Problem:
    cause = f"the file defined {lost[0]}, and now has no spec in its place"
    return Problem(path, line, cause, "Restore it or, to delete it, remove the whole document or file.")


def _is_identified(definition: Definition) -> bool:
    ref = definition.ref
    return ref is not None and ref.is_well_formed and ref.kind == definition.root.text_at("kind")


def _define(path: str, tree: Tree) -> Definition:
    typed_kind = tree.root.text_at("kind")
    kind = intended_kind(typed_kind)
    ref = Ref(kind, tree.root.text_at("metadata", "name")) if kind else None
    if ref is None or typed_kind not in KINDS:
        return Definition(ref, tree.root, None, [_kind_problem(path, tree.root), *tree.problems])
    whole, problems = validate(envelope(ref.kind), path, tree)
    document = whole and Document(ref, whole.metadata.labels, whole.spec, path, tree.root)
    return Definition(ref, tree.root, document, problems)


def _kind_problem(path: str, root: Node) -> Problem:
    kinds = ", ".join(KINDS)
    if not isinstance(root.value, dict):
        advice = f"Start each spec with `apiVersion: {API_VERSION}`, and put --- between two of them."
        return Problem(path, root.line, "a spec must be a mapping", advice)
    if typed := root.text_at("kind"):
        advice = did_you_mean(typed, KINDS, f"This version of runner knows {kinds}.")
        return Problem(path, root.line_of("kind"), f"unknown kind {quoted(typed)}", advice)
    return Problem(path, root.line_of("kind"), "kind is missing", f"Add `kind:` with one of {kinds}.")
