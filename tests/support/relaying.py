"""`runner relay` on loopback."""

from contextlib import contextmanager

from tests.support.git_servers import silent_server
from tests.support.project import spec

SECRET = {"RUNNER_RELAY_SECRET": "only-for-tests-0123456789abcdef-0123456789"}


def relay_settings(**more):
    """Settings that name a free port, and the variables that go with them."""
    with silent_server() as port:
        relay = {"address": f"127.0.0.1:{port}", "secret": {"env": "RUNNER_RELAY_SECRET"}}
    return spec("Settings", "default", relay=relay, **more), SECRET


@contextmanager
def relaying(machine, cold=False):
    with machine.start("relay", cold=cold) as process:
        try:
            assert "Relaying" in (line := process.stderr.readline()), line + process.stderr.read()
            yield process
        finally:
            process.kill()
