"""Runs the other sandboxes' tests against podman, as an ordinary user."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.needs import need

ROOT = Path(__file__).parents[2]
FILES = ("running", "files", "reaping", "network", "other_processes", "attaching", "hosts")
# They are about the machine's toolchains, of which a container sees none.
NOT_FOR_AN_IMAGE = ("toolchain", "private_system_files")


def as_ordinary_user():
    """The start of a command. If Python or the checkout lies in root's home, it sees only them there."""
    if os.geteuid():
        return []
    needed = dict.fromkeys(each.resolve() for each in (Path(sys.base_prefix), ROOT))
    closed = {path: above for path in needed for above in path.parents if not above.stat().st_mode & 0o001}
    opening = [f"exec {5 + n}<{shlex.quote(str(path))}" for n, path in enumerate(closed)]
    covering = [f"mount -t tmpfs -o mode=755 tmpfs {shlex.quote(str(each))}" for each in set(closed.values())]
    showing = [
        f"mount --mkdir --no-canonicalize --bind /proc/self/fd/{5 + n} {shlex.quote(str(path))}"
        for n, path in enumerate(closed)
    ]
    become = 'exec setpriv --reuid=nobody --regid=nogroup --clear-groups "$@" 5<&- 6<&-'
    return ["unshare", "--mount", "sh", "-ec", "\n".join([*opening, *covering, *showing, become]), "sh"]


def test_rootless_podman_passes_the_same_tests():
    need("podman", "runc")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        env = {
            "PATH": f"{os.defpath}:/usr/sbin",
            "HOME": folder,
            "TMPDIR": folder,
            "SANDBOX": "podman",
            "CI": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        chosen = " and not ".join(["podman", *NOT_FOR_AN_IMAGE])
        files = [f"tests/sandbox/test_{name}.py" for name in FILES]
        pytest = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", "--tb=short", "-k", chosen]
        words = [*as_ordinary_user(), *pytest, "--confcutdir=tests/sandbox", *files]
        done = subprocess.run(words, cwd=ROOT, env=env, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
