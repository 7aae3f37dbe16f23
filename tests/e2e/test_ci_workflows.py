"""What `init` writes for each forge."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.git_servers import LOGIN, TELLTALE, https_server
from tests.support.jobs import FILES, SOURCE
from tests.support.needs import find, need
from tests.support.project import Machine, mission, spec

ROOT, BIN = Path(__file__).parents[2], Path(sys.executable).parent
RECONCILE, PLAN = FILES["github"]
AGENT = spec("Agent", "coder", model="openai/m")
DEPLOY = spec(
    "Tool", "deploy", description="Deploy.", command=["true"], timeout="30m", env={"T": {"env": "DEPLOY_KEY"}}
)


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
    project.commit({"specs/crew.yaml": [AGENT, DEPLOY]})
    project.git("init", "-q", "--bare", str(tmp_path / "state.git"))
    project.git("config", f"url.{tmp_path}/.insteadOf", "git@example.com:team/")
    init(project, forge, *(["--state-remote", state_remote] if state_remote else []))

    for linter in ([find("actionlint")], [BIN / "zizmor", "--offline", "--persona=pedantic", "--no-ignores"]):
        done = subprocess.run([*linter, *FILES[forge]], cwd=project.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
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
        options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", target]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *options, f"git+{server.url_with_login}/source/clone"],
            env=source.env | {"GIT_SSL_CAINFO": server.certificate},
            check=True,
        )
    project.commit()

    project.runner("init", "--github", env={"PYTHONPATH": str(target)})

    pinned = f"'gitops-runner @ git+{server.url}/source/clone@{source.git('rev-parse', 'HEAD')}'"
    assert all(pinned in text(project, path) for path in FILES["github"])
