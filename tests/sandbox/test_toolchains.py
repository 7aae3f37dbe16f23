import subprocess
import sys

import pytest

from runner.core.errors import RunnerError
from runner.sandbox.command import Outcome


def test_a_shim_finds_its_manager_though_home_differs(confined, on_path, monkeypatch):
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    confined.program(".rustup/toolchains/stable/cargo", "echo real")
    shim = confined.program(".cargo/bin/cargo", "exec ${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/cargo")
    on_path(shim.parent)
    assert confined.run("cargo") == Outcome(0, "real\n")


def test_the_default_versions_are_in_home(confined):
    confined.file(".tool-versions", "nodejs 22")
    assert confined.run("cat ~/.tool-versions") == Outcome(0, "nodejs 22")


def test_links_on_path_bring_their_installation_and_no_more(confined, on_path):
    data = confined.file(".local/share/pipx/tool-1/data", "from the tool")
    confined.file(".local/share/pipx/tool-1/pyvenv.cfg", "")
    confined.program(".local/share/pipx/tool-1/bin/tool", f"cat {data}")
    (data.parent.parent / "current").symlink_to("tool-1")
    (confined.home / ".local/bin").mkdir()
    (confined.home / ".local/bin/tool").symlink_to("../share/pipx/current/bin/tool")
    on_path(confined.home / ".local/bin")
    assert confined.run("tool") == Outcome(0, "from the tool")
    assert confined.can_read(confined.file(".local/share/keyrings/login")) == []


def test_of_the_checkout_only_a_venv_shows(confined, on_path):
    venv = confined.checkout / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    private = [confined.file("checkout/.env"), confined.program("checkout/bin/deploy", "")]
    on_path(confined.checkout / "bin")
    on_path(venv / "bin")
    assert confined.run("python -c 'import sys, json; print(sys.prefix)'") == Outcome(0, f"{venv}\n")
    assert confined.can_read(*private) == []


def test_a_wide_path_entry_does_not_open_the_home(confined, on_path):
    tool = confined.program("bin/tool", "")
    private = [confined.file("notes"), confined.file("project/notes"), confined.file("../beside")]
    confined.program("project/bin/tool", "")
    for entry in tool.parent, confined.home, confined.root, confined.home / "project/bin", ".":
        on_path(entry)
    assert confined.can_read(tool, *private) == [tool]


@pytest.mark.parametrize("name", ["~", "/", "tools", "~no-such-user/tools"])
def test_a_named_toolchain_must_be_a_folder_of_its_own(make_machine, name):
    machine = make_machine("auto")
    machine.toolchains = [name]
    with pytest.raises(RunnerError, match="toolchain"):
        machine.sandbox()
