"""Runs schemathesis against a gateway with real runs: `python -m tests.gateway.fuzzing [OPTION]…`.

The options are those of `schemathesis run`. A fuzzed admin can write a spec with any address, so the
gateway, its model server and the fuzzer all run in a network of their own, which has only loopback.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.needs import PROGRAMS, find

SCHEMATHESIS = PROGRAMS.parent / "schemathesis/bin/schemathesis"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
INSIDE = "--inside"


def fuzz(folder, options):
    from tests.gateway.stage import rightful_calls, staged
    from tests.support.serving import secret_of

    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with staged(folder) as gateway:
        real = {
            name: {each: value for each, value in arguments.items() if isinstance(value, str | int)}
            for name, arguments in rightful_calls(gateway).items()
        }
        command = [SCHEMATHESIS, "run", f"{gateway.url}/openapi.json", "--checks", CHECKS, "--no-color"]
        command += ["--header", f"Authorization: Bearer {secret_of('root')}", "--warnings", "off"]
        command += ["--generation-with-security-parameters", "false", "--generation-database", "none"]
        command += ["--suppress-health-check", "all", "--request-timeout", "120"]
        command += ["--exclude-operation-id", "stream_events"]  # which never ends
        env = {
            "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("fuzzing_hooks.py")),
            "REAL": json.dumps(real),
        }
        status = subprocess.run([*command, *options], cwd=folder, env=env).returncode
        # Or else it has been sending with a dead token, or not at all.
        assert len(gateway.as_("root").get("/v1/runs").json()["items"]) >= len(gateway.runs)
        assert "Traceback" not in gateway.log, gateway.log
        return status


if __name__ == "__main__":
    if sys.argv[1:2] != [INSIDE]:
        again = shlex.join([sys.executable, "-m", __spec__.name, INSIDE, *sys.argv[1:]])
        os.execvp("unshare", ["unshare", "-rn", "sh", "-c", f"{find('ip')} link set lo up && exec {again}"])
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(fuzz(Path(folder), sys.argv[2:]))
