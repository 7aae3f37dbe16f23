"""Debian's Dovecot on loopback, behind TLS. Any user name is an account, with an empty mailbox."""

import grp
import imaplib
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from imapclient import IMAPClient

from tests.support.git_servers import self_signed
from tests.support.mail import AUTHSERV_ID
from tests.support.needs import find, need
from tests.support.project import until

PASSWORD = "a-mail-password"
PASSWORDS = {"jörg": "pässwört-密码"}  # of those who have another

_CONFIG = """
protocols = imap
listen = 127.0.0.1
base_dir = {home}/run
state_dir = {home}/run
log_path = {home}/log
ssl_cert = <{home}/tls.pem
ssl_key = <{home}/tls.key
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
auth_username_chars =
auth_failure_delay = 0
mail_location = maildir:~/mail
mail_fsync = never
passdb {{
  driver = passwd-file
  args = {home}/passwords
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""


class Dovecot:
    def __init__(self, home):
        self.home, certificate = home, self_signed(home)[1]
        self.tls = ssl.create_default_context(cafile=certificate)
        self.env = {"SSL_CERT_FILE": str(certificate), "IMAP_PASSWORD": PASSWORD}  # what a runner needs
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.port, self.starttls_port = one.getsockname()[1], other.getsockname()[1]

    def mail(self, user, smtp, **imap):
        """A Channel's `mail`, but for `to`."""
        login = {"username": user, "password": {"env": "IMAP_PASSWORD"}}
        imap = {"host": "127.0.0.1", "port": self.port} | login | imap
        return {"smtp": smtp, "authservId": AUTHSERV_ID, "imap": imap}

    def client(self, user):
        client = IMAPClient("127.0.0.1", self.port, ssl_context=self.tls, timeout=60)
        client.plain_login(user, PASSWORDS.get(user, PASSWORD))
        return client

    def deliver(self, user, *mails, folder="INBOX", at=None):
        with self.client(user) as client:
            for mail in mails:
                client.append(folder, bytes(mail), msg_time=at)

    def file_with(self, user, text):
        [file] = [each for each in (self.home / user).glob("mail/[cn]*/*") if text in each.read_bytes()]
        return file

    def is_up(self):
        with suppress(OSError), imaplib.IMAP4("127.0.0.1", self.starttls_port, timeout=60):
            return True


@contextmanager
def dovecot():
    need("dovecot")
    # Not in pytest's folder: Dovecot refuses to read mail as root, and a socket's path must be short.
    home, user = Path(tempfile.mkdtemp(prefix="imap", dir="/tmp")), pwd.getpwuid(os.getuid() or 65534)
    server, names = Dovecot(home), {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
    (home / "passwords").write_text("".join(f"{name}:{{PLAIN}}{word}\n" for name, word in PASSWORDS.items()))
    (home / "conf").write_text(_CONFIG.format(password=PASSWORD, **names, **vars(server)))
    os.chown(home, user.pw_uid, user.pw_gid)
    with subprocess.Popen([find("dovecot"), "-F", "-c", home / "conf"]) as process:
        try:
            until(lambda: process.poll() is not None or server.is_up())
            assert process.poll() is None, "Dovecot did not start"
            yield server
        finally:
            process.terminate()
    shutil.rmtree(home, ignore_errors=True)
