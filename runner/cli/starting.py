"""The first five minutes."""

import shlex
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from runner.cli import output
from runner.cli.options import AsJson, Teams, Without, here, inputs_of
from runner.core.errors import UsageError

if TYPE_CHECKING:
    from runner.api.deciding import Pending
    from runner.api.findings import Finding
    from runner.forge.base import ForgeType
    from runner.run.events import Decided

commands = typer.Typer()
MODEL = "PROVIDER/MODEL"
READING_SECONDS = 0.8
_STATUS_STYLES = {"ok": "green", "warning": "yellow", "failed": "red"}
_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan", "#": "dim"}
_NEXT_STEPS = """
Next:
  runner doctor                 check the set-up
  runner try "GOAL"             rehearse; nothing is kept
  runner new mission NAME --goal "GOAL" --check "COMMAND"
  {land:28}  only specs on the default branch count
  runner reconcile              do the work"""


@commands.command()
def init(
    model: Annotated[
        str | None, typer.Option(metavar=MODEL, help="For the first agents. Default: by the key that is set.")
    ] = None,
    github: Annotated[bool, typer.Option("--github", help="Write or refresh GitHub workflows.")] = False,
    gitlab: Annotated[bool, typer.Option("--gitlab", help="Write or refresh GitLab CI jobs.")] = False,
    gitea: Annotated[bool, typer.Option("--gitea", help="The same for Gitea or Forgejo.")] = False,
    install: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Where CI gets the runner. Default: where this one came from."),
    ] = None,
    state_remote: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep the state in that repository, by Settings.")
    ] = None,
    public_state: Annotated[
        bool, typer.Option("--public-state", help="Accept that anyone can read the transcripts.")
    ] = False,
) -> None:
    """Create the state branch, write a first team if there are no specs, and on request, CI workflows."""
    from runner.api import initialising

    flags: dict[ForgeType, bool] = {"github": github, "gitlab": gitlab, "gitea": gitea}
    forges = [name for name, is_set in flags.items() if is_set]
    if len(forges) > 1 or (install is not None and not forges):
        raise UsageError("Workflows are for one forge.", "Pass one of --github, --gitlab and --gitea.")
    choices = initialising.Choices(model, next(iter(forges), None), install, state_remote, public_state)
    with here() as site:
        done = initialising.init(site, choices)
    place = f"runner/state on {done.state_remote}"
    output.result(f"Created {place}." if done.is_new else f"{place} exists already.")
    for path in done.written:
        output.result(f"Wrote {path}.")
    for notice in done.notices:
        output.note(notice)
    if done.advice:
        output.result(f"\n{done.advice}")
    land = "git add, commit and push" if site.checkout.has_remote else "git add and commit"
    if done.has_new_team:
        output.result(_NEXT_STEPS.format(land=land))
    elif done.written:
        output.result(f"\nNext: {land}.")
    elif done.is_new:
        output.result("Next: `runner reconcile` does the work that the specs ask for.")


def _list_templates(wanted: bool) -> None:
    if not wanted:
        return
    from runner.api.drafting import Drafts
    from runner.api.teaming import offers
    from runner.git.checkout import Checkout

    for each in offers(Drafts(Checkout(Path.cwd())).catalog):
        output.result(f"{each.name} ({each.file or 'shipped'}): {each.description}")
        output.result(f"  roles: {', '.join(each.roles)}")
        output.result(f"  parameters: {', '.join(each.parameters.get('properties', ())) or 'none'}")
    output.note("Use one with `runner new team NAME --template TEMPLATE`.")
    raise typer.Exit


@commands.command()
def new(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="mission, schedule, trigger, workspace, agent, team, teamtemplate, tool, policy, query, "
            "test, provider, channel, token or settings.",
        ),
    ],
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="Lower-case letters, digits, - and _. For settings: default."),
    ],
    goal: Annotated[
        str | None, typer.Option(help="Mission: what to do. Without it, it is suspended.")
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="Mission: must pass. Repeatable.")
    ] = None,
    protect: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Mission: files to keep as they are. Repeatable."),
    ] = None,
    team: Annotated[str | None, typer.Option(metavar="NAME", help="Mission: the team that does it.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Mission: the lone agent that does it. Team: a member; repeatable."
        ),
    ] = None,
    lead: Annotated[str | None, typer.Option(metavar="NAME", help="Team: the agent that plans.")] = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Team: the agent that judges.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar=MODEL, help="Agent, or team from a template: its model.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="Agent: added to its system prompt.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Provider: its address.")] = None,
    key_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Provider: the variable with its key.")
    ] = None,
    template: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Team: its template. Teamtemplate: the shipped one to copy."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Team: a parameter of its template. Repeatable."),
    ] = None,
    type: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Channel: webhook (the default), slack, feishu or mail."),
    ] = None,
    list_templates: Annotated[
        bool, typer.Option("--list", callback=_list_templates, is_eager=True, help="List the team templates.")
    ] = False,
) -> None:
    """Write a commented spec. What you leave out is taken from the specs that exist.

    A schedule and a trigger take a mission's options.
    """
    from runner.api.scaffolding import Wishes, scaffold
    from runner.git.checkout import Checkout

    wishes = Wishes(
        goal,
        check or (),
        protect or (),
        team,
        agent or (),
        lead,
        reviewer,
        model,
        instructions,
        base_url,
        key_env,
        template,
        inputs_of(param, "--param"),
        type,
    )
    made = scaffold(Checkout(Path.cwd()), kind, name, wishes)
    output.result(
        f"Wrote {made.path}." + (f" Its secret, shown only now: {made.secret}" if made.secret else "")
    )
    for notice in made.notices:
        output.note(notice)


@commands.command()
def doctor(
    production: Annotated[
        bool, typer.Option("--production", help="Judge whether the merged specs can run here unattended.")
    ] = False,
    teams: Teams = None,
    without: Without = None,
    as_json: AsJson = False,
) -> None:
    """Check git, specs, forges, CI, tools, channels, sandbox and models. Each model gets a real request."""
    from runner.api.examining import examine
    from runner.cli.trusting import confirm

    if production:
        from runner.api.deploying.duty import Duty
        from runner.api.deploying.production import judge

        print_findings(
            judge(Path.cwd(), Duty(teams=teams or [], without=without or []), output.note), as_json
        )
    elif teams or without:
        raise UsageError("--team and --without go only with --production.")
    else:
        print_findings(examine(Path.cwd(), output.note, confirm), as_json)


def print_findings(found: Iterable["Finding"], as_json: bool) -> None:
    """As they come. Exits by the worst."""
    findings = []
    for finding in found:
        findings.append(finding)
        if not as_json:
            _print_finding(finding)
    if as_json:
        output.json(findings)
    raise typer.Exit(max(finding.exit_code for finding in findings))


def _print_finding(finding: "Finding") -> None:
    lines = f"{finding.check}: {finding.detail}\n{finding.advice}".splitlines()
    _print(f"{finding.status:8}", _STATUS_STYLES[finding.status], end="")
    output.result(f"\n{'':10}".join(filter(None, lines)))


@commands.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="A new or empty folder. Default: a temporary one.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar=MODEL, help="Use a real model, under a small budget.")
    ] = None,
) -> None:
    """Show the whole loop in a scratch repository. Its model is scripted, and spends nothing."""
    from runner.api.demonstrating import demonstrate

    raise typer.Exit(demonstrate(folder, model, _Screen()))


class _Screen:
    def tell(self, title: str, text: str) -> None:
        if sys.stdout.isatty():
            time.sleep(READING_SECONDS)
        _print(f"\n== {title} ==", "bold magenta")
        output.result(text)

    def runner(self, *args: str) -> int:
        from runner.cli import load

        self.show(shlex.join(["runner", *args]), "")
        return int(load(args[0])(args, standalone_mode=False) or 0)

    def show(self, command: str, text: str) -> None:
        _print(f"\n$ {command}", "bold")
        for line in text.splitlines():
            _print(line, _LINE_STYLES.get(line[:1], ""))

    def ask(self, request: "Pending") -> "Decided | None":
        from runner.cli import asking, progress

        return asking.decide(request, progress.Lines())


def _print(text: str, style: str, end: str = "\n") -> None:
    output.console().print(output.harmless(text), style=style, end=end, soft_wrap=True)
