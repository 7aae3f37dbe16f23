"""A host to deploy to: a real sshd and a real systemd, with a /run and a cgroup of their own."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.git_servers import ssh_server
from tests.support.needs import need
from tests.support.project import until

BOOT = """
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mount -t tmpfs none /var/lib/systemd
mkdir -p /run/sshd /run/systemd/system /run/user/0 /var/lib/systemd/linger
touch /var/lib/systemd/linger/root
env -i HOME="$0" XDG_RUNTIME_DIR=/run/user/0 /lib/systemd/systemd --user --log-target=console \
  --default-standard-output=inherit >"$0/journal" 2>&1 &
until [ -e /run/user/0/systemd/private ]; do kill -0 $!; sleep 0.02; done
exec "$@"
"""
# Its environments begin with the packages of the tests, so the real pip needs no index.
PYTHON = """#!/bin/sh
echo "$@" >>"$HOME/commands"
[ "$3" = venv ] || exec {python} "$@"
{python} "$@" --without-pip && ln -s "$HOME"/packages/* "$4"/lib/python*/site-packages/
"""


class Host:
    def __init__(self, home, port):
        self.home, self.services = home, home / ".local/share/runner-services"
        self.known_hosts, self.config = home / "known_hosts", home / "ssh_config"
        self.known_hosts.write_text(f"[127.0.0.1]:{port} {(home / 'host_key.pub').read_text()}")
        # The last line is what many people have, and a deploy must not heed.
        self.config.write_text(
            f"Host box\nHostName 127.0.0.1\nPort {port}\nIdentityFile {home}/user_key\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nBatchMode yes\nKexAlgorithms curve25519-sha256\nGlobalKnownHostsFile none\n"
            f"UserKnownHostsFile {self.known_hosts}\nStrictHostKeyChecking no\n"
        )
        self.python = home / "ana's $(python)"
        self.python.write_text(PYTHON.format(python=shlex.quote(os.path.realpath(sys.executable))))
        self.python.chmod(0o755)
        (home / "packages").mkdir()
        for each in Path(sysconfig.get_path("purelib")).iterdir():
            if "runner" not in each.name:
                (home / "packages" / each.name).symlink_to(each)
        (home / ".bashrc").write_text(
            "printf 'Welcome!'\nexport PIP_NO_INDEX=1 PIP_NO_DEPS=1 PIP_NO_COMPILE=0\n"
        )
        self.options = ["box", "--ssh-config", str(self.config), "--python", str(self.python)]

    def run(self, command):
        words = ["ssh", "-F", self.config, "box", f"export XDG_RUNTIME_DIR=/run/user/0; {command}"]
        done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stderr
        return done.stdout.removeprefix("Welcome!")

    def pid(self, service):
        return int(self.run(f"systemctl --user show --property=MainPID --value runner-{service}"))

    def files_with(self, text):
        found = subprocess.run(["grep", "-rlF", "--exclude-dir=lib", text, self.home], capture_output=True)
        return [Path(line) for line in found.stdout.decode().splitlines()]


@contextmanager
def host_in(home):
    need("systemctl", "unshare")
    if os.geteuid():
        pytest.skip("only root can give systemd a cgroup")
    [mount, *_] = re.findall(r"(?m)^\S+ (\S+) cgroup2 ", Path("/proc/mounts").read_text())
    [own] = re.findall(r"(?m)^0::/(.*)", Path("/proc/self/cgroup").read_text())
    group = Path(tempfile.mkdtemp(prefix="host-", dir=Path(mount, own)))
    join = ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', group]
    try:
        with ssh_server(home, [*join, "unshare", "--mount", "--cgroup", "sh", "-ec", BOOT, home]) as server:
            yield Host(home, server.port)
    finally:
        (group / "cgroup.kill").write_text("1")
        until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        for folder, _, _ in os.walk(group, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
