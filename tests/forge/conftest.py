import os
import re

import pytest

from runner.forge.client import Client
from runner.forge.transport import Transport
from tests.support.forges import FORGES, forge_site


@pytest.fixture(autouse=True)
def alone(monkeypatch, tmp_path):
    """Nothing of the user's tokens, git settings, proxies, certificates or CI."""
    for name in list(os.environ):
        if re.match(r"GIT|GH_|CI_|FORGEJO_|RUNNER_|SSL_CERT_FILE|\w+_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Tests name hosts such as github.com, and no mistake may reach one."""
    send = Transport.send

    def checked(self, method, url, *rest):
        assert re.match(r"https?://127\.0\.0\.1:\d+/", url), url
        return send(self, method, url, *rest)

    monkeypatch.setattr(Transport, "send", checked)


@pytest.fixture
def pauses(monkeypatch):
    """The waits that a client asks for, which then take no time."""
    asked = []
    monkeypatch.setattr(Client, "pause", lambda _, seconds: seconds > 0 and asked.append(seconds))
    return asked


@pytest.fixture(params=FORGES)
def repository(request, tmp_path):
    if request.param != "gitea":
        request.getfixturevalue("pauses")
    with forge_site(request.param) as site:
        yield site.repository(tmp_path)
