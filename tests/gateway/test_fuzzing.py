import os
import re
import subprocess
import sys

from tests.docs.generate import ROOT
from tests.docs.routes import routes
from tests.gateway.fuzzing import SCHEMATHESIS
from tests.support.needs import need, need_sandbox


def test_no_request_gives_5xx_or_a_reply_outside_the_schema():
    need(str(SCHEMATHESIS), "unshare", "ip")
    need_sandbox()
    short = ["--phases", "fuzzing", "--max-examples", "2", "--seed", "1", "--no-shrink"]
    command = [sys.executable, "-m", "tests.gateway.fuzzing", *short]
    env = os.environ | {"COLD": "1"}  # its few commands cost less than fork servers of its own
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) >= len(routes())
