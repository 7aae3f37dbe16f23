"""podman with a store of its own, and an image made of this machine's programs, so that nothing is pulled."""

import io
import os
import re
import shutil
import signal
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from runner.sandbox.containers.records import Records
from tests.support.needs import need

IMAGE = "localhost/tests:1"
PROGRAMS = """
sh bash python3 git cat chgrp chmod cp env grep head id ln ls mkdir mktemp mv rm sed sleep stty tar touch true
unshare yes
"""
UNUSED = re.compile(r"/(config-3[^/]*|distutils|ensurepip|lib2to3|pydoc_data|test|unittest|xml)$")
# Stands in for `python -m venv FOLDER`, with a pip that installs nothing and notes what it was asked.
PYTHON = b"""#!/bin/sh
mkdir -p "$3/bin" && echo 'echo "$@" > "$0.asked"' > "$3/bin/pip" && chmod +x "$3/bin/pip"
"""
SETTINGS = {
    "CONTAINERS_CONF": """
        [containers]
        default_ulimits = []
        [engine]
        runtime = "runc"
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        lock_type = "file"
        tmp_dir = "{folder}/tmp"
        [network]
        network_config_dir = "{folder}/networks"
    """,
    "CONTAINERS_STORAGE_CONF": """
        [storage]
        driver = "overlay"
        runroot = "{runtime}/run"
        graphroot = "{folder}/store"
        rootless_storage_path = "{folder}/store"
    """,
}


class Podman:
    def __init__(self, folder, runtime):
        self.env = {"XDG_RUNTIME_DIR": runtime, "DOCKER_HOST": f"unix://{folder}/no-docker"}
        for name, text in SETTINGS.items():
            (folder / name).write_text(text.format(folder=folder, runtime=runtime))
            self.env[name] = str(folder / name)
        self._own = self.env | {"HOME": str(folder), "PATH": f"{os.defpath}:/usr/sbin"}

    def __call__(self, *words, **options):
        done = subprocess.run(["podman", *words], env=self._own, capture_output=True, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def containers(self):
        return self("ps", "--all", "--format", "{{.Names}}").split()


@contextmanager
def podman_with_image():
    need("podman", "runc", "/usr/bin/python3")
    folder = Path(tempfile.mkdtemp())
    # Not in TMPDIR: if its runroot has over 50 characters, podman 4.3 never sees a container end.
    runtime = tempfile.mkdtemp(dir="/tmp")
    podman = Podman(folder, runtime)
    try:
        made = podman("import", "--change", "ENV OF_IMAGE=yes", "-", IMAGE, input=_files())
        podman.env["TESTS_IMAGE"] = made.strip()
        yield podman
    finally:
        podman("rm", "--all", "--force")
        podman("rmi", "--all", "--force")
        with suppress(FileNotFoundError):  # without root, a process keeps its user namespace
            os.kill(int((folder / "tmp/pause.pid").read_text()), signal.SIGKILL)
        subprocess.run(["umount", "--quiet", folder / "store/overlay"], capture_output=True)
        shutil.rmtree(folder)
        shutil.rmtree(runtime)


def new_record(cache, run, **facts):
    usual = {"run": run, "run_started_at": None, "engine": "podman", "command": "true", "timeout": None}
    return Records(cache).new(run, usual | {"image": IMAGE, "image_id": "sha256:0"} | facts)


def _files():
    programs = [f"/usr/bin/{name}" for name in PROGRAMS.split()]
    library = Path("/usr/lib", Path("/usr/bin/python3").resolve().name)
    linked = subprocess.check_output(["ldd", *programs, *library.glob("lib-dynload/_[acm][stu]*")], text=True)
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w", dereference=True) as archive:
        for path in {*programs, *re.findall(r"(/\S+) \(", linked), "/bin/sh", "/etc/passwd", str(library)}:
            archive.add(path, filter=lambda entry: None if UNUSED.search(entry.name) else entry)
        python = tarfile.TarInfo("usr/bin/python")
        python.size, python.mode = len(PYTHON), 0o755
        archive.addfile(python, io.BytesIO(PYTHON))
    return content.getvalue()
