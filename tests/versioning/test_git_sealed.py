"""An operation runs nobody's program, and costs no file that a checkpoint lacks."""

import os
import re
import shutil
import subprocess

from tests.support.model_server import call, malformed
from tests.support.project import mission, spec
from tests.support.versioning import WAIVED, WITH_GIT, commit_all, git, scripted

HOOKS = ("pre-commit", "post-commit", "post-checkout", "pre-rebase", "reference-transaction", "pre-push")
PROGRAMS = {
    "filter.mark.clean": "cat",
    "filter.mark.smudge": "cat",
    "diff.mark.textconv": "cat",
    "diff.external": "true",
    "merge.mark.driver": "true",
    "core.fsmonitor": "false",
    "core.editor": "true",
    "gpg.program": "false",
    "core.pager": "cat",
    "credential.helper": "true",
    "filter.lfs.smudge": "cat",
    "submodule.inner.update": "true",
}
SWITCHES = (
    *("rebase.autoStash", "rebase.updateRefs", "rerere.enabled", "submodule.recurse"),
    *("diff.noprefix", "log.showSignature", "commit.gpgSign"),
)
VARIABLES = ("GIT_EXTERNAL_DIFF", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER")
ATTRIBUTES = "*.txt filter=mark diff=mark merge=mark\nboth merge=union\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


class Traps:
    """Programs that leave a marker, named in each place where git looks for one."""

    def __init__(self, folder):
        self.folder, self._markers = folder, folder / "markers"
        self._markers.mkdir(parents=True)
        for hook in HOOKS:
            self._program(hook, "true", "hooks")
        self._settings = {key: self._program(key, then) for key, then in PROGRAMS.items()}
        self._settings |= dict.fromkeys(SWITCHES, "true") | {"core.hooksPath": str(folder / "hooks")}
        self._settings["submodule.inner.update"] = f"!{self._settings['submodule.inner.update']}"

    def in_file(self, path):
        with path.open("a") as file:
            for key, value in self._settings.items():
                section, *inner, name = key.split(".")
                file.write(f"[{'.'.join([section, *inner])}]\n{name} = {value}\n")
        return str(path)

    def as_settings(self):
        return {"GIT_CONFIG_PARAMETERS": " ".join(f"'{key}={each}'" for key, each in self._settings.items())}

    def as_variables(self):
        programs = {name: self._program(name, "true") for name in VARIABLES}
        return programs | {"GIT_TEMPLATE_DIR": str(self.folder)}

    def sprung(self):
        return {marker.unlink() or marker.name for marker in self._markers.iterdir()}

    def _program(self, name, then, folder="bin"):
        return script(self.folder / folder / name, f'touch {self._markers / name}; exec {then} "$@"')


def use_plain_git(machine, env):
    """In a clone that is thrown away."""
    steps = f"""
        cd "$(mktemp -d -p "$HOME")"; git clone -q {machine.path} .; cat ../local >> .git/config
        git fetch -q {machine.remote} feature:feature; git checkout -q feature
        echo more >> a.txt; git status; git diff; git diff --no-ext-diff
        git commit -aem Signed; git commit -aem Plain --no-gpg-sign
        git rebase -i --no-gpg-sign main; git push -n origin feature
        git -p --version >&0; echo url=file:///nowhere | git credential reject
        git fetch -q {machine.remote} fixed; git checkout -qf --no-recurse-submodules FETCH_HEAD
        git -c protocol.file.allow=always submodule update --init
    """
    # Git starts a pager only for a terminal.
    ends = os.openpty()
    subprocess.run(["sh", "-c", steps], env=machine.env | env, stdin=ends[1], capture_output=True)
    for end in ends:
        os.close(end)


def test_no_config_attribute_hook_or_variable_runs_a_program_in_any_family(project, ready, tmp_path):
    def agent():
        seen["log"] = ids = [each["id"] for each in (yield git("log"))["commits"]]
        yield git("bisect_start", good=ids[-1])
        seen["found"] = (yield git("bisect_run", recipe="sound"))["first_bad"]["id"]
        yield git("bisect_reset")

        yield call("write", path="new.txt", content="new\n")
        seen["patch"] = (yield git("diff"))["patch"]
        stash = (yield git("stash_create", message="Aside"))["stash"]
        yield git("stash_show", stash=stash)
        yield git("stash_pop", stash=stash)
        yield from commit_all("New")

        onto = (yield git("log", branch="main", limit=1))["commits"][0]["id"]
        seen["conflicts"] = (yield git("rebase_start", onto=onto))["conflicts"]
        yield git("rebase_continue")
        yield call("write", path="a.txt", content="resolved\n")
        yield git("rebase_continue", resolutions=[{"path": "both", "take": "theirs"}])

        fix = (yield git("log", tag="fixed", limit=2))["commits"][0]["id"]
        yield git("worktree_create", name="old", commit=ids[-1])
        yield git("cherry_pick_start", commits=[fix], worktree="old")
        yield git("worktree_remove", name="old")
        yield git("cherry_pick_start", commits=[fix])

    def branch(name, ref, *versions):
        project.git("checkout", "-qb", name, "main")
        for files in versions:
            project.write(files)
            project.git("add", "-A")
            if ".gitmodules" in files:
                project.git("update-index", "--add", "--cacheinfo", f"160000,{root},inner")
            project.git("commit", "-qm", f"Change {' and '.join(files)}")
        project.git("push", "-q", "origin", f"HEAD:{ref}")
        project.git("checkout", "-q", "main")

    seen, traps = {}, Traps(tmp_path / "traps")
    project.commit({".gitattributes": ATTRIBUTES, "a.txt": "base\n", "both": "base\n"})
    root = project.git("rev-parse", "HEAD")
    branch("feature", "feature", {"a.txt": "feature\n", "both": "feature\n"}, {"bug": "x"}, {"n": "1"})
    module = {".gitmodules": f'[submodule "inner"]\npath = inner\nurl = {project.remote}\n'}
    large = {"big/.gitattributes": "*.bin filter=lfs\n", "big/a.bin": POINTER}
    branch("fix", "refs/tags/fixed", {"fix.txt": "fix\n"} | module | large)
    workspace = {"branch": "feature", "git": {"recipes": {"sound": "test ! -e bug"}}}
    files = WAIVED | mission(workspace=workspace) | {"a.txt": "main\n", "both": "main\n"}
    server = ready(scripted(agent), files, agent=WITH_GIT)

    config = traps.in_file(tmp_path / "config")
    places = [
        {"GIT_CONFIG_SYSTEM": config, "GIT_CONFIG_NOSYSTEM": "0"},
        {"GIT_CONFIG_GLOBAL": config, "EMAIL": "tester@example.com", "GIT_COMMITTER_NAME": "Tester"},
        traps.as_settings(),
    ]
    for env in (*places, {}):
        if not env:
            traps.in_file(project.home / "local")
        use_plain_git(project, env)
        assert traps.sprung() == {*HOOKS, *PROGRAMS}, env
    (project.home / "local").unlink()
    use_plain_git(project, traps.as_variables())
    assert traps.sprung() == {*HOOKS, *VARIABLES}

    # A shallow clone of one branch, so that all else must be fetched.
    machine = project.another()
    for file in (machine.path / ".git/config", machine.home / ".gitconfig"):
        traps.in_file(file)
    shutil.copytree(traps.folder / "hooks", machine.path / ".git/hooks", dirs_exist_ok=True)
    machine.runner("reconcile", env=places[0] | places[2] | traps.as_variables())

    assert traps.sprung() == set()
    assert re.findall(r'"error":"(\w+)', "".join(server.requests[-1].results)) == ["unresolved"]
    assert (len(seen["log"]), seen["found"]) == (4, seen["log"][1]) and "+++ b/new.txt" in seen["patch"]
    assert [each["path"] for each in seen["conflicts"]] == ["a.txt", "both"]
    results = [project.result("job-1", path) for path in ("a.txt", "both", "new.txt", "fix.txt")]
    assert results == ["resolved", "feature", "new", "fix"]
    assert project.result("job-1", "big/a.bin") == POINTER.strip()
    assert project.on_remote("rev-parse", "runner/result/job-1:inner") == root


def test_bad_requests_and_ignored_files_in_the_way_change_nothing_and_ask_nobody(project, ready):
    def error(answer):
        return (yield answer).get("error")

    def agent():
        yield call("run", command="echo stashed > made.out; rm file; mkdir file; echo mine > file/x.log")
        assert (yield from error(git("stash_create", message="All"))) == "ignored_collision"
        yield call("run", command="rm -r file")
        stash = (yield git("stash_create", message="All"))["stash"]
        yield call("run", command="echo '*.out' >> .gitignore; echo mine > made.out")
        assert (yield from error(git("stash_pop", stash=stash))) == "ignored_collision"
        yield call("run", command="rm made.out")
        assert (yield from error(git("stash_apply", stash=stash))) == "ignored_collision"
        assert "late" in (yield call("run", command="cat made.out"))

        repeated = malformed("git", '{"operation": "status", "operation": "worktree_prune"}')
        assert (yield from error(repeated)) == "invalid_request"
        assert (yield from error(git("worktree_create", name="w", force=True))) == "invalid_request"
        assert (yield from error(git("worktree_create", name="w", commit="HEAD~1"))) == "invalid_request"
        assert (yield from error(git("worktree_create", name="w", commit="0" * 40))) == "unknown_object"
        resolution = {"path": ".git/config", "take": "ours"}
        assert (yield from error(git("rebase_continue", resolutions=[resolution]))) == "unsafe_path"

    rule = {"match": {"tool": "git", "arguments": {"operation": ["stash_*"]}}, "decision": "allow"}
    files = {"specs/policy.yaml": spec("Policy", "git", rules=[rule]), ".gitignore": "*.log\n", "file": "f"}
    ready(scripted(agent), files | mission(), agent=WITH_GIT)
    # The intent is pushed between the preview and the operation, and just then the file appears.
    script(
        project.remote / "hooks/pre-receive",
        f"""cd {project.cache}/*/; grep -rqs 'effect_intended.*stash_apply' live || exit 0
        for each in $(find scratch -name .gitignore); do echo late > "${{each%/*}}/made.out"; done""",
    )
    project.runner("reconcile")

    events = project.events("job")
    intended = [
        each["data"]["arguments"]["operation"] for each in events if each["type"] == "effect_intended"
    ]
    assert intended == ["stash_create", "stash_apply"]
    assert [each["type"] for each in events if each["type"] in ("requested", "git_changed")] == [
        "git_changed"
    ]
    assert project.status("job")[:2] == ("Succeeded", "EffectNotDone")


def test_the_preview_must_still_hold_once_the_intent_is_pushed(project, ready):
    project.commit()
    project.git("push", "-q", "origin", "main:feature")
    job = mission(workspace={"branch": "feature"})
    server = ready(scripted(lambda: (yield git("rebase_start", onto=onto))), WAIVED | job, agent=WITH_GIT)
    onto = project.git("rev-parse", "main")
    # The result would then be for `feature`, and the preview said `main`.
    script(
        project.remote / "hooks/post-receive",
        f"grep -rqs effect_intended {project.cache}/*/live && git update-ref refs/heads/feature {onto}",
    )
    project.runner("reconcile")
    assert "stale_preview" in server.requests[-1].results[0] and not project.events("job", "git_changed")
