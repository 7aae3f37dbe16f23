import os

import pytest

from tests.support.project import crew, mission, new_project
from tests.workspace.scripting import files_in, run, script, steps

HOOKS = (
    *("pre-receive", "update", "post-receive", "post-update", "reference-transaction", "pre-push"),
    *("post-checkout", "post-index-change", "pre-commit", "pre-auto-gc", "fsmonitor-watchman"),
)
ODD_SETTINGS = """
[core]
autocrlf = true
symlinks = false
fileMode = false
logAllRefUpdates = always
hooksPath = ~/template/hooks
excludesFile = ~/ignored
[commit]
gpgSign = true
[init]
templateDir = ~/template
[log]
showSignature = true
[push]
default = nothing
gpgSign = true
followTags = true
[protocol]
version = 0
allow = never
[safe]
bareRepository = explicit
[color]
ui = always
"""


@pytest.mark.parametrize("with_remote", [True, False])
def test_the_checkout_is_left_as_it_was_and_its_settings_change_nothing(tmp_path, serve, with_remote):
    project = new_project(tmp_path, with_remote=with_remote)
    server = serve(steps(run(r"! grep -q $'\r' old.txt && printf 'a\r\nb\n' > new.txt")))
    project.commit({"specs/crew.yaml": crew(server), "old.txt": "old\n", **mission()})
    project.runner("init")
    project.write({"old.txt": "staged\n", "specs/draft.txt": "untracked\n"})
    project.git("add", "old.txt")
    os.utime(project.path / "specs/job.yaml", (0, 0))  # tempts git to refresh the index
    for hook in HOOKS:
        for folder in (project.path / ".git", project.home / "template"):
            script(folder / "hooks" / hook, f"echo {hook} >> {tmp_path}/hooks-ran")
    project.git("config", "core.fsmonitor", ".git/hooks/fsmonitor-watchman")
    project.git("config", "core.logAllRefUpdates", "always")
    (project.home / "ignored").write_text("*.txt\n")
    (project.home / "odd").write_text(ODD_SETTINGS)
    odd = {"GIT_CONFIG_GLOBAL": str(project.home / "odd"), "GIT_TEMPLATE_DIR": str(project.home / "template")}
    as_from_a_hook = {"GIT_DIR": str(project.path / ".git"), "GIT_INDEX_FILE": ".git/index"}
    before = files_in(project.path)

    for command in (["reconcile"], ["status"], ["plan"], ["logs", "job-1"]):
        project.runner(*command, env=odd | as_from_a_hook)

    after = files_in(project.path)
    own = () if with_remote else (".git/objects/", ".git/refs/heads/runner/", ".git/refs/runner/")
    assert {path: data for path, data in after.items() if path in before or not path.startswith(own)} == (
        before | {path: after[path] for path in before if path.startswith(own[1:])}
    )
    assert not (tmp_path / "hooks-ran").exists()
    assert project.result("job-1", "new.txt") == "a\r\nb"
