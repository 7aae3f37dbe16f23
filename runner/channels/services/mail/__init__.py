"""Mail: out by SMTP, and in by IMAP or a signed callback."""

import asyncio
from collections.abc import Mapping

from runner.channels.messages import Outgoing, Sent
from runner.channels.services.adapter import Adapter, NotSent, Polled, Received
from runner.channels.services.mail.reading import Arrived, incoming
from runner.channels.services.mail.smtp import Sender
from runner.channels.services.mail.writing import Letter, message_id, reply_subject
from runner.channels.services.webhook import verified_id
from runner.channels.wording import Worded
from runner.core import clock
from runner.spec.kinds.mailbox import Mailbox
from runner.spec.kinds.secret import Secret, secrets_in


class Mail(Adapter):
    patience = answers_within = 60
    _sender: Sender | None = None

    @property
    def _account(self) -> Mailbox:
        assert self.channel.mail
        return self.channel.mail

    @property
    def secrets_to_send(self) -> list[Secret]:
        return list(secrets_in(self._account.smtp))

    @property
    def secrets_to_receive(self) -> list[Secret]:
        return list(secrets_in([self._account.imap, self._account.callback_secret]))

    def id_of(self, message: Outgoing) -> str:
        return message_id(self._account.smtp.sender, message.id)

    def cuts(self, message: Outgoing) -> bool:
        return self._worded(message).is_cut

    async def send(self, message: Outgoing) -> Sent:
        account, earlier = self._account, message.reply_to or {}
        if not (to := earlier.get("to", "").split() or account.to):
            raise NotSent("it has no recipient; name one under `mail.to`", is_final=True)
        worded = self._worded(message)
        # Gmail begins another thread when the subject changes, so a reply has its news in the first line.
        subject = reply_subject(earlier["subject"]) if earlier else worded.subject
        text = f"{worded.subject}\n\n{worded.text}" if earlier else worded.text
        references = earlier.get("references", "").split()
        letter = Letter(self.id_of(message), account.smtp.sender, to, subject, text, references)
        self._sender = self._sender or Sender(account.smtp)
        try:
            refused = await asyncio.to_thread(self._sender.send, letter)
        except asyncio.CancelledError:
            await self.close()
            raise
        return Sent(letter.id, refused)

    async def receive(self, headers: Mapping[str, str], body: bytes) -> Received:
        if not self._account.callback_secret:
            return await super().receive(headers, body)
        verified_id(self._account.callback_secret, headers, body)
        return Received([await asyncio.to_thread(incoming, Arrived(body, clock.now()), self._account)])

    async def poll(self, cursor: str | None) -> Polled:
        if not self._account.imap:
            return await super().poll(cursor)
        from runner.channels.services.mail import polling

        return await asyncio.to_thread(polling.poll, self._account, self._account.imap, cursor)

    async def close(self) -> None:
        sender, self._sender = self._sender, None
        if sender:
            sender.close()

    def _worded(self, message: Outgoing) -> Worded:
        account = self._account
        return self.wording.of(message, takes_replies=bool(account.imap or account.callback_secret))
