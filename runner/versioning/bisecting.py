"""Finding the commit that broke something."""

from dataclasses import replace

from runner.core.text import one_line
from runner.git import graph
from runner.spec.problems import did_you_mean
from runner.versioning import protocol, sequences, showing
from runner.versioning.bench import Bench, Json, Outcome
from runner.versioning.faults import Fault
from runner.versioning.judging import RECIPES
from runner.workspace.repo import Sequence


def start(bench: Bench, request: protocol.BisectStart) -> Outcome:
    good, bad = request.good, request.bad or bench.here.head
    sequence = sequences.begin(bench, "bisect", bad=bad, good=[good])
    bench.require_commits(good, bad)
    if good == bad or not graph.is_within(bench.objects, good, [bad]):
        raise Fault("unsuitable_commit", "`good` must be an ancestor of `bad`, which by default is the head.")
    details = {"good": showing.commit(bench, good), "bad": showing.commit(bench, bad)}
    return Outcome(f"Starts a bisection. {_advance(bench, sequence)}", details)


def mark(bench: Bench, request: protocol.BisectMark) -> Outcome:
    sequence, head = _testing(bench, request), bench.here.head
    match verdict := request.operation.removeprefix("bisect_"):
        case "good":
            sequence = replace(sequence, good=[*sequence.good, head])
        case "bad":
            sequence = replace(sequence, bad=head)
        case _:
            sequence = replace(sequence, skipped=[*sequence.skipped, head])
    summary = f"Marks the head as {verdict.replace('skip', 'untestable')}. {_advance(bench, sequence)}"
    return Outcome(summary, {"marked": showing.commit(bench, head) | {"verdict": verdict}})


def run(bench: Bench, request: protocol.BisectRun) -> Outcome:
    """Only what can be known before the recipe has run."""
    _testing(bench, request)
    steps = f"up to {request.max_steps} commits, for at most {request.timeout_seconds} s each"
    summary = f"Runs the recipe in the sandbox on {steps}, and marks each by its exit code."
    return Outcome(summary, {"command": script(bench, request.recipe)})


def script(bench: Bench, recipe: str) -> str:
    recipes = RECIPES | dict(bench.terms.recipes)
    if recipe not in recipes:
        advice = did_you_mean(recipe, recipes, f"Use one of: {', '.join(recipes)}.")
        raise Fault("unknown_recipe", f"There is no recipe {one_line(recipe)!r}. {advice}")
    return recipes[recipe]


def progress(bench: Bench, sequence: Sequence) -> Json:
    suspects, untested = _suspects(bench, sequence)
    if untested:
        ways = "Test the head, then: bisect_good, bisect_bad or bisect_skip. Or bisect_run, or bisect_reset."
        return {"suspects": len(suspects), "next": ways}
    found = [showing.commit(bench, each) for each in suspects[: protocol.MAX_COMMITS]]
    result = {"first_bad": found[0]} if len(found) == 1 else {"first_bad_is_one_of": found}
    return result | {"next": "bisect_reset, before you change any file."}


def _testing(bench: Bench, request: protocol.InSequence) -> Sequence:
    sequence = sequences.resume(bench, request)
    bench.require_clean()
    if bench.here.head not in _suspects(bench, sequence)[1]:
        raise Fault("nothing_to_do", "No commit is left to test. `status` has the result; then bisect_reset.")
    return sequence


def _advance(bench: Bench, sequence: Sequence) -> str:
    untested = _suspects(bench, sequence)[1]
    bench.update(sequence=sequence)
    if not untested:
        return "No commit is left to test."
    bench.check_out(untested[0])
    return "Checks out the next commit to test."


def _suspects(bench: Bench, sequence: Sequence) -> tuple[list[str], list[str]]:
    """All of them, and those that can still be tested."""
    assert sequence.bad
    suspects = graph.suspects(bench.objects, sequence.bad, sequence.good)
    judged = {sequence.bad, *sequence.skipped}
    return suspects, [each for each in suspects if each not in judged]
