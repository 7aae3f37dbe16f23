"""What `init` writes for each forge."""

import json
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import pytest
import yaml

from runner.api import fitting, timing
from runner.core import cron
from runner.forge.marking import marker
from runner.mission.blueprint import read_blueprint
from runner.reconcile.files import WorkTree
from runner.reconcile.site import Site
from runner.spec.kinds import Schedule
from tests.support.git_servers import LOGIN, TELLTALE, https_server
from tests.support.jobs import FILES, SOURCE, evaluate
from tests.support.needs import find, need
from tests.support.project import Machine, mission, spec

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
RECONCILE, PLAN = FILES["github"]
AGENT = spec("Agent", "coder", model="openai/m")
DEPLOY = spec(
    "Tool", "deploy", description="Deploy.", command=["true"], timeout="30m", env={"T": {"env": "DEPLOY_KEY"}}
)
WAKE, TESTS = ".github/workflows/runner-wake.yml", ".github/workflows/tests.yml"
WORK = {"agent": "coder", "goal": "Work."}
TRICK = "it's ${{ secrets.X }}"
SETUP = ["~/gitops-runner/bin/pip install acme_tools==1.0", "if true; then\n  command -v db-server\nfi"]


def equipped(**settings):
    settings |= {"extensions": ["acme-tools"], "knowledge": {"search": "semantic"}}
    models = {"claude-code": "anthropic/m", "codex": "openai/m", "gemini": "google/m"}
    return {
        "specs/equipped.yaml": [
            spec("Settings", "default", **settings),
            spec("McpServer", "acme", extension="acme-tools"),
            spec("McpServer", "db", command="db-server"),
            spec("McpServer", "own", command="./serve"),
            spec("McpServer", "off", command="unused", enabled=False),
            *(spec("Agent", cli, cli=cli, model=model) for cli, model in models.items()),
        ]
    }


def trigger(name, *events, mission=None, **fields):
    fields |= {"events": list(events), "mission": WORK | (mission or {})}
    return spec("Trigger", name) | {"spec": fields}


STANDING = [
    trigger("triage", "issue.opened", mission={"forge": {"comments": 1}}),
    trigger("fix", "issue.labeled", "comment", labels=["agent"], command="/fix", mission={"followUp": True}),
    trigger("look", "pull_request.opened", "push", branches=["main", "release/*"]),
    spec("Schedule", "nightly", cron="30 2 * * *", timeZone="America/New_York", mission={**WORK}),
]


def init(project, forge="github", *args, **options):
    return project.runner("init", f"--{forge}", "--install", SOURCE, *args, **options)


def text(project, path):
    return (project.path / path).read_text()


def is_untouched(project):
    return (list(project.refs()), project.git("status", "--porcelain")) == (["refs/heads/main"], "")


@pytest.mark.parametrize("forge", ["github", "gitea"])
@pytest.mark.parametrize("state_remote", [None, "git@example.com:team/state.git"])
def test_the_workflows_pass_actionlint_and_zizmor(project, tmp_path, forge, state_remote):
    need("actionlint")
    odd = trigger("odd", "issue.labeled", "push", "ci.failed", labels=[TRICK], branches=["a'b"])
    ssh = mission(workspace={"repository": "git@example.org:a/b.git", "forge": {"token": {"env": "B"}}})
    project.commit({"specs/crew.yaml": [AGENT, DEPLOY, *([*STANDING, odd] if state_remote else [])]})
    project.write((ssh if state_remote else {}) | ({TESTS: "name: tests\n"} if forge == "github" else {}))
    project.write(equipped(ciSetup=SETUP, stateRemote=state_remote) if state_remote else {})
    project.git("init", "-q", "--bare", str(tmp_path / "state.git"))
    project.git("config", f"url.{tmp_path}/.insteadOf", "git@example.com:team/")
    init(project, forge, *(["--state-remote", state_remote] if state_remote else []))

    written = sorted(project.path.glob(".*/workflows/runner*"))
    zizmor = [BIN / "zizmor", "--offline", "--persona=pedantic"]
    for command in (
        [find("actionlint"), *written],
        [*zizmor, *written],
        [*zizmor, "--no-ignores", *FILES[forge]],
    ):
        done = subprocess.run(command, cwd=project.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert len(written) == 2 + bool(state_remote) and not any(TRICK in file.read_text() for file in written)
    reconcile, plan = (text(project, path) for path in FILES[forge])
    assert ("credential.https://example.com/team/state.git.helper" in reconcile) == bool(state_remote)
    assert ("plan --no-state" in plan) == bool(state_remote)


def test_only_the_merged_workflow_has_secrets_and_only_those_that_the_specs_name(project):
    keyed = {"type": "openai", "baseUrl": "http://127.0.0.1:1", "headers": {"x": {"env": "HEADER"}}}
    specs = [
        spec("Provider", "own", **keyed, apiKey={"env": "GITHUB_MODELS"}),
        spec("Provider", "unused", **keyed, apiKey={"env": "UNUSED"}),
        spec("Agent", "other", model="own/m"),
    ]
    setup = {"setup": ["true"], "setupEnv": {"A": {"env": "INDEX_LOGIN"}, "B": "plain"}}
    project.commit({"specs/crew.yaml": [AGENT, DEPLOY, *specs], **mission(workspace=setup)})

    done = init(project, env={"OPENAI_BASE_URL": "http://127.0.0.1:1", "ANTHROPIC_API_KEY": "made-up"})

    workflow = yaml.safe_load(text(project, RECONCILE))
    job = workflow["jobs"]["reconcile"]
    stored = {name: name for name in ("DEPLOY_KEY", "HEADER", "INDEX_LOGIN", "OPENAI_API_KEY")}
    stored["GITHUB_MODELS"] = "RUNNER_GITHUB_MODELS"
    passed = {variable: f"${{{{ secrets.{name} }}}}" for variable, name in stored.items()}
    assert [step.get("env") for step in job["steps"]] == [
        None,
        passed | {"RUNNER_FORGE_TOKEN": "${{ github.token }}"},
    ]
    assert all(f"\n  {name}" in done.stdout for name in stored.values())
    assert set(workflow[True]) == {"push", "schedule", "workflow_dispatch"}  # YAML 1.1 reads `on` as true
    assert job["timeout-minutes"] > int(re.search(r"--max-time (\d+)m", job["steps"][-1]["run"])[1]) + 30
    assert "secrets." not in text(project, PLAN)
    assert "contents: write" not in text(project, PLAN)


def test_only_the_events_that_the_specs_need_start_a_job_or_take_a_place_in_the_queue(project):
    project.commit({"specs/crew.yaml": [AGENT, *STANDING], TESTS: "name: tests\n"})

    done = init(project)

    main, wake = (yaml.safe_load(text(project, path)) for path in (RECONCILE, WAKE))
    assert set(main[True]) == {"push", "schedule", "workflow_dispatch", "issues", "check_suite", "status"}
    assert main[True]["schedule"] == [{"cron": "17 * * * *"}, {"cron": "30 6,7 * * *"}]
    assert wake[True] == {
        "issue_comment": {"types": ["created"]},
        "pull_request": {"types": ["opened"]},
        "pull_request_review": {"types": ["submitted"]},
        "push": {"branches": ["release/**", "!main", "!runner/**"]},
        "workflow_run": {"workflows": ["tests"], "types": ["completed"]},
    }
    rights = dict.fromkeys(("contents", "pull-requests", "issues"), "write")
    rights |= dict.fromkeys(("actions", "checks", "statuses"), "read")
    assert main["jobs"]["reconcile"]["permissions"] == rights
    steps = json.dumps([job["steps"] for each in (main, wake) for job in each["jobs"].values()])
    assert "github.event" not in steps and "secrets." not in text(project, WAKE)
    assert "name a bot's token" in done.stdout and "next timer: pull requests from forks" in done.stdout

    def starts(name, ref="refs/heads/main", **event):
        github = {"event_name": name, "event": event, "ref": ref, "repository": "a/b"}
        if name not in main[True]:
            return bool(evaluate(wake["jobs"]["wake"]["if"], github))
        is_run = bool(evaluate(main["jobs"]["reconcile"]["if"], github))
        group = evaluate(main["concurrency"]["group"].removeprefix("runner-${{").removesuffix("}}"), github)
        assert (group == "pass") == is_run
        return is_run

    def by(association, body="Hello."):
        return {"author_association": association, "body": body}

    own, here, fork = by("MEMBER", marker("key") + "/fix"), {"full_name": "a/b"}, {"full_name": "c/b"}
    result = own | {"pull_request": {"url": "u"}, "head": {"repo": here}}
    red = {"conclusion": "failure", "head_repository": here, "head_branch": "runner/result/a-1"}
    assert all(
        [
            starts("schedule"),
            starts("workflow_dispatch"),
            starts("issues", action="opened", issue=by("MEMBER")),
            starts("issues", action="labeled", label={"name": "Agent"}),
            starts("issue_comment", comment=by("OWNER", "/fix it")),
            starts("issue_comment", comment=by("OWNER"), issue=result),
            starts("pull_request_review", review=by("OWNER"), pull_request=result),
            starts("pull_request", pull_request={"head": {"repo": here}}),
            starts("workflow_run", workflow_run=red),
            starts("status", state="error"),
        ]
    )
    assert not any(
        [
            starts("workflow_dispatch", "refs/heads/other"),
            starts("issues", action="opened", issue=by("NONE")),
            starts("issues", action="opened", issue=own),
            starts("issues", action="labeled", label={"name": "bug"}, issue=by("MEMBER")),
            starts("issue_comment", comment=by("NONE", "/fix it"), issue=result),
            starts("issue_comment", comment=own, issue=result),
            starts("issue_comment", comment=by("OWNER"), issue={"pull_request": {"url": "u"}}),
            starts("pull_request_review", review=own, pull_request=result),
            starts("pull_request", pull_request=result),
            starts("pull_request", pull_request={"head": {"repo": fork}}),
            starts("workflow_run", workflow_run=red | {"head_repository": fork}),
            starts("workflow_run", workflow_run=red | {"conclusion": "success"}),
            starts("status", state="pending"),
        ]
    )


@pytest.mark.parametrize(
    ("timing_of", "minutes"),
    [
        ({"cron": "31 23 * * 1", "timeZone": "Asia/Kathmandu"}, 5),
        ({"cron": "7,40 9-17 * * *", "timeZone": "Australia/Lord_Howe"}, 5),
        ({"cron": "@daily", "timeZone": "Europe/Berlin"}, 5),
        ({"every": "60s"}, 5),
        ({"every": "6h"}, 5),
        ({"every": "7d"}, 5),
        ({"every": "61m"}, 60),
        ({"every": "61m", "missed": "skip"}, 15),
    ],
)
def test_a_timer_follows_each_slot_in_summer_and_winter(timing_of, minutes):
    schedule = Schedule.model_validate({"mission": "job", **timing_of})

    lines = timing.timers([schedule])

    for month in (1, 7):
        for slot in islice(schedule.slots(datetime(2027, month, 1, tzinfo=UTC)), 25):
            before = slot - timedelta(seconds=1)
            fired = min(next(cron.times(line, "UTC", before, backward=False)) for line in lines)
            assert fired - slot < timedelta(minutes=minutes)
    assert timing.is_served(schedule, lines) and not timing.is_served(schedule, ["0 12 * * *", "nonsense"])


def test_doctor_names_the_events_timers_and_rights_that_a_workflow_lacks(project):
    def lacks():
        found = project.json("doctor", exits=3)
        return " ".join(each["detail"] for each in found if each["check"] == RECONCILE and each["advice"])

    project.commit({"specs/crew.yaml": [AGENT]})
    init(project)
    often = spec("Schedule", "often", cron="0 9 * * *", missed="skip", mission=WORK)
    project.write({"specs/standing.yaml": [*STANDING, often]})

    said = lacks()
    for words in (
        "issues ['labeled', 'opened']",
        f"{WAKE} does not",
        "Schedule often.",
        "issues: write, actions",
    ):
        assert words in said
    assert "often skips its slot" in init(project).stdout
    assert lacks() == ""
    project.write({"specs/standing.yaml": trigger("other", "issue.labeled", labels=["other"])})
    assert lacks().endswith("they wait for the timer: issues ['labeled'].")
    assert f"No spec needs {WAKE}" in init(project).stderr


def test_with_a_token_of_its_own_in_settings_the_jobs_token_gets_no_rights(project):
    project.commit({"specs/settings.yaml": spec("Settings", "default", forge={"token": {"env": "BOT"}})})

    init(project)

    workflow = yaml.safe_load(text(project, RECONCILE))
    job = workflow["jobs"]["reconcile"]
    assert (job.get("permissions", workflow["permissions"]), job["steps"][-1]["env"]) == (
        {},
        {"BOT": "${{ secrets.BOT }}"},
    )
    assert "BOT: ${{ github.token }}" in text(project, PLAN)


def test_doctor_notices_a_new_secret_and_init_refreshes_only_what_nobody_edited(project):
    def finding():
        return next(each for each in project.json("doctor", exits=3) if each["check"] == RECONCILE)

    project.commit({"specs/crew.yaml": [AGENT]})
    init(project)
    assert finding()["status"] == "ok"
    project.write({"specs/deploy.yaml": DEPLOY})
    assert "DEPLOY_KEY" in finding()["detail"] and "`runner init --github`" in finding()["advice"]

    done = project.runner("init", "--github")

    assert re.findall(r"Wrote (.*)\.", done.stdout) == [RECONCILE]
    assert "DEPLOY_KEY" in text(project, RECONCILE) and SOURCE in text(project, RECONCILE)

    edited = text(project, RECONCILE).replace("17 * * * *", "0 6 * * *")
    project.write({RECONCILE: edited, "specs/more.yaml": spec("Agent", "more", model="google/m")})
    assert f"{RECONCILE} has your own changes" in project.runner("init", "--github").stderr
    assert text(project, RECONCILE) == edited
    assert "add that yourself, and store GEMINI_API_KEY" in finding()["advice"]


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_the_job_installs_what_can_be_known_and_the_rest_is_named(project, forge, monkeypatch):
    def lacks():
        """Not through `doctor`, which would start every program."""
        with Site(project.path) as site:
            found = fitting.workflows(site, read_blueprint(WorkTree(site.checkout)).catalog)
            return " ".join(each.detail for each in found if each.status != "ok")

    monkeypatch.setenv("RUNNER_CACHE", str(project.home / "own-cache"))
    path, unknown = FILES[forge][0], ["the program db-server of McpServer db", "the extension acme-tools"]
    project.commit({"specs/crew.yaml": [AGENT]})
    init(project, forge)
    project.write(equipped())
    assert all(each in lacks() for each in ("`embeddings` extra", "@openai/codex", *unknown))

    assert re.findall(r"does not install (.*?)\. To", init(project, forge).stdout) == unknown
    assert re.findall(r"does not install (.*?)\.", lacks()) == unknown
    project.write(equipped(ciSetup=SETUP))
    assert lacks() == "It does not run all the commands of `ciSetup`."
    assert "does not install" not in init(project, forge).stdout and not lacks()

    workflow = yaml.safe_load(text(project, path))
    scripts = (
        workflow["runner-reconcile"]["before_script"]
        if forge == "gitlab"
        else [step["run"] for step in workflow["jobs"]["reconcile"]["steps"]]
    )
    assert "gitops-runner[embeddings] @" in scripts[0] and scripts[1].endswith("\n".join(SETUP) + "\n")
    assert ("nodejs npm" in scripts[0]) == (forge == "gitlab")
    pinned = re.findall(r"'(@.*@[\d.]+)'", scripts[0])
    assert len(pinned) == 3 and set(pinned) <= set((ROOT / ".ci/programs").read_text().split())


def test_a_pipeline_of_your_own_is_left_alone(project):
    own = "build:\n  script: make\n"
    project.commit({".gitlab-ci.yml": own})

    lines = re.search(r"include:\n.*\n", init(project, "gitlab").stderr)[0]

    assert text(project, ".gitlab-ci.yml") == own
    assert "does not include it" in project.runner("doctor", exits=3).stdout
    project.write({".gitlab-ci.yml": None})
    init(project, "gitlab")
    assert text(project, ".gitlab-ci.yml") == lines
    assert yaml.safe_load(lines) == {"include": [{"local": FILES["gitlab"][0]}]}


def test_gitea_gets_its_workflows_where_it_reads_the_others(project):
    project.commit({".github/workflows/tests.yml": "on: push\n"})

    init(project, "gitea")

    assert "secrets.RUNNER_FORGE_TOKEN" in text(project, RECONCILE)
    assert not (project.path / ".gitea").exists()


@pytest.mark.parametrize(
    "source",
    [
        "gitops-runner==0.1.0",
        "/opt/runner",
        "git+https://example.com/runner@main",
        SOURCE.replace("//", f"//{LOGIN}@"),
        SOURCE.replace("tools", "${{ github.token }}"),
        SOURCE + "\n",
    ],
)
def test_a_source_that_is_not_pinned_and_plain_is_refused(project, source):
    project.commit()

    done = project.runner("init", "--github", "--install", source, exits=2)

    assert "--install git+https://" in done.stderr and TELLTALE not in done.stderr
    assert is_untouched(project)


def test_nothing_is_written_for_a_local_install_or_two_forges_or_a_branch_that_is_no_plain_text(project):
    project.commit()

    assert "not installed from an HTTPS address" in project.runner("init", "--gitea", exits=2).stderr
    assert "one forge" in init(project, "github", "--gitea", exits=2).stderr
    assert is_untouched(project)
    project.on_remote("branch", "-m", "main", "it's")
    assert "would not stay text" in init(project, exits=2).stderr
    assert project.git("status", "--porcelain") == ""


def test_the_jobs_install_the_commit_that_this_runner_came_from_without_its_login(project, tmp_path):
    source, target = Machine(tmp_path / "source"), tmp_path / "installed"
    for name in ("runner", "templates"):
        shutil.copytree(ROOT / name, source.path / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source.path)
    source.git("init", "-q")
    source.commit()
    with https_server(tmp_path) as server:
        options = [
            "-q",
            "--no-deps",
            "--no-index",
            "--no-compile",
            "--no-build-isolation",
            "--target",
            target,
        ]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, f"git+{server.url_with_login}/source/clone"],
            env=source.env | {"GIT_SSL_CAINFO": server.certificate},
            check=True,
        )
    project.commit()

    project.runner("init", "--github", env={"PYTHONPATH": str(target)})

    pinned = f"'gitops-runner @ git+{server.url}/source/clone@{source.git('rev-parse', 'HEAD')}'"
    assert all(pinned in text(project, path) for path in FILES["github"])
