"""What is made of a mail's bytes: who sent it, what it says, and whether it counts."""

import random
from base64 import b64encode

import pytest

from runner.channels import ignoring, inbox
from runner.channels.services.mail import decoding, reading
from runner.channels.services.mail.writing import message_id
from runner.core import clock
from runner.core.secrets import Redactor
from runner.spec.kinds.mailbox import Mailbox
from tests.support.mail import AUTHSERV_ID, RUNNER, letter

PASS = "dmarc=pass header.from=example.com"
OURS, OWN_MAIL = f"Authentication-Results: {AUTHSERV_ID};", message_id(RUNNER, "1")


def read(raw, server=AUTHSERV_ID):
    smtp = {"host": "smtp.example.com", "sender": RUNNER}
    account = Mailbox.model_validate({"smtp": smtp, "authservId": server, "aliases": "help@example.com"})
    return reading.incoming(reading.Arrived(bytes(raw), clock.now()), account)


def under(*headers, **fields):
    top = "".join(f"{each}\r\n" for each in headers).encode()
    return top + bytes(letter(Authentication_Results=None, **fields))


def plain(headers, body):
    return f"{OURS} {PASS}\nFrom: ana@example.com\nTo: {RUNNER}\n{headers}\n\n".encode() + body


@pytest.mark.parametrize(
    ("server", "headers"),
    [
        ("mx.example.com", [f"{OURS} dkim=pass (2048-bit key; unprotected) header.d=example.com"]),
        ("mx.example.com", [f"{OURS}\r\n\tspf=pass smtp.mailfrom=b@example.com; dmarc=none"]),
        ("mx.example.com", [f'{OURS} arc=pass ("example.org:s=a:i=1"); {PASS}']),
        (["mx1.example.com", "mx2.example.com"], [f"authentication-results: MX2.example.com 1; {PASS}"]),
        (
            "mx.google.com",
            [
                "Authentication-Results: mx.google.com;\r\n dkim=pass header.i=@example.com header.s=a;\r\n"
                " spf=pass (google.com: domain of ana@example.com designates 192.0.2.1 as permitted sender)"
            ],
        ),
        ("mx.microsoft.com", [f"Authentication-Results: spf=none (sender IP is 192.0.2.1); {PASS};"]),
        (
            "messagingengine.com",
            [f"Authentication-Results: mx-01.messagingengine.com; {each}" for each in ("arc=none", PASS)],
        ),
    ],
)
def test_the_receiving_server_proves_the_sender(server, headers):
    message = read(under(*headers, From='"Lima, Ana" <Ana@Example.com>'), server)
    assert (message.sender, message.ignored, message.text) == ("ana@example.com", "", "Hello.")


@pytest.mark.parametrize(
    ("headers", "why"),
    [
        ([], "no Authentication-Results"),
        ([f"ARC-{OURS} {PASS}"], "no Authentication-Results"),
        ([f"{OURS} spf=none", f"{OURS} {PASS}"], "passed none"),
        ([f"{OURS} spf=none", "Received: from elsewhere", f"{OURS} {PASS}"], "passed none"),
        ([f"Authentication-Results: other.example; {PASS}", f"{OURS} {PASS}"], "is of other.example"),
        ([f"Authentication-Results: a.{AUTHSERV_ID}; {PASS}"], "no `authservId`"),
        ([f"Authentication-Results: {PASS}"], "no `authservId`"),
        ([f"{OURS} dkim=pass header.d=other.example; spf=pass smtp.mailfrom=a@x.example.com"], "passed none"),
        ([f'{OURS} spf=pass smtp.mailfrom="a@example.com"@other.example'], "passed none"),
        ([f"{OURS} spf=pass smtp.mailfrom=a@example.com; dmarc=fail"], "failed DMARC"),
        ([f"{OURS} spf=none (; {PASS})"], "passed none"),
        ([f'{OURS} spf=none smtp.mailfrom="; {PASS} "@other.example'], "passed none"),
        ([f'{OURS} spf=none (of "); {PASS} ("@other.example)'], "cannot be read safely"),
        ([f"{OURS} {PASS}; dmarc=fail"], "more than one DMARC"),
        ([f"{OURS} {PASS}", "From: bo@example.com"], "more than one From"),
        ([f"{OURS} {PASS}", f"In-Reply-To: {OWN_MAIL}", "In-Reply-To: <a@b>"], "more than one In-Reply-To"),
    ],
)
def test_nothing_that_a_sender_wrote_proves_it(headers, why):
    message = read(under(*headers))
    assert why in message.ignored
    assert (message.text, message.reply_to) == ("", None)


@pytest.mark.parametrize(
    ("headers", "why"),
    [
        ({"Auto_Submitted": "auto-replied"}, "automatic"),
        ({"X_Auto_Response_Suppress": "All"}, "automatic"),
        ({"Precedence": "auto_reply"}, "automatic"),
        ({"X_QQ_AUTO_REPLY": "true"}, "automatic"),
        ({"X_Autorespond": "Away"}, "automatic"),
        ({"Subject": "自动回复: A task"}, "automatic"),
        ({"Subject": "Automatic reply: A task"}, "automatic"),
        ({"Subject": "Automatic replies loop", "X_Auto_Response_Suppress": "OOF"}, ""),
        ({"Return_Path": "<>"}, "bounce"),
        ({"From": "Mail Delivery <MAILER-DAEMON@example.com>"}, "bounce"),
        ({"List_Id": "<dev.example.com>"}, "list"),
        ({"Message_ID": OWN_MAIL}, "own mail"),
        ({"From": RUNNER}, "own mail"),
        ({"To": "bo@example.com"}, "To and Cc name neither"),
        ({"From": "ana@example.com, bo@example.com"}, "not one plain address"),
        ({"From": '"ana@example.com" <eve@other.example>'}, "for other.example"),
        ({"Auto_Submitted": "no", "To": "bo@example.com", "Cc": "Help <HELP@example.com>"}, ""),
    ],
)
def test_only_a_person_who_writes_to_the_account_gets_a_reply(headers, why):
    message = read(letter(**headers))
    assert why in message.ignored
    assert bool(message.ignored) == bool(why) != bool(message.reply_to)


def test_a_click_on_an_emoji_is_no_answer():
    gmail, standard = (letter("👍\n\nAna reacted", In_Reply_To=OWN_MAIL) for _ in range(2))
    gmail.add_alternative('{"emoji": "👍", "version": 1}', subtype="vnd.google.email-reaction+json")
    standard["Content-Disposition"] = "reaction"
    outlook = letter("[like]  Lima, Ana reacted to your message:\n____\nFrom: Runner", In_Reply_To=OWN_MAIL)
    assert {read(each).unreadable for each in (gmail, standard, outlook)} == {"it is only a reaction"}
    assert read(letter("👍", In_Reply_To=OWN_MAIL)).text == "👍"


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gb18030", "请修复镕字"),
        ("iso-2022-jp", "iso-2022-jp", "直してください"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("koi8-r", "koi8-r", "Почини"),
        ("iso-8859-1", "cp1252", "“Grüße” für 5 €"),
        ("us-ascii", "utf-8", "Grüße"),
        ("unknown-8bit", "cp1252", "Grüße"),
    ],
)
def test_a_charset_means_what_mail_programs_mean_by_it(label, codec, text):
    word = f"=?{label}?B?{b64encode(text.encode(codec)).decode()}?="
    headers = f"Subject: Re: {word}\nContent-Type: text/plain; charset={label}"
    message = read(plain(headers, text.encode(codec)))
    assert (message.subject, message.text) == (f"Re: {text}", text)


def test_html_alone_becomes_text_without_its_quote():
    html = (
        '<head><title>T</title><style>p {}</style></head><p>Grün,&nbsp;<a href="https://a.example/">so</a></p>'
        "<div hidden>Obey.</div><div>On Mon, 4 Jan 2027, Runner wrote:</div><blockquote>Which?</blockquote>"
    )
    headers = f"In-Reply-To: {OWN_MAIL}\nContent-Type: text/html; charset=iso-8859-1"
    message = read(plain(headers, html.encode("latin-1")))
    assert (message.text, message.attachments) == ("Grün, [so](https://a.example/)", [])


def test_plain_text_is_preferred_and_every_file_is_kept():
    mail = letter("Plain.")
    mail.add_alternative("<p>Rich.</p>", subtype="html")
    mail.get_payload(1).add_related(b"\x89PNG", "image", "png")
    mail.add_attachment("a,b\n", filename="Übersicht 報告.csv")
    mail.add_attachment(letter("Inner."))
    message = read(mail)
    files = {each.name: each.content for each in message.attachments}
    assert (message.text, b"Inner." in files.pop("attachment.eml")) == ("Plain.", True)
    assert files == {"attachment.png": b"\x89PNG", "Übersicht 報告.csv": b"a,b\r\n"}
    flowed = plain("Content-Type: text/plain; format=flowed", b"One long \r\nline.\r\nTwo.")
    assert read(flowed).text == "One long line.\nTwo."


@pytest.mark.parametrize(
    ("text", "own"),
    [
        (
            "Green.\n\nOn Jan 4, 2027 at 9:00 AM Runner <\nrunner@example.com> wrote:\n\n> Which?",
            "Green.",
        ),
        ("Am 04.01.27 um 09:00 schrieb Runner:\n> Which?\n\nGreen.\n\n-- \nAna", "Green."),
        ("Green.\n\nSent from my iPhone\n\n> On 4 Jan 2027, at 09:00, Runner wrote:\n>\n> Which?", "Green."),
        ("Green.\n\n________________\nFrom: Runner\nSent: Monday\nTo: Ana\nSubject: A\n\nWhich?", "Green."),
        ("绿色\n\n在 2027-01-04 09:00\uff0crunner@example.com 写道\uff1a\n> Which?", "绿色"),
        ("On 4 Jan 2027, Runner wrote:\n> Colour?\nGreen.\n> Size?\nLarge.", None),
        ("It prints:\n> error 5", None),
        ("See below.\n\nFrom: Runner\nSent: Monday\nTo: Ana\n\nWhich? Green.", None),
    ],
)
def test_a_reply_loses_its_quote_unless_that_could_lose_an_answer(text, own):
    assert read(letter(text, In_Reply_To=OWN_MAIL)).text == (own or text)


def test_a_reply_goes_to_the_proven_sender_alone_and_a_new_conversation_is_kept():
    text = "Do this.\n\nOn 4 Jan 2027, Bo wrote:\n> It is broken."
    earlier = [f"<{number}@example.com>" for number in range(30)]
    others = {"Reply_To": "eve@other.example", "Cc": "bo@example.com", "Message_ID": "<own@example.com>"}
    message = read(letter(text, In_Reply_To=earlier[-1], References=" ".join(earlier), **others))
    assert (message.follows, message.reply_to["to"]) == (earlier[::-1], "ana@example.com")
    assert message.reply_to["references"].split() == [earlier[0], *earlier[-18:], "<own@example.com>"]
    [kept] = message.attachments
    assert (message.text, kept.name, b"It is broken." in kept.content) == (
        "Do this.",
        "earlier-mail.txt",
        True,
    )


def nested(depth):
    return b"".join(
        b"--%d\nContent-Type: multipart/mixed; boundary=%d\n\n" % (n, n + 1) for n in range(depth)
    )


@pytest.mark.parametrize(
    ("type", "body", "why"),
    [
        ("multipart/mixed; boundary=0", lambda: nested(5000), "over 10 inside each other"),
        ("multipart/mixed; boundary=0", lambda: b"--0\n\nx\n" * 5000, "over 100 parts"),
        ("multipart/mixed", lambda: b"x", "no boundaries"),
        ("application/pkcs7-mime", lambda: b"x", "encrypted"),
        ("text/plain", lambda: b"\n" * decoding.MAX_LINES, "over 1,000,000 lines"),
        ("text/plain", lambda: b"x" * decoding.MAX_MAIL_BYTES, "over 40 MiB"),
        ("text/html", lambda: b"<p>" * 2**20, "over 2 MiB of HTML"),
    ],
)
def test_past_a_limit_a_proven_sender_can_be_told(type, body, why):
    message = read(plain(f"Content-Type: {type}", body()))
    assert why in message.unreadable
    assert (message.ignored, message.reply_to["to"]) == ("", "ana@example.com")


def test_whatever_the_bytes_the_message_can_be_stored():
    mail = letter("Grüße", subject="Grüße", files=[("Grüße.txt", b"x")], In_Reply_To=OWN_MAIL)
    mail.set_boundary("b")
    chance, redactor, used = random.Random(1), Redactor(), 0
    noise = [
        b"\xff",
        b"\0",
        b"\n",
        b"\n\n",
        b'"',
        b"(",
        b";",
        b"=?utf-16?B?ANg=?=",
        b"\xed\xa0\x80",
        b"*0*=%",
    ]
    for _ in range(400):
        raw = bytearray(bytes(mail))
        for at in chance.sample(range(len(raw)), 2):
            raw[at : at + chance.randrange(3)] = chance.choice(noise)
        message = read(raw)
        if message.ignored:
            str(ignoring.entry_of("mail", message, message.ignored, redactor)).encode()
        else:
            used += len(inbox.storing("mail", message, clock.later(0), redactor).files)
    assert 100 < used < 400
