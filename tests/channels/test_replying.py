"""Replies as people type them, and where they type them."""

import asyncio

import pytest

from runner.channels import outbox, threads
from runner.channels.messages import Incoming
from runner.channels.services.adapter import Polled
from runner.channels.verdicts import verdict_in
from runner.core.secrets import Redactor
from runner.reconcile import arrivals, routing
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from tests.channels.test_hooks import HOOK, on_message


@pytest.mark.parametrize(
    ("text", "in_chat", "in_mail"),
    [
        ("Approved A1B2C3.", True, True),
        ('"approve a1b2c3"', True, True),
        ("*approve* `job-1-plan-a1b2c3` !", True, True),
        ("approve\xa0a1b2c3。", True, True),
        ("approve a1b2c3\r\n\r\nThanks, Bo", False, True),
        ("approve a1b2c3 if it is safe", False, False),
        ("approve a1b2c3:\n- the first step", False, False),
        ("approve a1b2c3\n\nBut leave the database alone.", False, False),
    ],
)
def test_an_approval_counts_only_outright(text, in_chat, in_mail):
    said = verdict_in(text)
    assert (said.verb, said.code) == ("approve", "a1b2c3")
    assert (said.is_outright(is_mail=False), said.is_outright(is_mail=True)) == (in_chat, in_mail)


@pytest.mark.parametrize("answer", [".5", ".gitignore", '"a"', "!important\nand more"])
def test_an_answer_arrives_as_it_was_typed(answer):
    assert {verdict_in(f"answer a1b2c3{gap}{answer}").rest for gap in (" ", ": ", "\n")} == {answer}


def test_chatter_floods_and_stray_approvals_come_to_little(project, ready, monkeypatch):
    ready(lambda _: None, {"specs/in.yaml": [HOOK, on_message("ask", "hook", "hook")]})
    monkeypatch.setenv("RUNNER_CACHE", str(project.home / "own"))
    monkeypatch.setattr(arrivals, "MAX_WAITING", most := routing.MAX_TOLD_A_DAY + 1)

    def said(id, **how):
        return Incoming(id=str(id), sender="hook", text="approve a1b2c3", reply_to={"to": "ana"}, **how)

    def after(transaction):
        asyncio.run(observer.store.commit(transaction))
        return arrivals.Arrivals(world := observer.observe(), "hook", Redactor()), world

    with Site(project.path) as site:
        world = (observer := Observer(site)).observe()
        taken = arrivals.Arrivals(world, "hook", Redactor())
        storing = arrivals.storing(world, "hook", Polled([*map(said, range(most + 1))], "1"), taken)
        assert (len(taken.kept), len(taken.ignored)) == (most, 1)
        full, world = after(storing.writing(threads.files_of("hook", "root", threads.Thread("job-1"))))
        assert [full.obstacle(said("x", follows=[id])) for id in ("root", "other")] == ["", arrivals.FULL]
        talk = (said("x", follows=[id], is_addressed=False) for id in ("root", "0", "other"))
        assert [*map(full.is_chatter, talk)] == [False, False, True]

        [dropping] = routing.Router(observer, world).transactions()
        monkeypatch.setattr(arrivals, "MAX_A_DAY", most)
        assert after(dropping)[0].obstacle(said("x")) == arrivals.FULL
        told = [each.message.data["text"] for each in outbox.deliveries(observer.store.view, "hook")]
    # The one that found the channel full counts too.
    assert ["in no run's thread" in each for each in told] == [True] * (routing.MAX_TOLD_A_DAY - 1)
