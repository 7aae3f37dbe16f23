"""A gateway on loopback, started as a person would, and callers with tokens."""

import hashlib
import re
import tempfile

import httpx
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.project import spec

_KEY = Ed25519PrivateKey.generate()
PRIVATE = _KEY.private_bytes(
    serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
).decode()
PUBLIC = (
    _KEY.public_key()
    .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    .decode()
)
OWNERS = ["read", "submit", "approve", "signal", "control", "exec"]
ROOMY = {"requests": 10**6, "writes": 10**6, "failedSignIns": 10**6}  # a test may poll


def secret_of(name):
    return f"rnr_secret_of_{name}"


def token(name, scopes=OWNERS, **fields):
    digest = "sha256:" + hashlib.sha256(secret_of(name).encode()).hexdigest()
    return spec(
        "Token", name, **{"hash": digest, "principal": name, "scopes": scopes, "missions": ["*"]} | fields
    )


def gateway_specs(*tokens, settings=None, **gateway):
    """By default, the tokens are those of `ana`, `bo` and the admin `root`."""
    gateway = {"key": {"env": "RUNNER_GATEWAY_KEY"}, "publicKeys": [PUBLIC], "limits": ROOMY} | gateway
    tokens = tokens or (token("ana"), token("bo"), token("root", ["admin"]))
    return {"specs/gateway.yaml": [spec("Settings", "default", gateway=gateway, **settings or {}), *tokens]}


class Gateway:
    def __init__(self, machine, *options, env=None):
        self.project, self._log = machine, tempfile.TemporaryFile("a+", dir=machine.home)  # noqa: SIM115
        env = {"RUNNER_GATEWAY_KEY": PRIVATE} if env is None else env
        self.process = machine.start("serve", "--port", "0", *options, env=env, stderr=self._log)
        first = self.process.stdout.readline()
        found = re.search(r"http://\S+", first)
        assert found, first + self.log
        self.url, self._clients = found[0], {}
        self.link = None if "--no-link" in options else self.process.stdout.readline().split()[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.close()
        with self.process, self._log:
            self.process.terminate()

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def as_(self, name):
        """An HTTP client with that token, or with none."""
        if name not in self._clients:
            headers = {"Authorization": f"Bearer {secret_of(name)}"} if name else {}
            self._clients[name] = httpx.Client(
                base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False
            )
        return self._clients[name]

    def browser(self, cookies=None):
        """An HTTP client that keeps cookies, and names the gateway's own origin."""
        client = self._clients[object()] = httpx.Client(
            base_url=self.url,
            headers={"Origin": self.url},
            cookies=cookies,
            timeout=120,
            trust_env=False,
            verify=False,
        )
        return client

    def signed_in(self, name):
        reply = (client := self.browser()).post("/signin", data={"token": secret_of(name)})
        assert reply.status_code == 303, reply.text
        return client
