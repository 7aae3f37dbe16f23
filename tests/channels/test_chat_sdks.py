"""What the adapters accept and send, and what their stand-ins make, is what the official SDKs do."""

import __future__

import json
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest

from runner.channels.services.adapter import Forged
from tests.support.announcements import announced
from tests.support.chat_sites import feishu, slack


@pytest.fixture
def lark(monkeypatch):
    """The SDK's own modules, without the packages around them, which import every API that Feishu has."""
    folder = Path(find_spec("lark_oapi").origin).parent
    dispatcher = folder / "event/dispatcher_handler.py"
    source = dispatcher.read_text(encoding="utf-8")
    for path in ".", "api", "api/im", "api/im/v1", "api/im/v1/model":
        package = ModuleType(".".join(["lark_oapi", *Path(path).parts]))
        package.__path__ = [str(folder / path)]
        monkeypatch.setitem(sys.modules, package.__name__, package)
    lines = [line for line in source.splitlines() if not line.startswith("from lark_oapi.api.")]
    names = {"__name__": __name__, "__package__": "lark_oapi.event"}
    exec(compile("\n".join(lines), dispatcher, "exec", __future__.annotations.compiler_flag), names)
    return SimpleNamespace(**names, model=lambda name: import_module(f"lark_oapi.api.im.v1.model.{name}"))


def is_taken(site, said, **changes):
    try:
        site.receive(said, **changes)
    except Forged:
        return False
    return True


@slack
def test_slack(site):
    from slack_sdk import WebClient
    from slack_sdk.models.blocks import RichTextBlock, RichTextElementParts, RichTextSectionElement
    from slack_sdk.signature import SignatureVerifier

    server = site.server
    verifier, said = SignatureVerifier(server.SIGNING_SECRET), server.says("Héllo 漢")
    changed = SimpleNamespace(headers=said.headers, body=said.body.replace(b"llo", b"LLO"))
    for each, is_valid in (said, True), (server.signed(said.payload, age=310), False), (changed, False):
        assert verifier.is_valid_request(each.body, each.headers) == is_taken(site, each) == is_valid

    site.send(announced(reply_to={"channel": "C1", "thread_ts": "1.1"}))
    own = server.requests[-1]
    kinds = {"text": RichTextElementParts.Text, "link": RichTextElementParts.Link}
    parts = [
        kinds[each["type"]](**{name: value for name, value in each.items() if name != "type"})
        for each in own.fields["blocks"][0]["elements"][0]["elements"]
    ]
    blocks = [RichTextBlock(elements=[RichTextSectionElement(elements=parts)])]
    client = WebClient(server.TOKEN, base_url=f"{server.url}/api/")
    client.proxy = None
    options = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
    client.chat_postMessage(channel="C1", thread_ts="1.1", text="fix-1 succeeded", blocks=blocks, **options)
    theirs = server.requests[-1]
    assert theirs is not own and (theirs.path, theirs.fields) == (own.path, own.fields)
    assert theirs.headers["Authorization"] == own.headers["Authorization"]


@feishu
def test_feishu(site, lark):
    server, events = site.server, []
    builder = lark.EventDispatcherHandler.builder(server.KEY, server.TOKEN)
    handler = builder.register_p2_customized_event("im.message.receive_v1", events.append).build()

    def dispatched(said):
        request = lark.RawRequest()
        request.body, request.headers = said.body, {name.title(): each for name, each in said.headers.items()}
        return handler.do(request)

    said = server.says("Héllo 漢", thread="om_0")
    other = server.says("Hello")
    other.payload["header"]["token"] = "x"
    swapped = SimpleNamespace(headers=said.headers, body=server.says("Hello").body)
    for each, is_valid in (said, True), (swapped, False), (server.signed(other.payload), False):
        assert (dispatched(each).status_code == 200) == is_taken(site, each) == is_valid
    event = lark.model("p2_im_message_receive_v1").P2ImMessageReceiveV1Data(events[0].event)
    [heard] = site.receive(said).messages
    assert (heard.id, heard.follows) == (event.message.message_id, [event.message.root_id])
    assert heard.sender == event.sender.sender_id.open_id and event.message.mentions[0].id.open_id == "ou_bot"

    challenge = {"type": "url_verification", "challenge": "c", "token": server.TOKEN}
    unsigned = SimpleNamespace(headers={}, body=server.encrypted(challenge))
    assert json.loads(dispatched(unsigned).content) == site.receive(unsigned).answer

    for name, reply_to in ("create", None), ("reply", heard.reply_to):
        site.send(announced(reply_to=reply_to))
        own, kind = server.requests[-1], f"{name.title()}MessageRequest"
        theirs = getattr(lark.model(f"{name}_message_request"), kind).builder().build()
        body = getattr(lark.model(f"{name}_message_request_body"), f"{kind}Body")
        assert own.path == theirs.uri.replace(":message_id", "om_0")
        assert {field: type(value) for field, value in own.fields.items()} == body._types
