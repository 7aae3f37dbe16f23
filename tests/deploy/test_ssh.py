"""`runner deploy`, against a real sshd and a real systemd."""

import json
import os
import signal
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

import runner
from tests.support.deploying import DEPLOYS, WITH_DEPLOY
from tests.support.hosts import host_in
from tests.support.models import writes
from tests.support.project import mission, spec, until

TELLTALE = "s3cr3t-of-the-test"
SECRET = f"{TELLTALE} \"a\" 'b' $HOME `id` %h \\n \\\n# é;"
WATCHER = "remote-watcher"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with host_in(tmp_path_factory.mktemp("host")) as host:
        yield host


@pytest.fixture
def host(machine):
    known = machine.known_hosts.read_text()
    yield machine
    machine.known_hosts.write_text(known)


def deploy(project, host, *words, verb="ssh", **options):
    """By what was checked."""
    done = project.runner("deploy", verb, *host.options, "--json", *words, **options)
    assert TELLTALE not in done.stdout + done.stderr
    assert done.stdout, done.stderr
    return {each["check"]: each for each in json.loads(done.stdout)}


def test_a_service_is_installed_upgraded_kept_through_failures_and_removed(project, ready, host, outside):
    go = outside.folder / "go"
    script = f'printf %s "$TOKEN" >{outside.folder}/got; until [ -e {go} ]; do sleep 0.1; done'
    tool = outside.tool(script, env={"TOKEN": {"env": "SHIP_TOKEN"}}, approval="never", timeout="20m")
    ready(DEPLOYS, tool | mission(), agent=WITH_DEPLOY)

    found = deploy(project, host, "--env", "SHIP_TOKEN", env={"SHIP_TOKEN": SECRET})
    assert found[f"service {WATCHER}"]["detail"] == "up: runner reconcile --watch"
    assert found["sandbox"]["detail"].startswith("commands run under bubblewrap")
    until(lambda: outside.versions and (outside.folder / "got").exists())
    assert until((outside.folder / "got").read_text) == SECRET
    [installed] = host.services.glob("programs/*/lib/*/site-packages/runner")
    assert (installed / "cli/deploy.py").read_text() == Path(runner.__path__[0], "cli/deploy.py").read_text()
    assert f"pydantic=={version('pydantic')}\n" in (installed.parents[3] / "constraints.txt").read_text()
    assert {(file.name, file.stat().st_mode & 0o777) for file in host.files_with(TELLTALE)} == {
        ("environment", 0o600),
        ("record.json", 0o600),
    }
    assert TELLTALE not in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True, errors="replace")
    shown = host.run(f"systemctl --user show runner-{WATCHER}")
    assert TELLTALE not in shown
    assert host.run(f"systemd-analyze --user verify runner-{WATCHER}.service 2>&1") == ""
    assert {"TimeoutStopUSec=21min", "UnitFileState=enabled"} <= set(shown.splitlines())

    # The Tool is under way, the secret is not given again, and the connection is lost in the switch.
    first = host.pid(WATCHER)
    with project.start(
        "deploy", "ssh", *host.options, "--", "--poll", "1s", start_new_session=True
    ) as upgrade:
        until(lambda: "deactivating" in host.run(f"systemctl --user show -p ActiveState runner-{WATCHER}"))
        os.killpg(upgrade.pid, signal.SIGKILL)
    go.touch()
    until(lambda: len([*host.services.glob("services/*/*")]) == 1)
    second = host.pid(WATCHER)
    assert second not in (0, first)
    assert Path(f"/proc/{second}/cmdline").read_text().endswith("--poll\0001s\0")
    until(
        lambda: "runner/state" in project.git("ls-remote") and "Succeeded" in project.state_file("run.yaml")
    )
    assert outside.versions == ["1.4"] and len(host.files_with(TELLTALE)) == 2

    # A trial that fails, and another repository with the same name, do not even restart it.
    project.commit(
        {"specs/settings.yaml": spec("Settings", "default", forge={"token": {"env": "BOT_TOKEN"}})}
    )
    lacking = deploy(project, host, exits=3)
    assert "--env BOT_TOKEN" in lacking["secret BOT_TOKEN"]["advice"]
    assert lacking["left as it was"]["detail"] == f"{WATCHER} is up"
    other = deploy(project, host, "--origin", "/elsewhere/remote.git", exits=3)
    assert f"works for {project.remote}" in other["name"]["detail"]
    project.git("remote", "set-url", "origin", "/elsewhere/remote.git")
    assert f"--name {WATCHER}" in deploy(project, host, verb="undeploy", exits=3)["name"]["advice"]
    project.git("remote", "set-url", "origin", str(project.remote))
    project.runner("deploy", "undeploy", *host.options, "--name", "", exits=2)
    assert host.pid(WATCHER) == second

    # What passes the trial and then does not start is taken back.
    failed = deploy(project, host, "--without", "BOT_TOKEN", "--", "--poll", '$HOME %h "; \\', exits=3)
    assert "--poll" in failed["start"]["detail"] and '$HOME %h "; \\' in failed["start"]["detail"]
    checked = deploy(project, host, verb="check")
    assert checked[f"service {WATCHER}"]["detail"].endswith("runner reconcile --watch --poll 1s")
    assert {"system", "python", "git", "sandbox", "service manager", "disk"} < checked.keys()

    third = host.pid(WATCHER)
    assert (
        WATCHER in deploy(project, host, "--name", "typo", verb="undeploy", exits=3)["service typo"]["advice"]
    )
    deploy(project, host, verb="undeploy")
    assert not Path(f"/proc/{third}").exists()
    assert not [
        *host.services.glob("*/*"),
        *host.home.glob(".config/**/runner-*"),
        *host.files_with(TELLTALE),
    ]


@pytest.mark.parametrize("state", ["is not known", "has changed"])
def test_a_host_whose_key_is_not_the_known_one_gets_nothing(project, host, state):
    place, other = host.known_hosts.read_text().split()[0], (host.home / "user_key.pub").read_text()
    host.known_hosts.write_text(known := f"{place} {other}" if state == "has changed" else "")
    (commands := host.home / "commands").write_text("")

    said = project.runner("deploy", "check", *host.options, exits=3).stderr

    assert f"The host key of box {state}" in said and "ssh-keygen -lf" in said
    assert (commands.read_text(), host.known_hosts.read_text()) == ("", known)


def test_a_host_that_would_end_the_service_at_logout_is_refused(project, host):
    host.run("mv /var/lib/systemd/linger/root /var/lib/systemd/linger/nobody")
    try:
        found = deploy(project, host, verb="check", exits=3)
    finally:
        host.run("mv /var/lib/systemd/linger/nobody /var/lib/systemd/linger/root")
    assert "loginctl enable-linger root" in found["service manager"]["advice"]


def test_a_missing_python_is_named(project, host):
    said = project.runner("deploy", "check", *host.options, "--python", "python9", exits=3).stderr
    assert "python9 on box is not installed" in said


def test_bad_input_ends_before_any_connection(project, ready, host):
    ready(writes(), mission(team="dev") | mission("lone"))
    (commands := host.home / "commands").write_text("")
    for words, said in [
        (["box", "--env", f"KEY={TELLTALE}"], "and no value"),
        (["box", "--env", "UNSET_KEY"], "UNSET_KEY, which is not set"),
        (["box", "--env", "AB12CD34EF56"], "names a variable, which"),
        (["box", "--origin", f"https://ana:{TELLTALE}@127.0.0.1/a.git"], "without a login"),
        (["box", "--name", "../x"], "cannot be the name"),
        (["box", "--name", ""], "cannot be the name"),
        (["box", "--team", "deb"], "They have: dev."),
        (["box", "--team", "dev", "--role", "worker"], "Give the Team and all its missions"),
        (["box", "--", "--pol", "1s"], "No such option"),
        (["box", "--", "--poll", "1s\nUser=x"], "invisible character"),
        (["box", "--role", "gateway", "--", "--link"], "--link cannot be"),
        (["--", "-v"], "not the name of a host"),
        (["box;true"], "not the name of a host"),
    ]:
        done = project.runner("deploy", "ssh", *host.options[1:], *words, exits=2)
        assert said in done.stderr and TELLTALE not in done.stderr
    assert commands.read_text() == ""
