"""People start and steer runs from where they talk: real mail servers, and Feishu's stand-in."""

from tests.channels.test_hooks import on_message
from tests.support.chats import Feishu
from tests.support.deploying import policy
from tests.support.dovecot import dovecot
from tests.support.git_servers import silent_server
from tests.support.mail import letter, smtp_server
from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, subtask_of, team
from tests.support.project import spec, until
from tests.support.serving import Gateway
from tests.support.state_editor import Editor

ASKS = call("ask_user", question="Which colour?")
WORK = call("write", path="paint.txt", content="done\n"), say("It is painted.")
CREW = team(in_order(ASKS, plan_of("a")), a=in_order(*WORK))
ASKING_CREW = team(
    in_order(ASKS, plan_of("a", "b")),
    a=in_order(call("ask_user", question="Which brush?"), *WORK),
    b=in_order(call("ask_user", question="Which ladder?")),
)
PAINT = {"team": "dev", "goal": "Do what the message asks."}


def on_message_for_team(channel, senders):
    trigger = on_message("ask", channel, senders)
    trigger["spec"]["mission"] = PAINT
    return trigger


def answers_heard(server):
    return {text for request in server.requests for turn in request.turns for _, text in turn.results}


def test_a_mail_starts_a_team_whose_question_plan_and_result_come_in_its_thread(project, ready):
    with dovecot() as imap, smtp_server() as box:
        channel = spec("Channel", "mail", type="mail", mail=imap.mail("runner", box.smtp))
        people = {name: {"mail": f"{name}@example.com"} for name in ("bo", "cy")}
        files = {"specs/in.yaml": [channel, on_message_for_team("mail", "*@example.com")]}
        files |= policy(
            identities=people, approvals=[{"match": {"type": "plan"}, "from": [*people], "count": 2}]
        )
        server, other = ready(CREW, files, planMode="manual"), project.another()
        project.env |= imap.env
        other.env |= imap.env

        def exchange(*letters):
            imap.deliver("runner", *letters)
            said = project.runner("reconcile").stderr
            return said, [mail for _, mail in box.taken()]

        assert "earlier mail starts nothing" in exchange(letter("An old one."))[0]
        first = letter("Paint the shed.", files=[("../shed.txt", b"wood"), ("SHED.txt", b"big")])
        imap.deliver(
            "runner",
            letter(sender="eve@elsewhere.org"),
            letter(Authentication_Results=None),
            letter(Auto_Submitted="auto-replied"),
            first,
            first,
        )
        racers = [each.start("reconcile") for each in (project, other)]
        said = "".join(each.communicate()[1] for each in racers)
        assert [each.returncode for each in racers] == [0, 0], said
        assert "ignores a message from eve@elsewhere.org: no Trigger or Policy names its sender" in said
        assert sum("/ignored/" in path for path in project.state_files()) == 3
        [(to, question)], [asked] = box.taken(), server.requests
        assert (to, question["In-Reply-To"]) == (["ana@example.com"], first["Message-ID"])
        assert "Which colour?" in question.get_content()
        assert '"text": "Paint the shed."' in asked.prompts[0]
        assert "/shed.txt`, 4 Bytes" in asked.prompts[0]
        assert "/2-SHED.txt`, 3 Bytes" in asked.prompts[0]

        stranger = letter("Black.", "eve@elsewhere.org", answers=question)
        _, [plan] = exchange(
            stranger, letter("Green.\n\nOn 4 Jan 2027, Runner wrote:\n> Which?", answers=question)
        )
        assert first["Message-ID"] in plan["References"]
        [heard] = answers_heard(server)
        assert "Green." in heard
        assert "Which?" not in heard

        _, refusals = exchange(
            letter("approve", answers=plan),
            letter("approve", "cy@example.com", answers=question),
            letter("Approve.\n\nBo", "bo@example.com", answers=plan),
            letter("approve", "bo@example.com", answers=plan),
        )
        texts = {each["To"]: each.get_content() for each in refusals}
        assert "no Policy lists its sender" in texts.pop("ana@example.com")
        assert "no direct reply" in texts.pop("cy@example.com")
        assert (texts, len(server.requests)) == ({}, 2)

        _, [result] = exchange(letter("approve", "cy@example.com", answers=plan))
        assert first["Message-ID"] in result["References"]
        assert "It is painted." in result.get_content()
        before = project.refs()
        assert (exchange()[1], project.refs()) == ([], before)

    [run] = {path.split("/")[3] for path in project.state_files() if path.startswith("runs/")}
    decided = [(each["data"]["principal"], each["data"]["source"]) for each in project.events(run, "decided")]
    assert decided == [("ana@example.com on mail", "channel"), ("bo, cy", "channel")]
    project.runner("verify")
    editor = Editor(project)
    shown = editor.clone.git("grep", "-l", "request: .*-plan-", "threads").split()
    editor.push({path: editor.read(path).replace("is_cut: false", "") + "is_cut: true\n" for path in shown})
    assert "Nothing shows that mail had all of" in project.runner("verify", exits=1).stdout


def test_a_feishu_message_starts_a_team_and_a_dead_mail_server_delays_nothing(project, ready):
    with Feishu() as feishu, silent_server() as port:
        feishu.spec["feishu"].pop("to")
        login = {"host": "127.0.0.1", "port": port, "username": "u", "password": {"env": "IMAP_PASSWORD"}}
        smtp = {"host": "127.0.0.1", "port": port, "security": "none", "sender": "runner@example.com"}
        dead = spec("Channel", "dead", type="mail", mail={"imap": login, "smtp": smtp, "authservId": "mx"})
        specs = [spec("Channel", "chat", **feishu.spec), dead, on_message_for_team("chat", "anyone")]
        server, hook = ready(ASKING_CREW, {"specs/in.yaml": specs}), "/hooks/channels/chat"
        project.env |= feishu.env | {"IMAP_PASSWORD": "a-password"}
        with Gateway(project, "--reconcile", env={}) as gateway:

            def post(request):
                def once():
                    reply = gateway.as_(None).post(hook, content=request.body, headers=request.headers)
                    return reply.status_code != 503 and reply

                reply = until(once)
                assert reply.status_code == 200
                return reply.json()

            def posted(count):
                until(lambda: len(feishu.messages) >= count)
                return feishu.messages[count - 1]

            challenge = {"type": "url_verification", "challenge": "c", "token": feishu.TOKEN}
            assert post(feishu.signed(challenge)) == {"challenge": "c"}
            post(feishu.says("Lunch, anybody?", mentions_bot=False))
            post(first := feishu.says("Paint the shed."))
            post(first)
            assert (posted(1).thread, "Which colour?" in posted(1).text) == (first.id, True)
            post(feishu.says("Black.", "ou_eve", thread=first.id))
            post(feishu.says("Green.", thread=first.id, mentions_bot=False))
            [ladder] = [each.text for each in (posted(2), posted(3)) if "Which ladder?" in each.text]
            post(feishu.says("Any.", thread=first.id))
            assert "several questions wait" in posted(4).text
            code = ladder.partition('begin with "answer ')[2][:6]
            post(feishu.says(f"answer {code} The tall one.", thread=first.id))
            post(feishu.says("The wide one.", thread=first.id))
            assert (posted(5).thread, "It is painted." in posted(5).text) == (first.id, True)
            heard = {
                subtask_of(each): each.turns[2].results[0][1] for each in server.requests if each.step == 1
            }
            assert heard == {"": "Green.", "a": "The wide one.", "b": "The tall one."}

            post(feishu.says("The door too.", thread=first.id))
            until(lambda: any("The door too." in "".join(each.prompts) for each in server.requests))
            assert "cannot be polled" not in gateway.log
    assert "Lunch" not in project.on_remote("log", "-p", "runner/state")
