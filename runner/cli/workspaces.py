"""Commands about a run's files."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, Offline, RunName, here, look
from runner.core.errors import UsageError
from runner.core.text import one_line

commands = typer.Typer()
workspace = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(workspace, name="workspace", help="Look at a run's files, and go back to earlier ones.")

At = Annotated[
    str | None,
    typer.Option(
        metavar="POINT", help="A checkpoint or a snapshot, as `log` lists them. Default: the newest."
    ),
]


@workspace.command()
def tree(
    name: RunName,
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="Default: all files.")] = ".",
    at: At = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """List the files."""
    from runner.api import browsing

    with here() as site:
        paths = browsing.view(site, name, at, offline=offline).tree(folder)
    if as_json:
        return output.json([path.encode(errors="replace").decode() for path in paths])
    # Quoted, a name with a line break cannot pass for two.
    return output.result("\n".join(path if path.isprintable() else ascii(path) for path in paths))


@workspace.command()
def cat(
    name: RunName,
    path: Annotated[str, typer.Argument(metavar="PATH")],
    at: At = None,
    offline: Offline = False,
) -> None:
    """Print one file."""
    from runner.api import browsing

    with here() as site:
        output.content(browsing.view(site, name, at, offline=offline).read(path))


@workspace.command()
def put(name: RunName, path: Annotated[str, typer.Argument(metavar="PATH")]) -> None:
    """Write stdin to a file of a suspended run. The agents are told."""
    from runner.api import editing
    from runner.workspace.changes import MAX_FILE_BYTES

    content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    with here() as site:
        output.result(f"{editing.edit(site, name, path, content).run} has the new {path}.")


@workspace.command()
def rm(name: RunName, path: Annotated[str, typer.Argument(metavar="PATH")]) -> None:
    """Delete a file of a suspended run. The agents are told."""
    from runner.api import editing

    with here() as site:
        output.result(f"{editing.edit(site, name, path, None).run} no longer has {path}.")


@workspace.command()
def diff(name: RunName, at: At = None, offline: Offline = False) -> None:
    """Print what the run changed, as a patch for `git apply`."""
    from runner.api import browsing

    with here() as site:
        output.content(browsing.view(site, name, at, offline=offline).diff())


@workspace.command()
def log(name: RunName, offline: Offline = False, as_json: AsJson = False) -> None:
    """List the checkpoints, one for each step that changed a file, and the snapshots."""
    from runner.api import browsing

    with here() as site:
        rows = browsing.log(site, look(site, offline), name)
    if as_json:
        return output.json(rows)
    cells = ((row.at, row.time, row.agent or "", row.what, one_line(", ".join(row.files))) for row in rows)
    return output.table(("POINT", "TIME", "AGENT", "WHAT", "FILES"), cells)


@workspace.command()
def shell(
    name: RunName,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")
    ] = None,
    at: At = None,
) -> None:
    """Open a copy of the files in the agents' sandbox. The copy is thrown away afterwards."""
    import asyncio

    from runner.api import entering
    from runner.cli import progress

    script = shlex.join(command) if command else 'exec "$(command -v bash || command -v sh)"'
    with here() as site:
        raise typer.Exit(asyncio.run(entering.shell(site, name, at, script, progress.Lines())))


@workspace.command()
def snapshot(name: RunName, label: Annotated[str, typer.Argument(metavar="NAME")], at: At = None) -> None:
    """Give a checkpoint a name."""
    from runner.api import rewinding

    with here() as site:
        run = rewinding.snapshot(site, name, label, at)
    output.result(f"{run.run} has the snapshot {label}.")


@workspace.command()
def rollback(
    name: RunName, to: Annotated[str, typer.Argument(metavar="POINT", help="A checkpoint or a snapshot.")]
) -> None:
    """Put the files back as they were. The present ones become a snapshot, and the agents are told."""
    from runner.api import rewinding

    with here() as site:
        run, backup = rewinding.roll_back(site, name, to)
    output.result(f"{run.run} is back at {to}. The files from before are the snapshot {backup}.")
    if run.finished_at:
        retry = f", or runner retry {run.run}" * (run.phase == "Failed")
        output.note(f"To go on from there: runner message {run.run} TEXT{retry}")


@commands.command()
def artifacts(
    name: RunName,
    path: Annotated[
        str | None, typer.Argument(metavar="PATH", help="The one to print. Default: list them.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write it there.")] = None,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """List a run's artifacts and materials with their digests, or get one."""
    from runner.api import fetching

    if (out and not path) or (path and (offline or as_json)):
        raise UsageError("--out needs a PATH, and --offline and --json are for the list.")
    with here() as site:
        if path:
            content = fetching.content(site, name, path)
            (out.write_bytes if out else output.content)(content)
            return None
        kept = fetching.listed(site, look(site, offline), name)
    if as_json:
        return output.json(kept)
    if not kept:
        return output.result("It has no artifacts or materials.")
    rows = (
        (each.kind, each.path, each.digest or "", "expired" if each.is_expired else each.expires_at or "")
        for each in kept
    )
    return output.table(("KIND", "PATH", "DIGEST", "EXPIRES"), rows)
