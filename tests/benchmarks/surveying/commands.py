"""Each command once, in an order that gives each something to work on."""

from tests.benchmarks.surveying.repositories import FILE

LEFT_OUT = {
    "demo": "works in a repository of its own",
    "serve": "is timed with the routes",
    "mcp serve": "is timed by mcp_calls.py",
    "mcp tools": "takes as long as the server",
    "otel": "needs a collector",
    "secrets set": "takes as long as sops",
    "secrets delete": "takes as long as sops",
    "purge": "rewrites all history",
    **{
        f"channels {verb}": "is timed by operating.py"
        for verb in ("list", "test", "retry", "resume", "resolve", "reset-cursor")
    },
}


def waiting(project, run):
    return next(each["id"] for each in project.json("approvals") if each["run"] == run)


def of_specs(do, project):
    for line in ("--help", "schema Agent", "init", "validate", "plan", "doctor", "tools surveyor", "trust"):
        do(line, exits=None if line == "doctor" else 0)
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


def of_runs(do, project, key):
    def submitted(mission):
        return project.runner("submit", mission, "--key", key).stdout.split()[0]

    project.runner("reconcile")  # fills the cache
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
    return done


def of_knowledge(do, project, key):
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


def of_history(do, project):
    do("costs", name="costs, after new runs")
    for line in ("costs", "quality", "timeline", "report --out ../report.html", f"why {FILE}:1"):
        do(line, exits=None if line == "quality" else 0)
    do("sql 'SELECT count(*) FROM events'")
    if pending := do("costs pending --json", parsed=True):
        do(f"costs resolve {pending[0]['id']} --usd 0.01 --reason Billed. --receipt r1")


def survey(do, project, key):
    of_specs(do, project)
    of_runs(do, project, key)
    of_knowledge(do, project, key)
    of_history(do, project)
