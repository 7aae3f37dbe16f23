import hashlib

import pytest

from tests.support.git_servers import TELLTALE, https_server
from tests.support.model_server import call
from tests.support.needs import need
from tests.support.project import crew, mission, new_project
from tests.workspace.scripting import files_in, holding, run, steps, write

IN_LFS = "*.bin filter=lfs diff=lfs merge=lfs -text\n"


@pytest.fixture
def https(tmp_path, project):
    with https_server(tmp_path) as server:
        project.git("config", "--global", "http.sslCAInfo", server.certificate)
        project.git("config", "--global", "lfs.locksverify", "false")
        yield server


def publish(project, site, name, files, submodule=None):
    """Makes the repository `name` beside the project's remote."""
    folder = project.home / name
    project.git("init", "-q", "--bare", "-b", "main", str(project.remote.with_name(f"{name}.git")))
    project.git("clone", "-q", f"{site}/{name}.git", str(folder))
    for path, content in files.items():
        (folder / path).write_text(content)
    if submodule:
        project.git("submodule", "add", f"../{submodule}.git", submodule, cwd=folder)
    project.git("lfs", "install", cwd=folder)
    for command in ("add -A", "commit -m First", "push origin HEAD:main"):
        project.git(*command.split(), cwd=folder)


@pytest.mark.parametrize("over_https", [False, True])
def test_submodules_and_lfs_files_are_present_and_changes_go_where_they_can(
    project, ready, https, over_https
):
    need("git-lfs")
    site = https.url_with_login if over_https else str(project.remote.parent)
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("remote", "set-url", "origin", f"{site}/remote.git")
    publish(project, site, "inner", {".gitattributes": IN_LFS, "deep.bin": "deep\n"})
    publish(project, site, "lib", {"code": "library\n"}, submodule="inner")
    project.git("submodule", "add", "../lib.git", "vendor/lib")
    project.git("lfs", "install")
    replies = [
        call("read", path="data.bin") + call("read", path="vendor/lib/inner/deep.bin"),
        run("git status --short; touch same.bin; echo new > data.bin; echo added > added.bin"),
        run("echo patched > vendor/lib/code") + write("vendor/lib/code"),
    ]
    check = (
        "grep -x library vendor/lib/code && grep -x deep vendor/lib/inner/deep.bin && grep -x new data.bin"
    )
    files = {".gitattributes": IN_LFS, "data.bin": "large\n", "same.bin": "same\n", **mission(checks=[check])}
    server = ready(steps(*replies), files)

    assert "ChecksPassed" in project.runner("reconcile").stdout

    data, deep, status, by_command, by_tool = server.requests[-1].results
    assert "large" in data and "deep" in deep and "git-lfs" not in data + deep
    assert status == "Exit code 0. No output."
    assert "will not be delivered:\nvendor/lib/code is in a submodule" in by_command
    assert "is in a submodule" in by_tool
    assert project.changed("job-1") == ["added.bin", "data.bin"]
    oid = hashlib.sha256(b"new\n").hexdigest()
    assert f"oid sha256:{oid}" in project.result("job-1", "data.bin")
    on_disk = project.remote / "lfs/objects" / oid[:2] / oid[2:4] / oid
    assert (https.lfs[oid] if over_https else on_disk.read_bytes()) == b"new\n"
    assert holding(TELLTALE, project.cache) == []


def test_a_missing_lfs_object_stops_the_run_and_leaves_no_credential(project, ready, https):
    need("git-lfs")
    project.git("remote", "set-url", "origin", f"{https.url_with_login}/remote.git")
    project.git("lfs", "install")
    project.git("config", "lfs.transfer.maxretries", "1")
    ready(steps(run("cat data.bin")), {".gitattributes": IN_LFS, "data.bin": "large\n", **mission()})
    https.lfs.clear()

    done = project.runner("reconcile", exits=3)

    assert "git lfs failed" in done.stdout + done.stderr
    assert TELLTALE not in done.stdout + done.stderr
    assert holding(TELLTALE, project.cache) == []


def test_without_a_remote_lfs_objects_go_to_the_checkouts_own_store(tmp_path, serve):
    need("git-lfs")
    project = new_project(tmp_path, with_remote=False)
    project.git("lfs", "install", "--skip-repo")
    server = serve(steps(run("tr a-z A-Z < data.bin > new.bin")))
    project.commit(
        {"specs/crew.yaml": crew(server), ".gitattributes": IN_LFS, "data.bin": "large", **mission()}
    )
    project.runner("init")

    project.runner("reconcile")

    assert hashlib.sha256(b"LARGE").hexdigest() in project.result("job-1", "new.bin")
    assert b"LARGE" in files_in(project.path / ".git/lfs/objects").values()
