"""Real git servers on loopback, which serve the repositories in one folder."""

import base64
import getpass
import json
import os
import shlex
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

from tests.support.needs import find, need
from tests.support.project import until

USER, PASSWORD = "ana", "open/sesame@123"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
AS_TOKEN = base64.b64encode(f"x-access-token:{PASSWORD}".encode()).decode()
LOGIN = f"{USER}:open%2Fsesame%40123"
TELLTALE = "sesame"  # shows the password however it is quoted
BACKEND = subprocess.check_output(["git", "--exec-path"], text=True).strip() + "/git-http-backend"


def self_signed(folder, *options):
    """What a server on 127.0.0.1 needs for TLS, and the certificate that a client must trust."""
    need("openssl")
    key, certificate = folder / "tls.key", folder / "tls.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


@contextmanager
def https_server(folder):
    """`git http-backend` and an LFS store, behind TLS and basic authentication."""
    tls, certificate = self_signed(folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.folder, server.certificate, server.lfs = folder, str(certificate), {}
        server.url = f"https://127.0.0.1:{server.server_port}"
        server.url_with_login = server.url.replace("//", f"//{LOGIN}@")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self._body()
        if self.headers["Authorization"] not in (f"Basic {BASIC}", f"basic {BASIC}", f"Basic {AS_TOKEN}"):
            self._send(401, {"WWW-Authenticate": 'Basic realm="git"'})
        elif self.path.endswith("/objects/batch"):
            self._batch(json.loads(body))
        elif self.path.startswith("/lfs/"):
            self._object(self.path.removeprefix("/lfs/"), body)
        else:
            self._backend(body)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        """Kept out of the tests' output."""

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def _batch(self, asked):
        for each in asked["objects"]:
            each["actions"] = {asked["operation"]: {"href": f"{self.server.url}/lfs/{each['oid']}"}}
        answer = json.dumps({"objects": asked["objects"]}).encode()
        self._send(200, {"Content-Type": "application/vnd.git-lfs+json"}, answer)

    def _object(self, oid, body):
        if self.command == "PUT":
            self.server.lfs[oid] = body
        self._send(200 if oid in self.server.lfs else 404, {}, self.server.lfs.get(oid, b""))

    def _backend(self, body):
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": USER,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.run([BACKEND], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        headers.pop("Content-Length", None)
        self._send(int(headers.pop("Status", "200")[:3]), headers, content)

    def _send(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def ssh_command(folder, key="user_key"):
    options = ["IdentitiesOnly=yes", "IdentityAgent=none", "StrictHostKeyChecking=no", "LogLevel=ERROR"]
    options += ["UserKnownHostsFile=/dev/null", "BatchMode=yes", "KexAlgorithms=curve25519-sha256"]
    return shlex.join(["ssh", "-F", "none", "-i", str(folder / key), *(f"-o{each}" for each in options)])


@contextmanager
def ssh_server(folder, within=()):
    """As a plain sshd does, it drops GIT_PROTOCOL, which leaves git its old protocol.

    `within` is a command that becomes the server, once it has made its surroundings.
    """
    need("ssh", "sshd")
    for name in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # root's sshd does not start without it
    with silent_server() as port:
        pass
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user_key.pub\nAuthenticationMethods publickey\nSetEnv HOME={folder}\n"
    )
    log = folder / "sshd.log"
    program = find("sshd")
    with subprocess.Popen([*within, program, "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        try:
            until(lambda: log.exists() and "listening" in log.read_text())
            url = f"ssh://{getpass.getuser()}@127.0.0.1:{port}{folder}"
            yield SimpleNamespace(url=url, command=ssh_command(folder), port=port)
        finally:
            process.terminate()


@contextmanager
def silent_server():
    """A port that takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
