"""Projects whose remote has a long history. That takes a minute to make, so it is kept between calls."""

import shutil
import subprocess
import tempfile
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

from runner.core.locks import lock
from tests.history import synthetic
from tests.support.project import Machine, new_project

KEPT = user_cache_path("runner-benchmarks")
# As a forge's are.
SERVING = {"uploadpack.allowFilter": "true", "uploadpack.allowAnySHA1InWant": "true", "gc.auto": "0"}


def kept(name, make):
    """The bare repository of the project that `make` fills. Delete the folder `KEPT` to have it made anew."""
    KEPT.mkdir(parents=True, exist_ok=True)
    with lock(KEPT / f"{name}.lock"):
        if not (path := KEPT / f"{name}.git").exists():
            with tempfile.TemporaryDirectory(dir=KEPT) as folder:
                make(project := new_project(Path(folder)))
                project.remote.rename(path)
    return path


def edition(file):
    return sha256(Path(file).read_bytes()).hexdigest()[:8]


def history(runs):
    return kept(f"{runs}-runs-{edition(synthetic.__file__)}", lambda project: synthetic.fill(project, runs))


def project_from(repository, folder):
    """With a remote of its own, which starts as a copy."""
    shutil.copytree(repository, remote := folder / "remote.git")
    project = Machine(folder / "machine-0", remote)
    for key, value in SERVING.items():
        project.on_remote("config", key, value)
    project.git("clone", "-q", "--single-branch", f"file://{remote}", str(project.path), cwd=folder)
    return project


def add_result_branches(project):
    """One for each run, with a commit of its own, as if nobody ever deleted any."""
    runs = [path.split("/")[3] for path in project.state_files() if path.endswith("/run.yaml")]
    stream = "".join(
        f"commit refs/heads/runner/result/{run}\ncommitter runner <runner@localhost> 1 +0000\ndata 0\n"
        f"from refs/heads/main^0\nM 100644 inline result.txt\ndata {len(run)}\n{run}\n"
        for run in runs
    )
    importing = ["git", "fast-import", "--quiet"]
    subprocess.run(importing, cwd=project.remote, env=project.env, input=stream.encode(), check=True)
    project.on_remote("pack-refs", "--all")
