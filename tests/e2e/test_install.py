"""The package works outside the checkout, from a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.project import Machine

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_installed_package_runs_the_demo(tmp_path):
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

    uv("build", "--wheel", machine.path, "--out-dir", "dist")
    uv("pip", "install", "--no-deps", "--target", tmp_path / "wheel", *tmp_path.glob("dist/*.whl"))
    uv("pip", "install", "--no-deps", "--target", target, f"git+file://{machine.path}")
    assert files_in(tmp_path / "wheel/runner") == files_in(target / "runner")
    shutil.rmtree(machine.path)
    env = machine.env | {"PYTHONPATH": str(target), "PYTHONVERBOSE": "1"}

    done = subprocess.run(
        [target / "bin/runner", "demo", "demo"], env=env, cwd=tmp_path, capture_output=True, text=True
    )

    assert (done.returncode, "Succeeded" in done.stdout) == (0, True)
    assert f"{target}/runner/mission/advance.py" in done.stderr
    assert f"{ROOT}{os.sep}runner" not in done.stderr
