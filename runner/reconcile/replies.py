"""What the replies in a run's thread come to: a vote, an answer, or a message for its agents."""

from functools import cached_property

from runner.channels import inbox, outbox, threads
from runner.channels.inbox import Waiting
from runner.channels.messages import QUOTED
from runner.channels.verdicts import Verdict, verdict_in
from runner.core import clock
from runner.core.ids import digest, nonce
from runner.models.messages import Json
from runner.reconcile.decisions import Filed, content_faults
from runner.reconcile.judging import end_of
from runner.reconcile.quorum import quorums
from runner.reconcile.world import World
from runner.run import ballots, requests, segments, senders
from runner.run.deeds import Deed
from runner.run.events import Messaged, Requested
from runner.run.inbox import letters
from runner.run.state import RunState
from runner.run.summary import Summary
from runner.spec.kinds import Approval
from runner.state.store import Transaction

MAX_MESSAGES = 100  # that channels may add to one run
_FLAT = ("slack", "feishu")  # a reply in their threads names the thread, and not what it answers


class Declined(Exception):
    """Why a message changes nothing. Only somebody who may write there is told."""

    def __init__(self, why: str, *, is_told: bool = True) -> None:
        super().__init__(why)
        self.is_told = is_told


class Replies:
    """To one run, as of one world."""

    def __init__(self, world: World, run: Summary) -> None:
        self._world, self._run = world, run
        self._open = {each.id: each for each in run.requests if self._is_open(each)}
        self._votes = {id: list(world.votes.get(id, ())) for id in self._open}
        self._notes: list[Messaged] = []
        self._parts: list[Transaction] = []

    def take(self, waiting: Waiting) -> None:
        catalog, message = self._world.catalog, waiting.message
        name = senders.name_of(catalog, waiting.channel, message.sender)
        if not (name or self._may_steer(waiting)):
            if senders.are_in_doubt(catalog):
                return
            raise Declined(f"its sender may not steer {self._run.run}", is_told=False)
        said = verdict_in(message.text)
        if said and not (said.code or self._is_verdict(waiting, said)):
            said = None
        if said and said.verb != "answer":
            self._decide(waiting, name, said)
        elif said:
            self._vote(waiting, name, self._meant(waiting, said.code), {"answer": said.rest})
        elif message.text.strip() and (question := self._question(waiting)):
            self._vote(waiting, name, question, {"answer": message.text.strip()})
        else:
            self._tell(waiting, name)
        removing = inbox.removing(self._world.state, waiting)
        if set(waiting.attached) - {QUOTED} and message.reply_to:
            text = (
                "Your text was passed on, but no attachment: only the message that starts a run brings files."
            )
            removing = removing.writing(outbox.reply(waiting.channel, waiting.key, text, message.reply_to))
        self._parts.append(removing)

    def transaction(self) -> Transaction | None:
        notes = letters(self._world.state, self._run.run, self._notes)
        return (
            Transaction(f"{self._run.run}: a reply came", {}, notes).plus(*self._parts)
            if self._parts
            else None
        )

    def _is_open(self, request: Requested) -> bool:
        ends = end_of(self._world, self._run, request)
        is_over = request.id in self._world.decisions or (ends and ends <= clock.later(0))
        return request.id in self._world.requests and not is_over

    def _may_steer(self, waiting: Waiting) -> bool:
        """Those whom its Trigger lists. Of `anyone`, only whoever started it."""
        channel, sender = waiting.channel, waiting.message.sender
        trigger = self._world.catalog.triggers.get(self._run.trigger or "")
        if not (trigger and senders.may_start(trigger, channel, sender)):
            return False
        return senders.is_listed(trigger, channel, sender) or self._event.get("sender") == sender

    @cached_property
    def _state(self) -> RunState:
        return segments.load(self._world.state, self._run).state

    @property
    def _event(self) -> Json:
        return self._state.started.event or {}

    def _is_verdict(self, waiting: Waiting, said: Verdict) -> bool:
        """Without a code. "Approve only if …" is none, and "Reject empty names" may answer a question."""
        direct = self._open.get(self._answered(waiting) or "")
        types = {each.type for each in ([direct] if direct else self._open.values())}
        if said.verb == "answer" or types == {"question"}:
            return False
        return said.has_own_line or (said.verb == "reject" and bool(types))

    def _shown(self, waiting: Waiting) -> dict[str, tuple[str, threads.Thread]]:
        """The open requests that the channel had shown when it was written, each with its record's name."""
        shown, state = {}, self._world.state
        for id in self._open:
            thread = threads.find(state, waiting.channel, [name := threads.asking(id)])
            if thread and thread.at[:19] <= waiting.written_at[:19]:
                shown[id] = name, thread
        for name in waiting.message.follows if self._open else ():
            thread = threads.find(state, waiting.channel, [name])
            if thread and thread.request and thread.request in self._open:
                shown[thread.request] = name, thread
        return shown

    def _answered(self, waiting: Waiting) -> str | None:
        """The request that its parent asked, if it can mean no other."""
        parent = threads.find(self._world.state, waiting.channel, waiting.message.follows[:1])
        is_vague = self._is_flat(waiting) and len(self._shown(waiting)) > 1
        return parent.request if parent and not is_vague else None

    def _is_flat(self, waiting: Waiting) -> bool:
        return self._type_of(waiting) in _FLAT

    def _type_of(self, waiting: Waiting) -> str:
        return self._world.catalog.channels[waiting.channel].type

    def _meant(self, waiting: Waiting, code: str | None) -> Requested:
        shown = self._shown(waiting)
        ids = [id for id in shown if id.endswith(f"-{code}")] if code else [self._answered(waiting) or ""]
        if len(ids) == 1 and ids[0] in shown:
            return self._open[ids[0]]
        if code or not shown:
            raise Declined("no such request was shown here and still waits")
        codes = " or ".join(id[-6:] for id in shown)
        raise Declined(f"it is no direct reply to a request that waits; add {codes} after its first word")

    def _question(self, waiting: Waiting) -> Requested | None:
        """A reply to one request never answers another."""
        shown, direct = self._shown(waiting), self._answered(waiting)
        ids = [direct] if direct and not self._is_flat(waiting) else list(shown)
        questions = [self._open[id] for id in ids if id in shown and self._open[id].type == "question"]
        if questions[1:]:
            forms = " or ".join(f"`answer {each.id[-6:]}`" for each in questions)
            raise Declined(f"several questions wait; begin it with {forms}")
        return questions[0] if questions else None

    def _decide(self, waiting: Waiting, name: str | None, said: Verdict) -> None:
        if not name:
            raise Declined(
                "no Policy lists its sender under `identities`, which it takes to approve or reject"
            )
        request, is_approval = self._meant(waiting, said.code), said.verb == "approve"
        rules = quorums(self._world.catalog, self._run, request)
        is_named = any(name.lower() in map(str.lower, rule.from_ or ()) for rule in rules)
        if request.type == "effect" or (is_approval and request.type == "file"):
            raise Declined(f"a reply cannot settle {request.id}; see `runner approvals`")
        if request.type == "budget" and "shared" in request.subject and not is_named:
            raise Declined("a shared budget is for those whom a Policy's `approvals` name")
        if is_approval and not said.is_outright(is_mail=self._type_of(waiting) == "mail"):
            raise Declined("an approval can have no conditions; send it alone")
        self._vote(
            waiting, name, request, {} if is_approval else {"decision": "rejected", "reason": said.rest}
        )

    def _vote(self, waiting: Waiting, name: str | None, request: Requested, said: Json) -> None:
        world, run, sender = self._world, self._run.run, waiting.message.sender
        shown, thread = self._shown(waiting)[request.id]
        if thread.is_cut and "answer" not in said:
            raise Declined(f"the message did not show all of {request.id}; see `runner approvals`")
        approval = Approval.model_validate(requests.shown(run, request) | {"decision": "approved"} | said)
        if said.get("answer") == "":
            raise Declined("it has no answer")
        for _, fault in content_faults(approval, request):
            raise Declined(fault.rstrip("."))
        rules = quorums(world.catalog, self._run, request)
        if rules and not name:
            raise Declined(f"a Policy says who decides {request.id}, and lists its sender under no name")
        principal, earlier = name or senders.spelled(waiting.channel, sender), self._votes[request.id]
        facts = ballots.facts_of(request, Filed(request, approval, [], None).decided(""), principal, earlier)
        vote = Deed(
            id=digest([waiting.channel, waiting.key])[-32:],
            act=ballots.ACT,
            principal=principal,
            token=None,
            token_hash="",
            revision=world.specs.commit,
            at=clock.later(0),
            run=run,
            digest=digest(waiting.key),
            facts=facts | {"channel": waiting.channel, "sender": sender, "shown": shown},
            salt=nonce(),
        ).sealed()
        if world.state.entry(vote.paths[-1]):
            raise Declined("it was counted already", is_told=False)
        casting = ballots.casting(world.state, earlier, vote)
        self._parts.append(casting.carrying(dict.fromkeys(vote.paths, vote.encode())))
        self._votes[request.id] = [*(e for e in earlier if e.principal.lower() != principal.lower()), vote]
        if not rules:
            del self._open[request.id]

    def _tell(self, waiting: Waiting, name: str | None) -> None:
        world, run, message = self._world, self._run, waiting.message
        if not message.text.strip():
            raise Declined("it has no text")
        if not world.catalog.problem_of(run.mission) and (obstacle := world.obstacle_to_reopening(run)):
            raise Declined(f"{run.run} cannot go on: {obstacle}")
        earlier = [*self._state.mail.messages, *world.notes.get(run.run, ()), *self._notes]
        ids = {each.note for each in earlier if isinstance(each, Messaged) and each.cause == "channel"}
        if len(ids) >= MAX_MESSAGES:
            raise Declined(f"{run.run} has had {MAX_MESSAGES} messages", is_told=False)
        if (id := f"channel-{waiting.key}") not in ids:
            principal = name or senders.spelled(waiting.channel, message.sender)
            self._notes.append(Messaged(id, message.text.strip(), principal, "channel"))
