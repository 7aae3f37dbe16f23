"""Each command once, in an order that gives each something to work on."""

import re

from tests.benchmarks.surveying.repositories import FILE
from tests.support.model_server import ModelServer
from tests.support.models import in_order


def waiting(project, run):
    return next(each["id"] for each in project.json("approvals") if each["run"] == run)


def of_set_up(survey, project, key):
    survey.command("init")
    survey.command("plan")
    with ModelServer(in_order()) as server:  # `doctor` asks each model
        specs = (project.path / "specs/all.yaml").read_text()
        project.write(
            {"specs/all.yaml": re.sub("(?<=baseUrl: ).*", server.provider_spec()["baseUrl"], specs)}
        )
        survey.command("doctor", exits=None)
    project.write({"specs/all.yaml": specs})


def of_work_tree(survey, project, key):
    do = survey.command
    for line in ("--help", "schema Agent", "validate", "tools surveyor", "trust"):
        do(line)
    do("demo ../demo", env={"RUNNER_CACHE": str(project.home / "demo")})  # the project's holds only its own
    for line in ("mcp list", "secrets list", "test", "try Nothing. --with surveyor"):
        do(line)
    do("secrets check", exits=3)
    do("chat surveyor --message Nothing.")
    do("export crew --output ../crew.yaml")
    do("import ../crew.yaml --dry-run")
    do("new agent helper --model fake/m")
    do("review --with surveyor", exits=None)
    do("mcp add github")
    project.git("clean", "-fdq")


def of_runs(survey, project, key):
    def submitted(mission, key=key):
        return project.runner("submit", mission, "--key", key).stdout.split()[0]

    do = survey.command
    submitted("edits", f"first-{key}")
    project.runner("reconcile")  # fills the cache, also with the workspace's files
    do("reconcile", name="reconcile, idle")
    done = do(f"submit edits --key {key}").split()[0]
    do("reconcile", name="reconcile, one small mission")
    asks, plans, fails, uploads = map(submitted, ("asks", "plans", "fails", "uploads"))
    project.runner("reconcile", exits=1)
    for line in ("status", "approvals", "restore", "token list", "archive --before 60d --dry-run"):
        do(line)
    for command in ("show", "logs", "audit", "artifacts", "verify", "replay", "timeline"):
        do(f"{command} {done}", name=f"{command} RUN")
    for words in ("tree", "diff", "log"):
        do(f"workspace {words} {done}")
    for command, run, words in (("answer", asks, "This."), ("approve", plans, ""), ("reject", uploads, "")):
        do(f"{command} {waiting(project, run)} {words}")
    do(f"suspend {asks}")
    for words in (f"cat {asks} {FILE}", f"snapshot {asks} kept", f"put {asks} new.txt", f"rm {asks} new.txt"):
        do(f"workspace {words}")
    do(f"workspace rollback {asks} kept")
    do(f"workspace shell {asks} true")
    for words in (
        "status",
        "hunks",
        "preview stash_create message=m",
        "run stash_create message=m --confirm",
    ):
        do(f"git {words} --run {asks}")
    do(f"message {asks} Hello.")
    do(f"signal {asks} ci 1")
    for line in (f"resume {asks}", f"retry {fails}", "trigger yearly"):
        do(line)
    do(f"cancel {fails}")
    for run in (asks, plans, uploads):
        project.runner("cancel", run)
    project.runner("reconcile")


def of_knowledge(survey, project, key):
    do = survey.command
    do("knowledge list")
    do("knowledge search accents")
    do("knowledge scaffold again --goal Edit.")
    project.git("clean", "-fdq")
    card = project.json("knowledge", "list")[0]["id"]
    for command in ("show", "approve", "delete"):
        do(f"knowledge {command} {card}")
    do(f"token create t-{key} --principal bo --scope read --mission edits")
    project.commit()
    do(f"token revoke t-{key}")


def of_history(survey, project, key):
    do = survey.command
    do("costs", name="costs, after new runs")
    for line in ("costs", "quality", "timeline", "report --out ../report.html", f"why {FILE}:1"):
        do(line, exits=None if line == "quality" else 0)
    do("sql 'SELECT count(*) FROM events'")
    if pending := do("costs pending --json", parsed=True):
        do(f"costs resolve {pending[0]['id']} --usd 0.01 --reason Billed. --receipt r1")


def of_purging(survey, project, key):
    """It reads all history."""
    survey.command("purge --dry-run --reason Leaked.", typed="nowhere-in-the-history")


ANYWHERE = (of_set_up, of_runs, of_knowledge, of_history)
NEARBY = (of_work_tree, of_purging)
