"""The package works outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import Machine

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_demo(tmp_path, source):
    machine, target = Machine(tmp_path), tmp_path / "installed"
    for name in ("runner", "templates"):
        shutil.copytree(ROOT / name, machine.path / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, machine.path)
    machine.git("init", "-q")
    machine.commit()

    def uv(*args):
        options = ["--quiet", "--offline", "--no-build-isolation", "--python", sys.executable]
        subprocess.run([UV, *args, *options], env=machine.env, check=True, cwd=tmp_path)

    if source == "wheel":
        uv("build", "--wheel", machine.path, "--out-dir", "dist")
    package = next(tmp_path.glob("dist/*.whl")) if source == "wheel" else f"git+file://{machine.path}"
    uv("pip", "install", "--no-deps", "--target", target, package)
    shutil.rmtree(machine.path)
    env = machine.env | {"PYTHONPATH": str(target), "PYTHONVERBOSE": "1"}

    done = subprocess.run(
        [target / "bin/runner", "demo", "demo"], env=env, cwd=tmp_path, capture_output=True, text=True
    )

    assert (done.returncode, "Succeeded" in done.stdout) == (0, True)
    assert f"{target}/runner/mission/advance.py" in done.stderr
    assert f"{ROOT}{os.sep}runner" not in done.stderr
