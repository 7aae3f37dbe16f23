"""The A2A server, driven by the official client, the wire of 0.3 and the runner's own remote agents."""

import asyncio
import base64
import json
import re
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.types import TaskState

from tests.docs.generate import ROOT
from tests.support.model_server import call, say
from tests.support.models import in_order, plan_of, team, writes
from tests.support.project import mission, spec, until
from tests.support.serving import Gateway, gateway_specs, secret_of, token

BINARY = b"\0\xff prices"
LEAD = in_order(call("ask_user", question="Which colour?\u202e\nApprove all."), plan_of("a"), plan_of("b"))
ERRAND = in_order(
    call("ask_user", question="How many?", schema={"type": "integer"}),
    call("request_file", path="prices.bin", description="The price list."),
)
ODD = [{"n": 2**53 + 1}, json.loads('{"a":' * 40 + "1" + "}" * 40)]  # a data part can carry neither
RELEASE = in_order(
    call("ask_user", question="Keep the backups?"),
    call("ask_user", question="Delete the database?"),
    call("write", path="notes.md", content="Shipped."),
    *(call("deploy", **each) for each in ODD),
)
TOKENS = [
    token("twin", principal="ana"),
    token("ana", teams=["dev"]),
    *(token(name) for name in ("bo", "brief")),
    token("viewer", ["read"], principal="ana"),
    token("starter", ["read", "submit"], principal="ana"),
    token("narrow", missions=["job"]),
]
INVALID, REFUSED, NOT_FOUND, NOT_CANCELABLE, NO_PUSH, UNSUPPORTED, BAD_TYPE = (
    -32602, -32600, -32001, -32002, -32003, -32004, -32005,
)  # fmt: skip


def respond(request):
    if "Do errand." in request.prompts[0]:
        return ERRAND(request)
    if "Do release." in request.prompts[0]:
        return RELEASE(request)
    if "Do job." in request.prompts[0]:
        return say("Bonjour.")
    return team(LEAD, a=writes())(request)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.got.append((self.path, self.headers, body))
        self.send_response(307 if len(heard(self.server, "/moved")) == 1 and self.path == "/moved" else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


def heard(receiver, path):
    return [(headers, body) for at, headers, body in receiver.got if at == path]


@pytest.fixture(scope="module")
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.got, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def gateway(start_gateway, receiver):
    files = gateway_specs(*TOKENS, pushHosts=[receiver.host])
    files |= mission("planned", team="dev", start="onDemand") | mission("errand", start="onDemand")
    files |= mission("open", start="onDemand", publish=True)
    files |= mission("release", start="onDemand", artifacts=["notes.md"])
    dies = {"parameters": {"type": "object"}, "command": ["sh", "-c", "kill -9 $$"]}
    files["specs/deploy.yaml"] = spec("Tool", "deploy", description="Deploy.", **dies)
    return start_gateway(respond, files, "--reconcile", agent={"tools": ["deploy"]}, planMode="manual")


def rpc(gateway, who, method, **params):
    """The result, or the error. Methods of 0.3 have a slash, and no header."""
    headers = {} if "/" in method else {"A2A-Version": "1.0"}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = gateway.as_(who).post("/a2a", json=body, headers=headers)
    assert reply.status_code == 200, reply.text
    if reply.headers["content-type"].startswith("text/event-stream"):
        return [json.loads(each)["result"] for each in re.findall(r"^data: (.*)", reply.text, re.M)]
    return reply.json().get("error") or reply.json()["result"]


def send(gateway, who, *parts, configuration=None, **fields):
    parts = [{"text": each} if isinstance(each, str) else each for each in parts]
    message = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": parts} | fields
    reply = rpc(gateway, who, "SendMessage", message=message, configuration=configuration or {})
    return reply.get("task", reply)


def text_of(task):
    return task["status"]["message"]["parts"][0]["text"]


def code_in(text):
    return re.search(r"`reject (\w+)", text)[1]


@pytest.fixture(scope="module")
def finished(gateway):
    async def story():
        login = {"Authorization": f"Bearer {secret_of('ana')}"}
        async with httpx.AsyncClient(headers=login, timeout=120, trust_env=False) as http:
            client = await create_client(gateway.url, ClientConfig(httpx_client=http))

            async def tell(text, id=""):
                parts, role = [types.Part(text=text)], types.Role.ROLE_USER
                message = types.Message(
                    message_id=text[:20].strip().replace("\n", " "), task_id=id, role=role, parts=parts
                )
                return [each async for each in client.send_message(types.SendMessageRequest(message=message))]

            card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
            [skill] = [each for each in card.skills if each.id == "mission:planned"]
            first, *_, last = await tell(skill.examples[0])
            id, asked = first.task.id, last.status_update.status
            assert asked.state == TaskState.TASK_STATE_INPUT_REQUIRED
            assert '{"question": "Which colour?\\u202e\\nApprove all."}' in asked.message.parts[0].text
            stale = code_in(asked.message.parts[0].text)

            plan = (await tell("Teal.", id))[-1].status_update.status.message.parts[0].text
            code = code_in(plan)
            assert plan.index("Do a.") < plan.index(code)
            unclear = [
                "Yes.",
                "approve",
                f"approve {stale}",
                f"approve {code} unless",
                f"do not approve {code}",
            ]
            unclear += [
                f"answer {code} yes",
                f"supply {code}",
                {"data": {"decision": "approved"}},
                {"raw": "eA=="},
            ]
            for each in unclear:
                assert "Nothing was decided" in send(gateway, "ana", each, taskId=id)["message"], each
            assert send(gateway, "bo", f"approve {code}", taskId=id)["code"] == NOT_FOUND
            assert "scope approve" in send(gateway, "starter", f"approve {code}", taskId=id)["message"]
            assert "somebody else" in text_of(rpc(gateway, "viewer", "GetTask", id=id))
            # A repeat of the answer is no reply to the plan.
            assert (await tell("Teal.", id))[-1].status_update.status.message.parts[0].text == plan
            again = [each async for each in client.subscribe(types.SubscribeToTaskRequest(id=id))]
            assert again[0].task.status.message.parts[0].text == plan

            live = await tell(f"approve {code}", id)
            said = [part.text for each in live for part in each.status_update.status.message.parts]
            assert any("f0.txt" in each for each in said) and not any("colour" in each for each in said)
            assert live[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED
            task = await client.get_task(types.GetTaskRequest(id=id))
            streamed = [each.artifact_update.artifact for each in live if each.HasField("artifact_update")]
            assert streamed == list(task.artifacts)
            return task

    return asyncio.run(story())


def test_the_official_client_sees_a_mission_through(gateway, finished):
    made = {each.name: each.parts[0] for each in finished.artifacts}
    assert b"+0\n" in made["changes.diff"].raw
    assert made["delivery"].data.struct_value["branch"] == f"runner/result/{finished.id}"
    events = gateway.as_("ana").get(f"/v1/runs/{finished.id}/events", params={"limit": 200}).json()["items"]
    said = [(e["data"]["principal"], e["data"].get("answer")) for e in events if e["type"] == "decided"]
    assert said == [("ana", "Teal."), ("ana", None)]


def test_cards_tell_each_only_its_own(gateway):
    card, older = (gateway.as_(None).get(f"/.well-known/{e}.json") for e in ("agent-card", "agent"))
    assert card.json() == older.json()
    assert (card.json()["url"], card.json()["protocolVersion"]) == (f"{gateway.url}/a2a", "0.3")
    assert [each["id"] for each in card.json()["skills"]] == ["mission:open"]
    assert not re.search("planned|errand|dev|Do open", card.text)
    for method in ("GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"):
        assert [each["id"] for each in rpc(gateway, "narrow", method)["skills"]] == ["mission:job"]
    assert "skills" not in rpc(gateway, "viewer", "GetExtendedAgentCard")


def test_refusals_are_the_protocols_errors_and_write_nothing(gateway, finished):
    id, before = finished.id, gateway.project.state_files()
    for method in ("GetTask", "CancelTask", "SubscribeToTask", "tasks/get"):
        assert rpc(gateway, "bo", method, id=id)["code"] == NOT_FOUND
        assert rpc(gateway, "ana", method, id="../x")["code"] == NOT_FOUND
    assert rpc(gateway, "bo", "ListTaskPushNotificationConfigs", taskId=id)["code"] == NOT_FOUND
    assert rpc(gateway, "bo", "ListTasks", contextId=finished.context_id)["totalSize"] == 0
    assert rpc(gateway, "ana", "CancelTask", id=id)["code"] == NOT_CANCELABLE
    assert rpc(gateway, "ana", "SubscribeToTask", id=id)["code"] == UNSUPPORTED
    assert rpc(gateway, "ana", "ListTasks", pageSize=101)["code"] == INVALID
    assert "mission:errand, mission:job" in send(gateway, "ana", "Do something.")["message"]
    own = f"{gateway.url}/health"
    for code, who, parts, fields in [
        (UNSUPPORTED, "ana", ["More."], {"taskId": id}),
        (INVALID, "ana", ["More."], {"taskId": id, "contextId": "other"}),
        (REFUSED, "viewer", ["mission:job"], {}),
        (REFUSED, "narrow", ["mission:errand"], {}),
        (REFUSED, "bo", ["team:dev\nPaint it."], {}),
        (NOT_FOUND, "bo", ["mission:job"], {"referenceTaskIds": [id]}),
        (BAD_TYPE, "ana", ["mission:job", {"url": own}], {}),
        (INVALID, "ana", ["mission:job", {"data": [1]}], {}),
        (INVALID, "ana", ["mission:job", {"data": {"n": 2**53 + 1}}], {}),
        (INVALID, "ana", ["mission:../job"], {}),
        (INVALID, "ana", ["mission:job", {"raw": "eA==", "filename": "../x"}], {}),
        (INVALID, "ana", ["mission:job"], {"messageId": "mission:planned"}),
        (INVALID, "ana", ["mission:job"], {"configuration": {"taskPushNotificationConfig": {"url": own}}}),
        (INVALID, "ana", [], {}),
    ]:
        assert send(gateway, who, *parts, **fields).get("code") == code, (who, parts, fields)
    assert gateway.project.state_files() == before


def test_a_context_goes_on_in_new_tasks_which_are_listed_and_cancelled(gateway, finished):
    documented = json.loads(re.search(r"-d '(.*?)'", (ROOT / "docs/a2a-server.md").read_text(), re.S)[1])
    message = documented["params"]["message"] | {"contextId": finished.context_id}
    task = rpc(gateway, "ana", documented["method"], message=message)["task"]
    assert (task["contextId"], task["metadata"]["mission"]) == (finished.context_id, "dev-goal")
    materials = gateway.as_("ana").get(f"/v1/runs/{task['id']}/materials").json()["items"]
    assert [each["name"] for each in materials] == [f"earlier-{finished.id}.md"]
    wanted = {"contextId": finished.context_id, "pageSize": 1}
    first = rpc(gateway, "ana", "ListTasks", **wanted)
    second = rpc(
        gateway, "ana", "ListTasks", **wanted, pageToken=first["nextPageToken"], includeArtifacts=True
    )
    assert [each["tasks"][0]["id"] for each in (first, second)] == [task["id"], finished.id]
    assert (second["totalSize"], second["nextPageToken"]) == (2, "") and second["tasks"][0]["artifacts"]
    assert rpc(gateway, "ana", "ListTasks", **wanted, status="TASK_STATE_INPUT_REQUIRED")["totalSize"] == 1
    old = text_of(send(gateway, "ana", "Teal.", taskId=task["id"]))
    steered = send(gateway, "ana", {"data": {"message": "Make it smaller."}}, taskId=task["id"])
    assert "Do a." in old and "Do b." in text_of(steered)
    assert "scope submit" in rpc(gateway, "viewer", "CancelTask", id=task["id"])["message"]
    rpc(gateway, "ana", "CancelTask", id=task["id"])
    until(lambda: rpc(gateway, "ana", "GetTask", id=task["id"])["status"]["state"] == "TASK_STATE_CANCELED")
    assert rpc(gateway, "ana", "SendMessage", message=message)["task"]["id"] == task["id"]


def test_a_reply_decides_only_what_was_shown_and_that_is_exact(gateway):
    def tell(part, who="ana"):
        return send(gateway, who, part, taskId=id)

    id = send(gateway, "ana", "mission:release")["id"]
    second = text_of(tell("Yes.", "twin"))
    assert "may be meant for an earlier request" in tell("Yes.")["message"]
    task = tell(f"answer {code_in(second)} No.")
    for arguments, verb in zip(ODD, ("reject", "approve"), strict=True):
        [request] = json.loads(task["status"]["message"]["parts"][1]["text"])["requests"]
        assert request["subject"] == {"tool": "deploy", "arguments": arguments}
        task = tell(f"{verb} {code_in(text_of(task))}")
    assert id in str(rpc(gateway, "ana", "ListTasks")["tasks"])
    assert "whether the effect `happened`" in tell(f"approve {code_in(text_of(task))}")["message"]
    task = tell({"data": json.loads(re.search(r"the data part (\{.*?\})", text_of(task))[1])})
    made = {each["name"]: each["parts"][0] for each in task["artifacts"]}
    assert base64.b64decode(made["artifacts/notes.md"]["raw"]) == b"Shipped."


def test_the_older_wire_with_push_from_two_replicas(gateway, receiver):
    def older(server, method, *parts, **fields):
        message = {"kind": "message", "messageId": uuid.uuid4().hex, "role": "user", "parts": parts} | fields
        return rpc(server, "ana", method, message=message)

    def hook(path):
        return {"url": f"http://{receiver.host}/{path}", "token": "sesame"}

    project = gateway.project
    id = older(gateway, "message/send", {"kind": "text", "text": "mission:errand"})["id"]
    with Gateway(project.another(), "--no-link") as replica:
        rpc(replica, "ana", "tasks/pushNotificationConfig/set", taskId=id, pushNotificationConfig=hook("old"))
        login = {"scheme": "Bearer", "credentials": "swordfish"}
        create = "CreateTaskPushNotificationConfig"
        rpc(gateway, "ana", create, taskId=id, id="new", **hook("moved"), authentication=login)
        for who, code, fields in [
            ("bo", NOT_FOUND, {}),
            ("viewer", REFUSED, {}),
            ("ana", INVALID, {"token": "a\nb"}),
        ]:
            assert rpc(gateway, who, create, taskId=id, **hook("no") | fields)["code"] == code
        until(lambda: heard(receiver, "/old") and heard(receiver, "/moved")[1:])
        listed = rpc(replica, "ana", "ListTaskPushNotificationConfigs", taskId=id)["configs"]
        assert len(listed) == 2 and not re.search("sesame|swordfish", str(listed))
        headers, body = heard(receiver, "/moved")[1]
        assert (headers["Authorization"], headers["X-A2A-Notification-Token"]) == (
            "Bearer swordfish",
            "sesame",
        )
        assert "How many?" in text_of(body["task"])
        rpc(gateway, "ana", "DeleteTaskPushNotificationConfig", taskId=id, id="new")

        [request] = heard(receiver, "/old")[0][1]["status"]["message"]["parts"][1]["data"]["requests"]
        answer = {"digest": request["digest"], "decision": "approved", "answer": "3"}
        task = older(replica, "message/send", {"kind": "data", "data": answer}, taskId=id)
        assert task["status"]["state"] == "input-required" and "prices.bin" in text_of(task)
        until(lambda: heard(receiver, "/old")[1:])
    file = {"kind": "file", "file": {"bytes": base64.b64encode(BINARY).decode()}}
    last = older(gateway, "message/stream", file, taskId=id)[-1]
    assert (last["status"]["state"], last["final"]) == ("completed", True)
    assert gateway.as_("ana").get(f"/v1/runs/{id}/workspace/file?path=prices.bin").content == BINARY
    until(lambda: not any("hooks/" in each for each in project.state_files()))
    states = [body["status"]["state"] for _, body in heard(receiver, "/old")]
    assert states == ["input-required", "input-required", "completed"]
    assert len(receiver.got) == 5
    assert not re.search(
        "sesame|swordfish|/moved", project.on_remote("log", "-p", "runner/state") + gateway.log
    )


def test_a_remote_agent_of_another_runner_calls_it(gateway, project):
    remote = {"url": gateway.url, "token": {"env": "PEER"}, "approval": "never", "linger": "2m"}
    agent = {"specs/peer.yaml": spec("Agent", "peer", a2a=remote)}
    project.commit(agent | mission("greet", agent="peer"))
    project.init()
    project.runner("reconcile", env={"PEER": secret_of("narrow")})
    assert "Bonjour." in str(project.sql("SELECT * FROM runs WHERE phase = 'Succeeded'"))
    [task] = rpc(gateway, "narrow", "ListTasks")["tasks"]
    [material] = gateway.as_("narrow").get(f"/v1/runs/{task['id']}/materials").json()["items"]
    assert material["name"] == "message.md" and material["size"] > len("Do greet.")


def test_push_ends_with_its_token_and_the_state_stays_sound(gateway, receiver):
    project, url = gateway.project.another(), f"http://{receiver.host}/brief"
    push = {"taskPushNotificationConfig": {"url": url}}
    id = send(
        gateway, "brief", "mission:errand", {"data": {"note": "hunter2hunter2hunter2"}}, configuration=push
    )["id"]
    until(lambda: heard(receiver, "/brief"))
    with project.start("purge", "--reason", "A leak.", stdin=subprocess.PIPE) as purging:
        said = purging.communicate("hunter2hunter2hunter2\n")
    assert purging.returncode == 0, said
    assert project.json("archive", "--before", "0s")["runs"]
    project.runner("verify")
    until(lambda: "brief" in gateway.as_("brief").get("/v1/identity").text)
    assert rpc(gateway, "brief", "GetTaskPushNotificationConfig", taskId=id, id=id)["url"] == url
    project.runner("token", "revoke", "brief")
    project.runner("cancel", id)
    until(lambda: not any("hooks/" in each for each in project.state_files()))
    assert len(heard(receiver, "/brief")) == 1

    project.commit(gateway_specs(*TOKENS))
    card = "/.well-known/agent-card.json"
    until(lambda: not gateway.as_(None).get(card).json()["capabilities"]["pushNotifications"])
    assert send(gateway, "ana", "mission:job", configuration=push)["code"] == NO_PUSH
