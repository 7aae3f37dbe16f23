"""A real SMTP server on loopback."""

import asyncio
import email
import email.policy
import threading
from contextlib import contextmanager
from email.message import EmailMessage
from email.utils import make_msgid
from queue import Queue

from aiosmtpd.smtp import SMTP

RUNNER, AUTHSERV_ID = "runner@example.com", "mx.example.com"


class Mailbox:
    """`faults` maps a stage to a reply, "drop" or "hang". The stages are EHLO, MAIL, a recipient's address,
    DATA (the command), BODY (all has come, and nothing is kept) and KEPT (but not yet acknowledged)."""

    def __init__(self):
        self.port, self.letters, self.faults, self.connections = None, Queue(), {}, 0
        self.hanging = threading.Event()

    @property
    def smtp(self):
        """As a spec names it."""
        return {"host": "127.0.0.1", "port": self.port, "security": "none", "sender": RUNNER}

    async def fault_at(self, stage, server):
        fault = self.faults.get(stage)
        if fault == "drop":
            server.transport.abort()
        elif fault == "hang":
            self.hanging.set()
        else:
            return fault
        return await asyncio.Future()  # cancelled when the connection ends

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not (fault := await self.fault_at(address, server)):
            envelope.rcpt_tos.append(address)
        return fault or "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if fault := await self.fault_at("BODY", server):
            return fault
        letter = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.letters.put((envelope.rcpt_tos, letter))
        return await self.fault_at("KEPT", server) or "250 OK"

    def taken(self):
        """All that has come since it was last asked."""
        return [self.next() for _ in range(self.letters.qsize())]

    def next(self):
        """Its recipients, and the message."""
        return self.letters.get(timeout=120)


class _Server(SMTP):
    def connection_made(self, transport):
        self.event_handler.connections += 1
        super().connection_made(transport)

    async def _unless_faulty(self, stage, go_on, argument):
        fault = await self.event_handler.fault_at(stage, self)
        await (self.push(fault) if fault else go_on(argument))

    async def smtp_EHLO(self, argument):
        await self._unless_faulty("EHLO", super().smtp_EHLO, argument)

    async def smtp_MAIL(self, argument):
        await self._unless_faulty("MAIL", super().smtp_MAIL, argument)

    async def smtp_DATA(self, argument):
        await self._unless_faulty("DATA", super().smtp_DATA, argument)


def letter(text="Hello.", sender="ana@example.com", subject="A task", answers=None, files=(), **headers):
    """A mail as the receiving server stores it, its sender proven. A header that is None is left out."""
    mail, domain = EmailMessage(email.policy.SMTP.clone(max_line_length=998)), sender.partition("@")[2]
    usual = {
        "Authentication_Results": f"{AUTHSERV_ID}; dmarc=pass header.from={domain}",
        "From": sender,
        "To": RUNNER,
        "Subject": answers["Subject"] if answers else subject,
        "Message_ID": make_msgid(domain=domain),
    }
    if answers:
        parent = answers["Message-ID"]
        usual |= {"In_Reply_To": parent, "References": f"{answers.get('References', '')} {parent}".strip()}
    for name, value in (usual | headers).items():
        if value is not None:
            mail[name.replace("_", "-")] = value
    mail.set_content(text)
    for name, content in files:
        mail.add_attachment(content, "application", "octet-stream", filename=name)
    return mail


@contextmanager
def smtp_server(ssl=None, **options):
    loop, box = asyncio.new_event_loop(), Mailbox()
    listening = loop.create_server(
        lambda: _Server(box, hostname="test", loop=loop, **options), "127.0.0.1", 0, ssl=ssl
    )
    server = loop.run_until_complete(listening)
    box.port = server.sockets[0].getsockname()[1]
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield box
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        for task in (tasks := asyncio.all_tasks(loop)):
            task.cancel()
        if tasks:
            loop.run_until_complete(asyncio.wait(tasks))
        loop.close()
