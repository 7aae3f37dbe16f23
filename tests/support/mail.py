"""A real SMTP server on loopback."""

import asyncio
import email
import email.policy
import threading
from contextlib import contextmanager
from queue import Queue

from aiosmtpd.smtp import SMTP


class Mailbox:
    def __init__(self):
        self.port, self.letters = None, Queue()

    async def handle_DATA(self, server, session, envelope):
        letter = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.letters.put((envelope.rcpt_tos, letter))
        return "250 OK"

    def next(self):
        """Its recipients, and the message."""
        return self.letters.get(timeout=120)


@contextmanager
def smtp_server(ssl=None, **options):
    loop, box = asyncio.new_event_loop(), Mailbox()
    listening = loop.create_server(
        lambda: SMTP(box, hostname="test", loop=loop, **options), "127.0.0.1", 0, ssl=ssl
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
        loop.close()
