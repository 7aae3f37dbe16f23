"""The command line: a thin front over the api. Commands import what they need when they run."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from runner.cli import output
from runner.core.errors import RunnerError

app = typer.Typer(
    name="runner",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# In the order of the help.
GROUPS = (
    *("starting", "specs", "running", "chatting", "submitting", "looking", "deciding", "controlling"),
    *("workspaces", "git", "timeline", "costs", "querying", "reporting", "replaying", "testing", "quality"),
    *("worker", "serve", "relay", "token", "knowledge", "mcp", "secrets", "sharing", "archiving"),
    *("channels", "sandboxes", "deploy", "upkeep"),
)


def load(wanted: str = "") -> typer.Typer:
    """Typer takes long to build all commands, so it gets only the group with this one, if there is one."""
    groups = []
    for name in sorted(GROUPS, key=lambda name: name != wanted):
        groups.append(group := import_module(f"runner.cli.{name}").commands)
        names = [each.name or each.callback.__name__ for each in group.registered_commands]
        if wanted in (*names, *(each.name for each in group.registered_groups)):
            groups = [group]
            break
    app.registered_groups = []
    for group in groups:
        app.add_typer(group)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.result(f"runner {version('gitops-runner')}")
        raise typer.Exit


@app.callback()
def _options(
    folder: Annotated[
        Path | None, typer.Option("-C", exists=True, file_okay=False, help="Run as if started there.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Runs teams of LLM agents from a git repository.

    Commit YAML specs; `runner reconcile` does the missing work and commits what happened.
    """
    if folder:
        os.chdir(folder)


def main() -> None:
    # Imports and journals make many objects that stay, which the collector would scan again and again.
    gc.set_threshold(100_000, 10, 10)
    # A thread that drives git needs the interpreter often but briefly, and would wait 5 ms each time.
    sys.setswitchinterval(0.0005)
    try:
        load("".join(sys.argv[1:2]))()
    except RunnerError as error:
        from runner.core import readiness

        readiness.complain(error.cause)
        output.error(error)
        sys.exit(error.exit_code)
    except OSError as error:
        output.error(RunnerError(str(error), "Check that path; RUNNER_CACHE moves the runner's own files."))
        sys.exit(RunnerError.exit_code)
    finally:
        gc.freeze()  # spares the interpreter a last scan of everything
