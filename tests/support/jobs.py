"""Runs a generated workflow's job as a forge would: its own scripts, in an empty folder on a new machine."""

import json
import operator
import os
import re
import shlex
import signal
import subprocess
from dataclasses import dataclass
from functools import reduce

import yaml

from tests.support.following import relayed
from tests.support.project import RUNNER, Machine

SOURCE = "git+https://example.com/tools/runner@" + "1a" * 20
FILES = {
    "github": (".github/workflows/runner.yml", ".github/workflows/runner-plan.yml"),
    "gitea": (".gitea/workflows/runner.yml", ".gitea/workflows/runner-plan.yml"),
    "gitlab": (".gitlab/runner.gitlab-ci.yml",) * 2,
}


@dataclass
class Ran:
    exit_code: int
    log: str
    summary: str
    goes_on: bool  # the forge would start another job at once


def run_job(repository, job, *, token, secrets=None, pull=None, time_is_up=None):
    """`job` is reconcile or plan, and `token` is the job's own. Nothing is installed: the runner is here."""
    forge = repository.site.type
    machine = Machine(repository.folder / f"job-{len(list(repository.folder.glob('job-*')))}")
    (machine.home / ".gitconfig").unlink()
    machine.path.mkdir()
    workflow = yaml.safe_load(repository.git("show", f"main:{FILES[forge][job == 'plan']}"))
    summary, outputs = machine.path / "runner.md", machine.home / "outputs"
    if forge == "gitlab":
        [script] = workflow[f"runner-{job}"]["script"]
        variables = workflow[".runner"]["variables"].items()
        env = {name: value.replace("$CI_PROJECT_DIR", str(machine.path)) for name, value in variables}
        env |= _gitlab_variables(repository, token, pull) | (secrets or {}) | {"TMPDIR": str(machine.home)}
        env["CI_PROJECT_DIR"] = str(machine.path)
    else:
        step = workflow["jobs"][job]["steps"][-1]
        known = {f"secrets.{name}": value for name, value in (secrets or {}).items()}
        known |= {"github.token": token, "github.event.pull_request.number": str(pull and pull.number)}
        script, summary = step["run"], machine.home / "summary"
        env = {name: _evaluated(value, known) for name, value in step["env"].items()}
        if pull and forge == "github":
            _make_test_merge(repository, pull)
        env |= _actions_variables(repository, forge, pull)
        env |= {"GITHUB_STEP_SUMMARY": str(summary), "GITHUB_OUTPUT": str(outputs)}

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with relayed() as (relay, line):
        # A relay passes no signal on.
        _install(machine.home / "gitops-runner/bin/runner", shlex.quote(RUNNER) if time_is_up else relay)
        words, env = ["bash", "-ec", script], machine.env | env
        with subprocess.Popen(words, cwd=machine.path, env=env, pass_fds=[line], **pipes) as done:
            if time_is_up:
                time_is_up()
                _stop_the_runner(done.pid, is_replaced="\nexec " in script)
            log = done.communicate(timeout=240)[0]

    assert "Traceback" not in log, log
    if forge == "gitlab":
        goes_on = done.returncode == workflow["runner-reconcile"]["retry"]["exit_codes"]
    else:
        goes_on = _text(outputs) == "unfinished=true\n"
    return Ran(done.returncode, log, _text(summary), goes_on)


def evaluate(expression, github):
    """As much of Actions' language as conditions use. It ignores case, and what is missing is empty."""

    def at(path):
        return reduce(lambda value, key: (value or {}).get(key, ""), path.split("."), github)

    python = re.sub(r"github\.([\w.]+)", r"at('\1')", expression)
    python = re.sub(r"(?<!<)!(?!=)", "not ", python).replace("&&", "and").replace("||", "or")
    python = re.sub(r"(at\('[\w.]+'\)) ==", r"\1.lower() ==", python)
    names = {"at": at, "fromJSON": json.loads, "startsWith": str.startswith, "contains": operator.contains}
    return eval(f"({python})", names)


def _install(path, command):
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)


def _stop_the_runner(shell, is_replaced):
    """A signal ends a pass just as `--max-time` does, and can come at a known step."""
    os.kill(
        shell if is_replaced else int(subprocess.check_output(["pgrep", "-P", str(shell)])), signal.SIGTERM
    )


def _make_test_merge(repository, pull):
    tree = repository.git("merge-tree", "--write-tree", "main", pull.head)
    merge = repository.git("commit-tree", "-p", "main", "-p", pull.head, "-m", "Merge", tree)
    repository.git("update-ref", f"refs/pull/{pull.number}/merge", merge)


def _actions_variables(repository, forge, pull):
    return {
        "GITHUB_ACTIONS": "true",
        "GITHUB_SERVER_URL": repository.site.url,
        "GITHUB_REPOSITORY": repository.name,
        "GITHUB_HEAD_REF": pull.branch if pull else "",
    } | ({"GITEA_ACTIONS": "true"} if forge == "gitea" else {})


def _gitlab_variables(repository, token, pull):
    project = repository.url.removesuffix(".git")
    variables = {"CI_SERVER_URL": repository.site.url, "CI_PROJECT_URL": project, "CI_JOB_TOKEN": token}
    if pull:
        variables["CI_MERGE_REQUEST_PROJECT_URL"] = project
        variables["CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"] = pull.branch
        variables["CI_MERGE_REQUEST_REF_PATH"] = f"refs/merge-requests/{pull.number}/head"
    return variables


def _evaluated(value, known):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: known.get(found[1], ""), value)


def _text(file):
    return file.read_text() if file.exists() else ""
