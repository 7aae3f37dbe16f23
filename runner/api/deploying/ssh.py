"""Has `on_host.py` carry out an order on a host. The program and the order both travel on standard input."""

import json
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.api.deploying import on_host
from runner.api.findings import Finding
from runner.core.errors import RunnerError, UsageError
from runner.core.text import one_line

# These outrank ssh's configuration. A shared connection would skip the check of the key, and a forwarded
# agent would let the host reach a remote that its service cannot.
OPTIONS = (
    *("StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no", "ControlPath=none"),
    *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none", "RequestTTY=no"),
    *("ConnectTimeout=30", "ServerAliveInterval=15", "LogLevel=ERROR"),
)
_HOST = re.compile(r"(ssh://)?(\w[\w.@-]*@)?(\w[\w.:-]*|\[[0-9a-fA-F:]+\](:\d+)?)", re.ASCII)
_SSH_FAILED, _NO_SUCH_COMMAND, _TOO_OLD = 255, 127, 90
# Any Python can run this, and any login shell can read it.
_LOADER = (
    f"import json, sys; sys.version_info < (3, 11) and sys.exit({_TOO_OLD}); "
    'order = json.load(sys.stdin); exec(order.pop("source")); carry_out(order)'
)


@dataclass(frozen=True)
class Host:
    name: str
    config: Path | None = None
    python: str = "python3"

    def __post_init__(self) -> None:
        # Ssh hands the name to the shell of a ProxyCommand. It is not repeated, since it may hold a password.
        if not _HOST.fullmatch(self.name) or re.fullmatch(r"[^:]*:\d+", self.name):
            advice = "Write HOST, USER@HOST, ssh://USER@HOST:PORT, or a Host of ssh's configuration."
            raise UsageError("That is not the name of a host.", advice)

    def ask(self, verb: str, order: Mapping[str, object]) -> Iterator[Finding]:
        options = [*(["-F", str(self.config)] if self.config else []), *(f"-o{each}" for each in OPTIONS)]
        command = ["ssh", *options, "--", self.name, shlex.join([self.python, "-I", "-c", _LOADER])]
        message = json.dumps({"source": Path(on_host.__file__).read_text(), "verb": verb, **order}).encode()
        with tempfile.TemporaryFile() as errors:
            try:
                ssh = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
            except FileNotFoundError:
                raise RunnerError("ssh is not installed.", "Install the OpenSSH client.") from None
            has_ended = False
            with ssh:
                assert ssh.stdin and ssh.stdout
                with suppress(BrokenPipeError), ssh.stdin:
                    ssh.stdin.write(message)
                for line in ssh.stdout:
                    # A login script may print too.
                    if said := line.decode(errors="replace").partition(on_host.MARK)[2]:
                        if found := json.loads(said):
                            yield Finding(**found)
                        has_ended = not found
            if not has_ended:
                errors.seek(0)
                raise self._fault(ssh.returncode, errors.read().decode(errors="replace"))

    def _fault(self, code: int, said: str) -> RunnerError:
        if code in (_NO_SUCH_COMMAND, _TOO_OLD):
            lack = "is older than 3.11" if code == _TOO_OLD else "is not installed"
            advice = "Install Python 3.11 or newer there, and give its name with --python."
            return RunnerError(f"{self.python} on {self.name} {lack}.", advice)
        if code == _SSH_FAILED and "Host key verification failed" in said:
            return self._untrusted(said)
        return RunnerError(
            f"The session with {self.name} failed: {one_line(said[-500:], 500) or f'exit status {code}'}",
            f"Check that `ssh {self.name}` gives you a shell. `runner deploy check` shows what runs there.",
        )

    def _untrusted(self, said: str) -> RunnerError:
        compare = "the one that `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints on its own console"
        if "you have requested strict checking" in said and "has changed" not in said:
            return RunnerError(
                f"The host key of {self.name} is not known, so nothing was sent.",
                f"Run `ssh {self.name}` once, and accept the fingerprint only if it is {compare}.",
            )
        shown = re.search(r"SHA256:[\w+/]+", said)
        return RunnerError(
            f"The host key of {self.name} has changed or is revoked, so nothing was sent."
            + (f" It is now {shown[0]}." if shown else ""),
            f"Somebody may be in between. If that is {compare}, remove the old key with `ssh-keygen -R`, "
            f"and run `ssh {self.name}` once.",
        )
