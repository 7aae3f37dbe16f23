"""A decoy process stands in for the runner."""

import subprocess
import sys

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and Linux's calls")


@pytest.fixture
def decoy():
    with subprocess.Popen(["/bin/sleep", "120"], env={"API_KEY": "decoy"}) as process:
        yield process
        process.kill()


def test_cannot_be_signalled(confined, decoy):
    assert confined.run(f"kill -KILL {decoy.pid}").exit_code == 1
    assert decoy.poll() is None


@linux_only
@pytest.mark.parametrize("part", ["environ", "mem"])  # opening `mem` takes the right to trace
def test_cannot_be_read(confined, decoy, part):
    assert confined.refusal(f"open('/proc/{decoy.pid}/{part}')")


@linux_only
def test_cannot_be_given_limits(confined, decoy):
    assert confined.refusal(f"import resource as r; r.prlimit({decoy.pid}, r.RLIMIT_CORE, (0, 0))")


@linux_only
def test_a_command_has_no_privileges_and_can_get_none(confined):
    outcome = confined.run("grep -E 'CapEff|NoNewPrivs' /proc/self/status; unshare --user true 2>/dev/null")
    assert outcome.output.split() == ["CapEff:", "0" * 16, "NoNewPrivs:", "1"]
    assert outcome.exit_code == 1
