"""Every listener here is the test's own."""

import secrets
import socket
import sys
import tempfile

import pytest

from runner.sandbox.command import Outcome


@pytest.fixture
def listen():
    made = []

    def start(family, kind, address):
        made.append(listener := socket.socket(family, kind))
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        listener.setblocking(False)
        return listener

    yield start
    for listener in made:
        listener.close()


@pytest.fixture
def socket_path():
    with tempfile.TemporaryDirectory() as folder:  # short enough for an address
        yield f"{folder}/socket"


@pytest.mark.parametrize("network", [False, True])
def test_tcp_needs_the_network(confined, listen, network):
    address = listen(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)).getsockname()
    assert (confined.refusal(f"socket.socket().connect({address})", network=network) is None) == network


def test_udp_does_not_arrive(confined, listen):
    listener = listen(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
    confined.refusal(f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'a', {listener.getsockname()})")
    with pytest.raises(BlockingIOError):
        listener.recv(1)


@pytest.mark.parametrize("network", [False, True])
def test_unix_sockets_by_path_are_out_of_reach(confined, listen, socket_path, network):
    listen(socket.AF_UNIX, socket.SOCK_STREAM, socket_path)
    assert confined.refusal(f"socket.socket(socket.AF_UNIX).connect({socket_path!r})", network=network)


def test_a_datagram_pair_cannot_send_outside(confined, listen, socket_path):
    listen(socket.AF_UNIX, socket.SOCK_DGRAM, socket_path)
    assert confined.refusal(f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'a', {socket_path!r})")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has abstract sockets")
def test_abstract_sockets_are_out_of_reach(confined, listen):
    name = f"\0{secrets.token_hex()}"
    listen(socket.AF_UNIX, socket.SOCK_STREAM, name)
    assert confined.refusal(f"socket.socket(socket.AF_UNIX).connect({name!r})")


def test_only_a_network_of_its_own_has_a_loopback(confined):
    own_server = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    assert (confined.refusal(own_server) is None) == (confined.setting in ("bubblewrap", "podman"))


def test_local_indexes_show_with_the_network(confined, monkeypatch):
    files = [confined.file(name) for name in ("a/index.html", "b/simple/index.html", "b/packages/c.whl")]
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"file://{files[0].parent} file://{files[1].parent}")
    assert confined.can_read(*files, confined.file("b/notes"), network=True) == files


def test_settings_without_credentials_come_with_the_network(confined, monkeypatch):
    for name in "PIP_INDEX_URL", "PIP_CONFIG_FILE", "NPM_CONFIG_REGISTRY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(confined.file("company.pem", "certificate")))
    monkeypatch.setenv("https_proxy", "http://proxy.example")
    monkeypatch.setenv("UV_INDEX_URL", "https://me:decoy@index.example")
    confined.file(".config/pip/pip.conf", "[global]\nindex-url = https://pip.example")
    confined.file(".npmrc", "registry=https://npm.example\n//npm.example/:_authToken=decoy")
    script = "env | grep decoy; echo $https_proxy $PIP_INDEX_URL $NPM_CONFIG_REGISTRY $(cat $SSL_CERT_FILE)"
    expected = "http://proxy.example https://pip.example https://npm.example certificate\n"
    assert confined.run(script, network=True) == Outcome(0, expected)
    assert confined.run(script) == Outcome(0, "\n")
