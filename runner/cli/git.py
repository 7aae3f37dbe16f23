"""The `git` tool's operations, for a person."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, here, look
from runner.core.errors import RunnerError, UsageError

if TYPE_CHECKING:
    from runner.versioning.protocol import Request

commands = typer.Typer()
git = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    epilog="Every other operation goes through `run`, as in: runner git run --run RUN log",
)
commands.add_typer(git, name="git", help="Look at a run's git state and change it, as its agents can.")

OPERATIONS = """\b
Operations:
  status, log, diff, hunks, stash_list, stash_show, worktree_list
  hunk_stage, hunk_unstage, hunk_revert, commit
  stash_create, stash_apply, stash_pop, stash_drop
  rebase_start, rebase_continue, rebase_skip, rebase_abort
  cherry_pick_start, cherry_pick_continue, cherry_pick_skip, cherry_pick_abort
  bisect_start, bisect_good, bisect_bad, bisect_skip, bisect_run, bisect_reset
  worktree_create, worktree_lock, worktree_unlock, worktree_remove, worktree_prune
"""
ONLINE = "A preview or a change needs the run as it is now.", "Leave out --offline."
_DIGEST = re.compile("sha256:[0-9a-f]{64}")
_AWAITED = re.compile(r"sha256:\w*|[\w.-]+-action-\w+")

Run = Annotated[
    str, typer.Option("--run", metavar="RUN", help="A run's id, or the name of a spec for its latest run.")
]
Task = Annotated[
    str | None,
    typer.Option("--task", metavar="ID", help="Default: the only one at work, or what the run has merged."),
]
Worktree = Annotated[str | None, typer.Option(metavar="NAME", help="Default: the main one.")]
Words = Annotated[
    list[str],
    typer.Argument(
        metavar="REQUEST", help="OPERATION FIELD=VALUE..., one JSON object, or - to read that from stdin."
    ),
]


@git.command()
def status(
    name: Run, task: Task = None, worktree: Worktree = None, offline: Offline = False, as_json: AsJson = False
) -> None:
    """Show the head, the changes and the conflicts."""
    from runner.cli.git_fields import request_with

    with _typed(as_json):
        _look(name, request_with("status", worktree=worktree), task, offline, as_json)


@git.command()
def hunks(
    name: Run,
    paths: Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Default: all.")] = None,
    action: Annotated[
        Literal["stage", "unstage", "revert"], typer.Option(help="What their ids are for.")
    ] = "stage",
    context: Annotated[int, typer.Option(metavar="N", help="Fewer lines give smaller hunks.")] = 3,
    skip: Annotated[int, typer.Option(metavar="N", help="Leave out the first N.")] = 0,
    task: Task = None,
    worktree: Worktree = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """List the hunks, with their ids."""
    from runner.cli.git_fields import request_with

    with _typed(as_json):
        fields = {"action": action, "context": context, "skip": skip, "worktree": worktree}
        _look(name, request_with("hunks", paths=paths, **fields), task, offline, as_json)


@git.command(epilog=OPERATIONS)
def preview(
    name: Run, words: Words, task: Task = None, offline: Offline = False, as_json: AsJson = False
) -> None:
    """Show what an operation would do, and change nothing.

    Given the id of a request that waits for approval, or its digest, it shows that preview whole.
    """
    if not (len(words) == 1 and _AWAITED.fullmatch(words[0])):
        return run(name, words, task=task, offline=offline, as_json=as_json)
    if offline:
        raise UsageError(*ONLINE)
    from runner.api.versioning import operating

    with _typed(as_json), here() as site:
        return _show(operating.awaited(site, name, words[0]), as_json)


@git.command(epilog=OPERATIONS)
def run(
    name: Run,
    words: Words,
    confirm: Annotated[bool, typer.Option("--confirm", help="Without this, it is only previewed.")] = False,
    expect: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Only if it is still as that preview showed.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option("--key", metavar="KEY", help="The same key and request give the same receipt."),
    ] = None,
    task: Task = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """Carry out an operation, with --confirm.

    \b
    runner git run --run RUN log branch=main limit=5
    runner git run --run RUN hunk_stage hunks=ID,ID --confirm
    runner git run --run RUN commit message="Fix it" --confirm
    runner git run --run RUN rebase_continue resolutions=theirs:a.py --confirm
    """
    from runner.cli import progress
    from runner.cli.git_fields import request_of
    from runner.spec.kinds.git import LOOKS
    from runner.versioning.faults import Fault

    with _typed(as_json):
        if (request := request_of(words)).operation in LOOKS:
            return _look(name, request, task, offline, as_json)
        if offline:
            raise UsageError(*ONLINE)
        if key == "":
            raise Fault("invalid_request", "--key is empty. Give it a value, or leave it out.")
        if expect is not None and not _DIGEST.fullmatch(expect):
            raise Fault("invalid_request", "--expect takes a preview's whole digest, from `sha256:` on.")
        from runner.api.versioning import operating

        with here() as site:
            if confirm:
                order = operating.Order(request, site.checkout.user, task, expect, key)
                _show(operating.run(site, name, order, progress.Lines()), as_json)
                return output.note(f"\nDone. `runner show {name}` lists the receipt.")
            shown = operating.preview(site, name, request, task, expect)
    _show(shown if as_json else operating.bare(shown), as_json)
    return output.note(_way_on(shown))


def _way_on(shown: dict[str, Any]) -> str:
    if objection := shown.get("not_allowed"):
        return f"\nNothing was changed, and --confirm would be refused. {objection}"
    lines = [
        shown.get("warning"),
        shown.get("ended"),
        *(f"It would void the agent's request {id}." for id in shown.get("voids", ())),
        f"Nothing was changed. To do exactly this, use `run` with --confirm --expect {shown['digest']}",
    ]
    return "".join(f"\n{line}" for line in lines if line)


def _look(name: str, request: "Request", task: str | None, offline: bool, as_json: bool) -> None:
    from runner.api.versioning import reading
    from runner.run import preview_text

    with here() as site:
        result = reading.look(site, name, request, task, look(site, True) if offline else None)
    if as_json:
        return output.json(result)
    output.result(preview_text.found(request.operation, result))
    if result.get("hunks"):
        worktree = request.arguments.get("worktree")
        words = ["--run", name, *(["--task", task] if task else ()), result["for"], "hunks=ID,ID"]
        words += [f"worktree={worktree}"] if worktree else []
        output.note(f"\nTo go on: runner git run {shlex.join(words)}")
    return None


def _show(result: dict[str, Any], as_json: bool) -> None:
    from runner.run import preview_text

    if as_json:
        output.json(result)
    if code := result.get("error"):
        kind = RunnerError if code in ("git_failed", "interrupted") else UsageError
        raise kind(f"{code}: {result['message']}")
    if not as_json:
        output.result(preview_text.text(result))


@contextmanager
def _typed(as_json: bool) -> Iterator[None]:
    from runner.versioning.faults import Fault

    try:
        yield
    except Fault as fault:
        _show(fault.result, as_json)
