"""A real Temporal server on loopback, and the processes of a fleet."""

import asyncio
import atexit
import os
import select
import signal
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from tests.support.git_servers import self_signed, silent_server
from tests.support.needs import find, need
from tests.support.project import until


class Temporal:
    """Its database is in memory, so each start finds it empty."""

    def __init__(self, folder):
        need("temporal")
        self._folder = folder
        with silent_server() as self.port:
            self.address = f"127.0.0.1:{self.port}"
        self.env = {"TEMPORAL_ADDRESS": self.address}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        log = self._folder / "temporal.log"
        env = {"HOME": str(self._folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1", "GOGC": "400"}
        words = f"server start-dev --headless --ip 127.0.0.1 --port {self.port}".split()
        with log.open("w") as file:
            self._process = subprocess.Popen([find("temporal"), *words], env=env, stdout=file, stderr=file)
        atexit.register(self._process.kill)
        until(lambda: self._process.poll() is not None or "Server:" in log.read_text())
        assert self._process.poll() is None, log.read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def histories(self):
        """By workflow id: the events as the server stores them."""
        from temporalio.client import Client

        async def read():
            client, found = await Client.connect(self.address), {}
            async for history in client.list_workflows().map_histories():
                found.setdefault(history.workflow_id, []).extend(history.events)
            return found

        return asyncio.run(read())


@contextmanager
def behind_tls(temporal, folder):
    """A proxy that demands a client's certificate. Gives the variables that reach the server through it."""
    tls, certificate = self_signed(folder, "-addext", "basicConstraints=critical,CA:FALSE")
    tls.set_alpn_protocols(["h2"])
    tls.load_verify_locations(certificate)
    tls.verify_mode = ssl.CERT_REQUIRED

    class Proxy(BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as near,
                socket.create_connection(("127.0.0.1", temporal.port)) as far,
            ):
                while data := (source := select.select([near, far], [], [])[0][0]).recv(2**16):
                    (far if source is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Proxy) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {
                "TEMPORAL_ADDRESS": f"127.0.0.1:{server.server_address[1]}",
                "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(certificate),
                "TEMPORAL_TLS_CLIENT_CERT_PATH": str(certificate),
                "TEMPORAL_TLS_CLIENT_KEY_PATH": str(certificate.with_suffix(".key")),
            }
        finally:
            server.shutdown()


class Process:
    """A long-lived command, whose output goes to a file."""

    def __init__(self, machine, *words, **options):
        self.machine = machine
        self._log = machine.home / f"{len(list(machine.home.glob('*.log')))}.log"
        with self._log.open("w") as file:
            self._process = machine.start(*words, stdout=file, stderr=file, start_new_session=True, **options)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def is_alive(self):
        return self._process.poll() is None

    def says(self, text, seconds=120):
        until(lambda: text in self.log or not self.is_alive, seconds)
        assert text in self.log, self.log
        return self

    def wait(self, seconds=None):
        return self._process.wait(seconds)

    def stop(self):
        self._process.terminate()
        assert self.wait(60) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        if self.is_alive:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


class Processes(ExitStack):
    def start(self, machine, *words, **options):
        process = Process(machine, *words, **options)
        self.callback(process.kill)
        return process
