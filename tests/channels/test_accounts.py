"""Several mail accounts through the command line: one polled, one that is called, and one that is broken."""

from urllib.error import HTTPError

import pytest

from runner.spec.catalog import load
from tests.channels.test_conversations import answers_heard
from tests.channels.test_hooks import SECRET, on_message
from tests.docs.generate import ROOT
from tests.docs.test_manual import blocks
from tests.support.deploying import WITH_DEPLOY, policy
from tests.support.dovecot import dovecot
from tests.support.mail import AUTHSERV_ID, letter, smtp_server
from tests.support.model_server import call, say
from tests.support.models import in_order
from tests.support.project import spec, until
from tests.support.serving import Gateway

MANUAL = ROOT / "docs/mail.md"


def test_each_account_keeps_its_threads_and_an_uncertain_mail_can_be_answered(project, ready, outside):
    steps = call("ask_user", question="Which?"), call("deploy", version="one") + call("deploy", version="two")
    exec(blocks(MANUAL, "python")[0], manual := {})
    with dovecot() as imap, smtp_server() as box, smtp_server() as other_box:
        called = {"smtp": other_box.smtp, "authservId": AUTHSERV_ID, "callbackSecret": {"env": "HOOK_SECRET"}}
        accounts = {"polled": imap.mail("runner", box.smtp), "called": called}
        specs = [spec("Channel", name, type="mail", mail=mail) for name, mail in accounts.items()]
        specs += [on_message(name, name, "ana@example.com") for name in accounts]
        specs += [spec("Settings", "default", gateway={"limits": {"mailBytes": 5000}})]
        files = {"specs/in.yaml": specs} | policy(identities={"ana": {"polled": "ana@example.com"}})

        def respond(request):
            return say("Called.") if '"called"' in request.prompts[0] else in_order(*steps)(request)

        server = ready(respond, files | outside.tool(), agent=WITH_DEPLOY)
        project.env |= imap.env | {"HOOK_SECRET": SECRET}

        def exchange(*letters, exits=0):
            imap.deliver("runner", *letters)
            project.runner("reconcile", exits=exits)
            return [mail for _, mail in box.taken()]

        with Gateway(project, env={}) as gateway:

            def hand_over(mail, secret=SECRET, channel="called"):
                try:
                    return manual["hand_over"](bytes(mail), f"{gateway.url}/hooks/channels/{channel}", secret)
                except HTTPError as error:
                    with error:
                        return error.code if error.code != 503 else hand_over(mail, secret, channel)

            first = letter("Call.")
            assert [hand_over(first), hand_over(first), hand_over(letter(Return_Path="<>"))] == [None] * 3
            assert hand_over(letter("Another.", Message_ID=first["Message-ID"])) == 409
            assert hand_over(letter(), "whsec_b3RoZXIh") == hand_over(letter(), channel="polled") == 401
            assert hand_over(letter("x " * 2500)) == 413
        assert exchange() == []
        [(_, result)] = other_box.taken()
        assert (result["In-Reply-To"], "Called." in result.get_content()) == (first["Message-ID"], True)

        box.faults = {"KEPT": "hang"}
        imap.deliver("runner", letter("Deploy."))
        with project.start("reconcile") as process:
            until(box.hanging.is_set)
            process.kill()
        box.faults, [(_, question)] = {}, box.taken()
        broken = imap.mail("runner", box.smtp, folder="Gone")
        project.commit({"specs/broken.yaml": spec("Channel", "broken", type="mail", mail=broken)})
        sealed = letter(subject="Sealed")
        sealed.set_type("application/pkcs7-mime")
        mails = exchange(sealed, letter("Both.", answers=question, files=[("a.txt", b"a")]), exits=3)
        assert ("Both." in answers_heard(server), len(mails)) == (True, 3)

        def having(text):
            [mail] = [each for each in mails if text in each.get_content()]
            return mail

        assert having("since it is encrypted")["In-Reply-To"] == sealed["Message-ID"]
        assert having("but no attachment")["Subject"] == question["Subject"]
        one = having("version: one")
        code = one.get_content().partition('reply "approve ')[2][:6]
        mails = exchange(
            letter(f"approve {code} if it is safe", answers=one),
            letter("approve 000000", answers=one),
            letter(f"approve {code}", answers=question),
            exits=3,
        )
        assert having("can have no conditions") is not having("no such request")
        two = having("version: two")
        late = letter("approve", answers=one)
        mails = exchange(late, letter("reject Not on a Friday.", answers=two), exits=3)
        assert having("no direct reply")["In-Reply-To"] == late["Message-ID"]
        assert (outside.versions, "Not on a Friday." in "".join(answers_heard(server))) == (["one"], True)

        listed = project.json("channels", "list", "polled")
        assert [each["status"] for each in listed["deliveries"]] == ["uncertain"]
        imap.deliver("runner", letter("Skipped."))
        project.runner("channels", "reset-cursor", "polled")
        assert exchange(exits=3) == []


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("authservId: mx.google.com", "", "no sender could be proven"),
        ("[team@example.com]", '"a@example.com\\nBcc: b@example.com"', "not a plain mail address"),
        ("imap.gmail.com", "imap.gmail.com\n      security: none", "would travel in the clear"),
        ("smtp.gmail.com", "smtp.gmail.com\n      port: 465", "speaks TLS from the start"),
        ("smtp.gmail.com", "smtp.gmail.com:587", "not a server's name"),
    ],
)
def test_the_manuals_channel_is_sound_and_a_mistake_in_it_is_named(right, wrong, cause):
    [text] = blocks(MANUAL, "yaml")
    assert load({"specs/mail.yaml": text.encode()}).problems == []
    [problem] = load({"specs/mail.yaml": text.replace(right, wrong).encode()}).problems
    assert cause in str(problem)
