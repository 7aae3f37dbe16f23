import asyncio
import os
import shlex
import sys
from pathlib import Path

import pytest

from runner.sandbox import landlock
from runner.sandbox.command import Command
from tests.sandbox.opening import sandbox_named
from tests.support.containers import podman_with_image
from tests.support.needs import need_sandbox

CONFINED = ["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock", "oldest-landlock"]
if os.environ.get("SANDBOX") == "podman":  # test_rootless.py sets it, for a user who is not root
    CONFINED = ["podman"]


class Machine:
    """A user's home, checkout and cache, made for one test."""

    def __init__(self, root, setting):
        self.root, self.setting = root, setting
        self.home, self.checkout, self.cache = root / "home", root / "home/checkout", root / "home/cache"
        self.folder = self.cache / 'work "space",ro'
        self.toolchains = []
        self.checkout.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(parents=True, exist_ok=True)

    def file(self, path, text="decoy", mode=0o644):
        path = (self.home / path).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def program(self, path, script):
        return self.file(path, f"#!/bin/sh\n{script}\n", 0o755)

    def sandbox(self):
        return sandbox_named(self.setting, self.cache, self.toolchains, [self.checkout, self.cache])

    def command(self, script, timeout=20, **options):
        return Command(script, self.folder, timeout, **options)

    def run(self, script, **options):
        return asyncio.run(self.sandbox().run(self.command(script, **options)))

    def python(self, code, **options):
        return self.run(f"python3 -S -c {shlex.quote(code)}", **options)

    def refusal(self, code, **options):
        """The name of the OSError that `code` raises, or None."""
        guarded = f"import os, socket\ntry: {code}\nexcept OSError as error: print(type(error).__name__)"
        outcome = self.python(guarded, **options)
        assert outcome.exit_code == 0, outcome.output
        return outcome.output.strip() or None

    def can_read(self, *paths, **options):
        tries = (f"cat {shlex.quote(str(path))} >/dev/null 2>&1; echo $?" for path in paths)
        codes = self.run("\n".join(tries), **options).output.split()
        return [path for path, code in zip(paths, codes, strict=True) if code == "0"]


@pytest.fixture(scope="session")
def podman():
    with podman_with_image() as engine:
        yield engine
        assert engine.containers() == []


@pytest.fixture
def make_machine(tmp_path, monkeypatch, request):
    def make(setting):
        if setting == "podman":
            for name, value in request.getfixturevalue("podman").env.items():
                monkeypatch.setenv(name, value)
        elif setting in CONFINED:
            need_sandbox(setting.removeprefix("oldest-"))
        if setting == "oldest-landlock":
            monkeypatch.setattr(landlock, "kernel_abi", lambda: landlock.OLDEST_ABI)
        machine = Machine(tmp_path.resolve(), setting.removeprefix("oldest-"))
        monkeypatch.setenv("HOME", str(machine.home))
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.defpath}")
        return machine

    return make


@pytest.fixture(params=CONFINED)
def confined(request, make_machine):
    return make_machine(request.param)


@pytest.fixture(params=[*(name for name in CONFINED if name != "oldest-landlock"), "unconfined"])
def machine(request, make_machine):
    return make_machine(request.param)


@pytest.fixture(params=["podman" if "podman" in CONFINED else "bubblewrap"])
def namespaced(request, make_machine):
    return make_machine(request.param)


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
