"""What it takes, in files, to write or remove a spec."""

from runner.api.service.proposing import Files
from runner.api.service.refusals import Refusal
from runner.api.service.snapshot import Snapshot
from runner.api.sharing.package import File
from runner.api.testing.vetting import with_tests
from runner.spec import layout, splicing
from runner.spec.catalog import Catalog, Ref
from runner.spec.files import read_file
from runner.spec.problems import Problem
from runner.spec.splicing import Piece

MAX_DOCUMENTS = 100
_HOMES = {"Team": "teams", "TeamTemplate": "templates", "Policy": "specs/policies", "Query": "specs/queries"}


class Unreadable(Refusal):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("invalid_request", "\n".join(map(str, problems[:10])), "Nothing was written.")
        self.problems = problems


def documents(text: bytes) -> dict[Ref, Piece]:
    """Each as it is typed. Their faults have the lines of this text."""
    file = read_file("yaml", text, lambda file: ())
    if any(each.ref and each.ref.kind == "Approval" for each in file.definitions):
        raise Refusal("forbidden", "An Approval is no spec to write.", "Decide under /v1/approvals.")
    problems = [file.syntax_problem, *(problem for each in file.definitions for problem in each.problems)]
    if any(problems):
        raise Unreadable([each for each in problems if each])
    refs = [each.ref for each in file.definitions if each.ref]
    pieces = [each for each in splicing.pieces(text) if each.body]
    if file.skipped or not len(set(refs)) == len(refs) == len(pieces) <= MAX_DOCUMENTS:
        cause = file.skipped or f"it is not up to {MAX_DOCUMENTS} specs of different names"
        raise Unreadable([Problem("yaml", 1, cause, "Give whole specs, with a line of --- between two.")])
    return dict(zip(refs, pieces, strict=True))


def written(snapshot: Snapshot, new: dict[Ref, Piece]) -> Files:
    """Each in the place of its namesake, or else in a file named after it."""
    specs, files = snapshot.world.specs, dict[str, bytes]()
    for ref, piece in new.items():
        path, old = source_of(snapshot, ref) or (home_of(snapshot, ref), None)
        content = files.get(path) or specs.read([path]).get(path, b"")
        files[path] = (old and splicing.replaced(content, ref, piece)) or splicing.appended(content, piece)
    return {path: File(content) for path, content in files.items()}


def removed(snapshot: Snapshot, ref: Ref) -> Files:
    if not (found := source_of(snapshot, ref)):
        raise Refusal("not_found", f"No document defines {ref}.", "If another spec makes it, change that.")
    path, _ = found
    rest = splicing.replaced(snapshot.world.specs.read([path])[path], ref, splicing.NOTHING)
    return {path: File(rest) if rest else None}


def source_of(snapshot: Snapshot, ref: Ref) -> tuple[str, bytes] | None:
    """Its file and its text. None for what another spec makes."""
    path = catalog_of(snapshot).file_of(ref)
    text = path and splicing.text_of(snapshot.world.specs.read([path]).get(path, b""), ref)
    return (path, text) if path and text else None


def home_of(snapshot: Snapshot, ref: Ref) -> str:
    folder = _HOMES.get(ref.kind, f"specs/{ref.kind.lower().removesuffix('s')}s")
    return f"{snapshot.world.blueprint.root}{folder}/{ref.name}.yaml"


def catalog_of(snapshot: Snapshot) -> Catalog:
    """With the Tests, which no pass reads. It may block."""
    world = snapshot.world
    if not world.specs.entry(layout.tests_folder(world.blueprint.root).rstrip("/")):
        return world.catalog
    return snapshot.keep("with tests", lambda: with_tests(world.blueprint.files).catalog)
