import pytest

from tests.support.git_servers import (
    BASIC,
    TELLTALE,
    USER,
    https_server,
    silent_server,
    ssh_command,
    ssh_server,
)
from tests.support.model_server import call
from tests.support.needs import need
from tests.support.project import crew, mission, new_project, spec
from tests.workspace.scripting import holding, run, script, steps

LOOK_AROUND = "git config -l; env; git log --oneline; echo done > out.txt"


@pytest.fixture
def https(tmp_path, project):
    with https_server(tmp_path) as server:
        project.git("config", "--global", "http.sslCAInfo", server.certificate)
        yield server


def staff(project, serve, files=None):
    server = serve(steps(run(LOOK_AROUND)))
    project.commit({"specs/crew.yaml": crew(server), **mission(), **(files or {})})
    return server


def deliver(project):
    said = [project.runner(command) for command in ("init", "reconcile")]
    assert project.result("job-1", "out.txt") == "done"
    return "".join(each.stdout + each.stderr for each in said)


def set_url(project, url):
    project.git("remote", "set-url", "origin", url)


def from_a_helper(project, https):
    (project.home / ".git-credentials").write_text(f"{https.url_with_login}\n")
    project.git("config", "--global", "credential.helper", "store")
    project.on_remote("config", "uploadpack.allowFilter", "true")
    set_url(project, https.url.replace("//", f"//{USER}@") + "/remote.git")


def from_the_url(project, https):
    project.git("config", "--global", "credential.helper", f"store --file={project.cache}/stored")
    set_url(project, f"{https.url_with_login}/remote.git")


def from_instead_of(project, https):
    project.git("config", "--global", f"url.{https.url_with_login}/.insteadOf", "forge/")
    set_url(project, "forge/remote.git")


def from_an_included_header(project, https):
    file = str(project.home / "ci.config")
    project.git("config", "-f", file, f"http.{https.url}/.extraheader", f"AUTHORIZATION: basic {BASIC}")
    project.git("config", f"includeIf.gitdir:{project.path}/.git.path", file)
    set_url(project, f"{https.url}/remote.git")


@pytest.mark.parametrize("log_in", [from_a_helper, from_the_url, from_instead_of, from_an_included_header])
def test_https_credentials_work_and_are_left_nowhere(project, serve, https, log_in):
    server = staff(project, serve)
    log_in(project, https)
    # Under Landlock a command can read the arguments of other processes, so they must hold no secret.
    project.env["GIT_TRACE"] = str(project.home / "trace")

    said = deliver(project)

    state = project.on_remote("log", "-p", "runner/state")
    seen = said + state + str(server.requests[-1].body) + (project.home / "trace").read_text()
    assert "remote.origin.url" in server.requests[-1].results[0]
    for secret in (TELLTALE, BASIC):
        assert secret not in seen
        assert holding(secret, project.cache) == []


@pytest.mark.parametrize("filters", ["true", "false"])
def test_ssh_with_the_old_protocol_resumes_a_run_whose_revision_is_no_tip(project, serve, tmp_path, filters):
    server = serve(steps(call("ask_user", question="Go on?"), run(LOOK_AROUND)))
    project.commit({"specs/crew.yaml": crew(server), **mission()})
    project.on_remote("config", "uploadpack.allowFilter", filters)
    project.runner("init")
    project.runner("reconcile")
    [request] = project.json("approvals")
    project.runner("answer", request["id"], "Yes.")

    with ssh_server(tmp_path) as ssh:
        set_url(project, f"{ssh.url}/remote.git")
        project.git("config", "core.sshCommand", ssh.command)
        project.runner("reconcile")
        keyless = project.runner(
            "status", exits=3, env={"GIT_SSH_COMMAND": ssh_command(tmp_path, "host_key")}
        )

    assert project.result("job-1", "out.txt") == "done"
    assert "Permission denied" in keyless.stderr


def test_sha256_with_spaces_a_relative_path_another_default_branch_and_a_detached_worktree(tmp_path, serve):
    project = new_project(tmp_path / "with spaces", object_format="sha256")
    staff(project, serve, {"deep/file": ""})
    project.on_remote("branch", "-m", "main", "trunk")
    set_url(project, "../../remote.git")
    project.git("worktree", "add", "--detach", "../linked tree")
    project.path = project.path.with_name("linked tree") / "deep"

    deliver(project)


@pytest.mark.parametrize("rule", ["pushurl", "pushInsteadOf"])
def test_pushes_take_their_own_address(project, serve, https, rule):
    staff(project, serve)
    project.on_remote("symbolic-ref", "HEAD", "refs/heads/unborn")
    script(project.remote / "hooks/pre-receive", 'test -n "$REMOTE_USER"')
    reading, writing = f"file://{project.remote}", f"{https.url_with_login}/remote.git"
    set_url(project, reading)
    if rule == "pushurl":
        project.git("config", "remote.origin.pushurl", writing)
    else:
        project.git("config", f"url.{writing}.pushInsteadOf", reading)

    deliver(project)


def test_state_can_live_in_another_repository(project, serve, https, tmp_path):
    project.git("init", "--bare", str(tmp_path / "state.git"), cwd=tmp_path)
    settings = spec("Settings", "default", stateRemote=f"{https.url}/state.git")
    staff(project, serve, {"specs/settings.yaml": settings})
    project.git("config", f"http.{https.url}/.extraheader", f"AUTHORIZATION: basic {BASIC}")

    deliver(project)

    assert sorted(project.refs()) == ["refs/heads/main", "refs/heads/runner/result/job-1"]
    assert "report.md" in project.git("ls-tree", "-r", "runner/state", cwd=tmp_path / "state.git")


def test_a_remote_that_refuses_or_is_not_there_is_named_with_the_cause(project, serve, https):
    server = staff(project, serve)
    project.runner("init")
    script(project.remote / "hooks/pre-receive", "echo Closed for the holidays >&2; exit 1")
    with silent_server() as closed:
        pass
    causes = {
        str(project.remote): "Closed for the holidays",
        https.url.replace("//", "//ana:wrong-password@") + "/remote.git": "Authentication failed",
        f"{https.url}/remote.git": "could not read Username",
        f"https://127.0.0.1:{closed}/remote.git": "connect",
        "../missing.git": "does not appear to be a git repository",
    }

    for url, cause in causes.items():
        set_url(project, url)
        said = project.runner("reconcile", exits=3).stderr
        assert cause in " ".join(said.split())
        assert "wrong-password" not in said and "objects:" not in said
    assert server.requests == []


@pytest.mark.parametrize("scheme", ["https", "ssh"])
def test_a_silent_remote_is_given_up(project, tmp_path, scheme):
    if scheme == "ssh":
        need("ssh")
    with silent_server() as port:
        set_url(project, f"{scheme}://127.0.0.1:{port}/remote.git")
        env = {"RUNNER_GIT_TIMEOUT": "1", "GIT_SSH_COMMAND": ssh_command(tmp_path)}

        assert "silent for 1 s" in project.runner("reconcile", exits=3, env=env).stderr
