"""Finds out what one file defines, also when it is broken."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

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
    is_made: bool = False
    """By a template."""


@dataclass
class SpecFile:
    path: str
    definitions: list[Definition] = field(default_factory=list)
    skipped: str = ""
    """Why the file, or a part of it, was not taken for a spec."""
    syntax_problem: Problem | None = None
    presumed: list[Ref] = field(default_factory=list)
    """What the file counts as defining while it does not parse."""
    lost: dict[Ref, Problem] = field(default_factory=dict)
    """What it last defined, where something unrecognisable now stands."""
    trees: list[Tree] = field(default_factory=list)


class _Parsed(list[Tree]):
    """A plain list cannot be held weakly."""


# Revisions, drafts and the work tree differ in few files, so a catalog that is in use lends its parse.
# Never its specs: each Secret in them is bound to the encrypted files of one revision.
_in_use: WeakValueDictionary[tuple[str, bytes], _Parsed] = WeakValueDictionary()


def read_file(path: str, data: bytes, last_defined: LastDefined) -> SpecFile:
    try:
        trees = _in_use[path, data] = _in_use.get((path, data)) or _Parsed(parse(path, data))
        _require_one_identity_each(trees)
    except Unparsable as error:
        return _unparsable(path, rough_text(data[: 2 * MAX_FILE_BYTES]), error.problem, last_defined)

    file = SpecFile(path, skipped="" if trees else "it is empty", trees=trees)
    unlabelled_lines = [] if trees else [1]
    for tree in trees:
        if is_ours(tree.root):
            file.definitions.append(_define(path, tree))
        else:
            file.skipped = _why_foreign(tree.root)
            if not tree.root.text_at("kind"):
                unlabelled_lines.append(tree.root.line)

    unidentified = [each.problems[0] for each in file.definitions if not _is_identified(each)]
    if unidentified:
        file.lost = dict.fromkeys(last_defined(path), unidentified[0])
    elif unlabelled_lines:
        file.lost = {ref: _gone(path, unlabelled_lines[0], ref) for ref in last_defined(path)}
    return file


def _require_one_identity_each(trees: list[Tree]) -> None:
    """Without the --- between them, one document swallows the next, which would then look deleted."""
    for tree in trees:
        for key, problem in tree.repeats.items():
            if key in ("apiVersion", "kind", "metadata", "name"):
                raise Unparsable(problem)


def _unparsable(path: str, text: str, problem: Problem, last_defined: LastDefined) -> SpecFile:
    before = list(last_defined(path))
    if before or looks_ours(path, text):
        return SpecFile(path, syntax_problem=problem, presumed=before + apparent_refs(text))
    return SpecFile(path, skipped="it does not parse, and nothing in it looks like a spec")


def _why_foreign(root: Node) -> str:
    if version := root.text_at("apiVersion"):
        return f"apiVersion {quoted(version)} belongs to another tool"
    return "it has neither apiVersion nor kind"


def _gone(path: str, line: int, ref: Ref) -> Problem:
    cause = f"the file defined {ref}, and now has no spec in its place"
    return Problem(path, line, cause, "Restore it or, to delete it, remove the whole document or file.")


def _is_identified(definition: Definition) -> bool:
    typed = Ref(definition.root.text_at("kind"), definition.root.text_at("metadata", "name"))
    return typed == definition.ref and typed.is_well_formed


def _define(path: str, tree: Tree) -> Definition:
    typed_kind = tree.root.text_at("kind")
    kind = intended_kind(typed_kind)
    name = tree.root.text_at("metadata", "name")
    ref = Ref(kind, name if kind == "Approval" else name.lower()) if kind else None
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
