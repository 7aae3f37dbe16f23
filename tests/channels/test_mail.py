"""The mail adapter, against Dovecot and aiosmtpd."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from aiosmtpd.smtp import AuthResult

from runner.channels.services import adapter_of
from runner.channels.services.adapter import MaybeSent, NotSent
from runner.channels.services.mail import polling
from runner.core.errors import RunnerError
from runner.spec.kinds import Channel
from tests.support.announcements import PULL, announced, request
from tests.support.dovecot import PASSWORDS, dovecot
from tests.support.git_servers import self_signed
from tests.support.mail import RUNNER, letter, smtp_server

ANA, BO = "ana@example.com", "bo@example.com"


def adapter(**mail):
    return adapter_of("mail", Channel.model_validate({"type": "mail", "mail": mail}))


def send(smtp, *messages):
    async def each_in_turn(through):
        try:
            return [await through.send(each) for each in messages or [announced()]]
        finally:
            await through.close()

    return asyncio.run(each_in_turn(adapter(smtp=smtp, to=[ANA, BO])))


@pytest.fixture
def box():
    with smtp_server() as box:
        yield box


def test_announcements_share_a_connection_and_text_stays_text(box):
    text = f"Grüße\r\n.\r\nRCPT TO:<eve@example.com>\r\n.dot\n{'x' * 1200}"
    subjects = ["Hi\r\nBcc: eve@example.com", "=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?=", "漢字 " * 50]
    long_id = f"<{'a' * 200}@example.com>"
    replies = [
        announced("reply", {"to": BO, "subject": each, "references": f"<1@a> {long_id}"}, text=text)
        for each in subjects
    ]
    sent = send(box.smtp, announced(), *replies)
    (to, news), *others = box.taken()
    assert (to, news["From"], news["Message-ID"], box.connections) == ([ANA, BO], RUNNER, sent[0].id, 1)
    assert (news["Auto-Submitted"], PULL in news.get_content()) == ("auto-generated", True)
    for subject, (to, reply) in zip(subjects, others, strict=True):
        assert (to, {*reply} - {*news}) == ([BO], {"In-Reply-To", "References"})
        assert (reply["Subject"], reply["In-Reply-To"]) == ("Re: " + " ".join(subject.split()), long_id)
        assert all(each in reply.get_content() for each in ("Grüße", "RCPT TO", ".dot"))


def test_it_is_known_if_a_request_was_cut(box):
    for count, is_cut in (100, False), (100_000, True):
        send(box.smtp, message := request("word " * count + "END", "action"))
        shown = box.next()[1].get_content()
        assert adapter(smtp=box.smtp).cuts(message) == is_cut == ("END" not in shown)


@pytest.mark.parametrize(
    ("faults", "outcome"),
    [
        ({"EHLO": "drop"}, "later"),
        ({"MAIL": "550 Not from you"}, "later"),
        ({ANA: "450 Greylisted"}, "later"),
        ({ANA: "530 Sign in"}, "later"),
        ({ANA: "550 Unknown", BO: "550 Unknown"}, "final"),
        ({"DATA": "drop"}, "later"),
        ({"BODY": "451 Disk full"}, "later"),
        ({"BODY": "552 Too large"}, "final"),
        ({"BODY": "drop"}, "maybe"),
        ({"KEPT": "drop"}, "maybe"),
        ({"KEPT": "Nonsense"}, "maybe"),
    ],
)
def test_only_a_mail_that_surely_did_not_go_is_tried_again(box, faults, outcome):
    box.faults = faults
    with pytest.raises(MaybeSent if outcome == "maybe" else NotSent) as raised:
        send(box.smtp)
    assert getattr(raised.value, "is_final", False) == (outcome == "final")
    assert len(box.taken()) == ("KEPT" in faults)


def test_one_unknown_recipient_keeps_the_mail_from_no_other(box):
    box.faults = {ANA: "550 Unknown"}
    [sent] = send(box.smtp)
    assert (box.next()[0], f"refused: {ANA} (550 Unknown)" in sent.note) == ([BO], True)


@pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")
@pytest.mark.parametrize(("security", "password"), [("starttls", "a-password"), ("tls", "pässwört")])
def test_a_password_goes_only_to_a_server_that_is_proven(tmp_path, monkeypatch, box, security, password):
    (tls, certificate), offered = self_signed(tmp_path), []

    def check(server, session, envelope, mechanism, login):
        offered.append(login.password.decode())
        return AuthResult(success=True)

    monkeypatch.setenv("SMTP_PASSWORD", password + "\n")
    login = {"security": security, "username": "runner", "password": {"env": "SMTP_PASSWORD"}}
    options = {"ssl": tls} if security == "tls" else {"tls_context": tls}
    with smtp_server(authenticator=check, auth_require_tls=False, **options) as secure:
        with pytest.raises(NotSent, match="certificate"):
            send(secure.smtp | login)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(NotSent, match=r"STARTTLS|SSL"):
            send(box.smtp | login)
        send(secure.smtp | login)
        assert (offered, len(secure.taken()), box.taken()) == ([password], 1, [])


@pytest.fixture(scope="module")
def server():
    with dovecot() as server:
        yield server


class Account:
    def __init__(self, server, user=None, **imap):
        self.server, self.user, self.cursor = server, user or uuid4().hex, None
        self.adapter = adapter(**server.mail(self.user, {"host": "127.0.0.1", "sender": RUNNER}, **imap))

    def deliver(self, *mails, **how):
        self.server.deliver(self.user, *(letter(m) if isinstance(m, str) else m for m in mails), **how)

    def poll(self):
        polled = asyncio.run(self.adapter.poll(self.cursor))
        self.cursor, self.has_more = polled.cursor, polled.has_more
        return [each.ignored or each.unreadable or each.text for each in polled.messages]


@pytest.fixture
def account(server, monkeypatch):
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    (account := Account(server)).deliver("Old.", at=datetime.now(UTC) - timedelta(hours=1))
    assert account.poll() == []
    return account


def test_each_mail_is_read_once_in_batches_and_stays_unread(account, monkeypatch):
    monkeypatch.setattr(polling, "MAX_BATCH", 2)
    account.deliver("1", "2", "3", "Deleted.")
    with account.server.client(account.user) as client:
        client.select_folder("INBOX")
        client.delete_messages([5])
        client.expunge()
        assert (account.poll(), account.has_more) == (["1", "2"], True)
        assert (account.poll(), account.has_more) == (["3"], False)
        cursor = account.cursor
        assert (account.poll(), account.cursor, client.search("SEEN")) == ([], cursor, [])


def test_no_mail_holds_up_those_after_it(account, monkeypatch):
    monkeypatch.setattr(polling, "MAX_MAIL_BYTES", 3000)
    account.deliver(b"\xff\xfe no mail", "x " * 2000, "y" * 1500, "z" * 1500)
    assert account.poll() == ["its From is not one plain address", "it is over 40 MiB", "y" * 1500]
    assert account.poll() == ["z" * 1500]

    account.deliver("Before.", "Damaged.")
    account.server.file_with(account.user, b"Damaged.").chmod(0)
    assert account.poll() == ["Before."]
    with pytest.raises(RunnerError, match="does not give out the mail with UID 7"):
        account.poll()
    account.deliver("After.", "Last.")
    assert (account.poll(), account.has_more) == (["the server does not give out the mail with UID 7"], True)
    monkeypatch.setattr(polling, "READING_SECONDS", -1)
    assert [account.poll() for _ in range(3)] == [["After."], ["Last."], []]


def test_a_renumbered_folder_repeats_no_old_mail_and_loses_no_new(server, account):
    def ago(hours):
        return datetime.now(UTC) - timedelta(hours=hours)

    account = Account(server, account.user, folder="Aufträge")
    with server.client(account.user) as client:
        client.create_folder("Aufträge")
        account.deliver(*"abcde", folder="Aufträge")
        account.poll()
        account.cursor = str(replace(polling.Cursor.read(account.cursor), since=int(ago(2).timestamp())))
        client.delete_folder("Aufträge")
        client.create_folder("Aufträge")
    account.deliver("Old.", folder="Aufträge", at=ago(3))
    account.deliver(letter("Old, with a new date.", Date=ago(3)), "New.", folder="Aufträge", at=ago(1))
    assert [each[:25] for each in account.poll()] == ["the folder was renumbered", "New."]
    account.deliver("Moved here later.", folder="Aufträge", at=ago(9))
    assert account.poll() == ["Moved here later."]


def test_a_mailbox_that_cannot_be_read_says_why(server, account, monkeypatch):
    with pytest.raises(RunnerError, match=r"Gone on 127\.0\.0\.1 cannot be read.*doesn't exist"):
        Account(server, folder="Gone").poll()
    account.cursor = "<<<<<<<"
    with pytest.raises(RunnerError, match="cursor is damaged"):
        account.poll()
    monkeypatch.setenv("IMAP_PASSWORD", PASSWORDS["jörg"])
    with pytest.raises(RunnerError, match="Authentication failed"):
        Account(server).poll()
    starttls = {"security": "starttls", "port": server.starttls_port}
    assert Account(server, "jörg", **starttls).poll() == []
    monkeypatch.delenv("SSL_CERT_FILE")
    for how in {}, starttls:
        with pytest.raises(RunnerError, match="certificate"):
            Account(server, "jörg", **how).poll()
