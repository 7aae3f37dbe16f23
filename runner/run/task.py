"""One agent's conversation, as folded from the journal."""

from dataclasses import dataclass, field

from runner.models.messages import Message, Part, Prefix, Prompt, Reply, Results, ToolResult
from runner.run import events
from runner.run.history import MESSAGE_MARGIN_TOKENS, attached_tokens, size_of, unsigned, without_output
from runner.workspace.changes import Changes
from runner.workspace.repo import Repo

PREFIX_MARGIN_TOKENS = 1000  # vendors add text of their own around tools
TYPICAL_TOKENS_PER_BYTE = 0.25
HASTY_REPLIES = 2
SPARED_RECEIPT_CHARS = 2000


@dataclass
class Task:
    id: str
    agent: str
    start: Changes  # what was merged when its workspace was made
    round: int
    prefix_id: str = ""
    equipped: events.Equipped | None = None
    messages: list[Message] = field(default_factory=list)
    position: int = 0  # how many it has had, also those that are gone
    edition: int = 0  # grows whenever earlier messages change
    standing: list[Prompt] = field(default_factory=list)  # what it was told, which outlives a summary
    files: Changes = field(default_factory=dict)
    git: Repo | None = None
    git_start: Repo | None = None  # if `git` is still this, the run has all of it
    reminders: int = 0  # in a row, that git is in the middle of something
    conflicts: dict[str, str] = field(default_factory=dict)
    conflict_count: int = 0
    steps: int = 0
    unusable_replies: int = 0  # in a row
    # The calls of the latest reply, until all have finished.
    started_calls: set[int] = field(default_factory=set)
    finished_calls: dict[int, events.ToolFinished] = field(default_factory=dict)
    submission: str | None = None
    finished: events.TaskFinished | None = None
    heard: int = 0  # how many of the run's messages
    may_go_on: bool = False  # it had failed when a person retried the run
    summary: str = ""  # the latest
    summary_tries: int = 0
    hasty_summaries: int = 0  # in a row, each after next to no work
    has_changed_model: bool = False
    overflowed_at: int | None = None  # the tokens of a request that this model's server refused
    # The sum of these two bounds the next request's input.
    counted_tokens: int = 0
    uncounted_bytes: int = 0
    _model: str = ""
    _prefix_size: int = 0
    _size: int = 0
    _density: float = TYPICAL_TOKENS_PER_BYTE
    _attached: int = 0
    _of_round: dict[int, list[Prompt]] = field(default_factory=dict)  # standing only in that round
    _summed_up_from: int = 0

    @property
    def answer(self) -> str:
        return next((message.text for message in reversed(self.messages) if isinstance(message, Reply)), "")

    @property
    def is_summing_up(self) -> bool:
        return self.summary_tries > 0

    @property
    def open_calls(self) -> list[tuple[int, Part]]:
        last = self.messages[-1]
        calls = last.calls if isinstance(last, Reply) and not self.summary_tries else []
        return [(index, call) for index, call in enumerate(calls) if index not in self.finished_calls]

    @property
    def tokens(self) -> int:
        """An estimate of the next request's input."""
        return self.counted_tokens + int(self.uncounted_bytes * self._density)

    @property
    def prefix_tokens(self) -> int:
        return int(self._prefix_size * self._density)

    def tokens_of(self, *messages: Message) -> int:
        return int(size_of(*messages) * self._density) + sum(map(attached_tokens, messages))

    def use(self, prefix_id: str, prefix: Prefix) -> None:
        if prefix.model != self._model:
            self.has_changed_model = bool(self._model)
            self._model, self.overflowed_at = prefix.model, None
            self._stop_summing_up()
        self.prefix_id, self._prefix_size = prefix_id, size_of(prefix) + PREFIX_MARGIN_TOKENS
        self._rewrite(self.messages)

    def apply(self, data: events.Payload) -> None:
        match data:
            case events.ModelReplied(reply=reply):
                self._add_reply(reply)
            case events.ToolFinished():
                self._add_result(data)
            case events.ToolStarted(call=call):
                self.started_calls.add(call)
            case events.GitChanged():
                self.git = data.git.repo
                self.files |= data.files
            case events.Edited():
                self.files |= data.files
            case events.Equipped():
                self.equipped = data
            case events.TaskStarted():
                self._tell(Prompt(data.prompt, data.attachments))
            case events.TaskNudged(text=text):
                self._add(Prompt(text))
            case events.TaskTold(text=text):
                self._tell(Prompt(text))
                self.unusable_replies = 0
            case events.TaskContinued():
                self._continue(data)
            case events.OutsideWorked():
                self.files |= data.files
                if data.report is not None:
                    self._add(Reply("outside", [Part("text", data.report)], "done", None))
            case events.TaskFinished():
                self.finished = data
            case _:
                self._shorten(data)

    def _shorten(self, data: events.Payload) -> None:
        match data:
            case events.Overflowed():
                self.overflowed_at = min(self.tokens, self.overflowed_at or self.tokens)
                self._stop_summing_up()
            case events.Purged():
                self._rewrite(self.messages)
            case events.OutputDropped():
                self._rewrite(without_output(self.messages, data))
            case events.TurnsDropped(before=before, prompt=recap):
                told = [each for each in self.messages[1:before] if each in self.standing]
                self._rewrite([self.messages[0], *told, Prompt(recap), *self.messages[before:]])
            case events.SummaryAsked():
                tries = self.summary_tries
                self._stop_summing_up()
                self.summary_tries, self._summed_up_from = tries + 1, len(self.messages)
                self._add(Prompt(data.prompt))
            case events.Summarised():
                replies = sum(isinstance(each, Reply) for each in self.messages[: self._summed_up_from])
                self.hasty_summaries = self.hasty_summaries + 1 if replies <= HASTY_REPLIES else 0
                self.summary, self.summary_tries = data.summary, 0
                text = "\n\n".join([*(each.text for each in self.standing), data.prompt])
                self._rewrite([Prompt(text, self.standing[0].attachments)])

    def _stop_summing_up(self) -> None:
        if self.summary_tries:
            self.summary_tries = 0
            self._rewrite(self.messages[: self._summed_up_from])

    def _continue(self, data: events.TaskContinued) -> None:
        self._stop_summing_up()
        current = self._of_round.pop(self.round, [])
        past = {id(each) for prompts in self._of_round.values() for each in prompts}
        self.standing = [each for each in self.standing if id(each) not in past]
        self._of_round = {self.round: current}
        if data.prompt:
            current.append(Prompt(data.prompt))
            self._tell(current[-1])
        self.reminders = self.reminders + 1 if data.is_unfinished else 0
        if not data.is_unfinished:
            self.files, self.conflicts = dict(data.files), data.conflicts
            self.conflict_count += bool(data.conflicts)
        self.steps = self.unusable_replies = self.hasty_summaries = 0
        # Whoever retries the run may have given the server more room.
        self.overflowed_at = None if self.may_go_on else self.overflowed_at
        self.submission = self.finished = None
        self.may_go_on = False

    def _rewrite(self, messages: list[Message]) -> None:
        self.messages = [unsigned(each) for each in messages]
        self.edition += 1
        self.counted_tokens = self._attached = sum(map(attached_tokens, self.messages))
        self._size = self.uncounted_bytes = self._prefix_size + size_of(*self.messages)

    def _tell(self, prompt: Prompt) -> None:
        self.standing.append(prompt)
        self._add(prompt)

    def _add(self, message: Message) -> None:
        size = size_of(message)
        self.messages.append(message)
        self.position += 1
        self.counted_tokens += (attached := attached_tokens(message))
        self._attached += attached
        self.uncounted_bytes += size
        self._size += size

    def _add_reply(self, reply: Reply) -> None:
        if reply.usage and not self._attached:
            self._density = min(1, max(TYPICAL_TOKENS_PER_BYTE, reply.usage.input_tokens / self._size))
        self._add(reply)
        if reply.usage:
            self.counted_tokens = reply.usage.input_tokens + reply.usage.output_tokens
            self.uncounted_bytes = MESSAGE_MARGIN_TOKENS * (1 + len(reply.parts))
        if not self.summary_tries:
            self.steps += 1
            is_usable = reply.stop == "paused" or (reply.stop == "done" and bool(reply.calls))
            self.unusable_replies = 0 if is_usable else self.unusable_replies + 1

    def _add_result(self, result: events.ToolFinished) -> None:
        if result.outcome == "submitted":
            self.submission = dict(self.open_calls)[result.call].text
        self.finished_calls[result.call] = result
        files = result.files
        if self.git and files:
            self.git, files = self.git.absorbing(files)
        self.files |= files
        if not self.open_calls:
            ordered = [self.finished_calls[index] for index in sorted(self.finished_calls)]
            shown = tuple(attachment for each in ordered for attachment in each.attachments)
            self._add(Results([_result(each) for each in ordered], shown))
            self.started_calls, self.finished_calls = set(), {}


def _result(call: events.ToolFinished) -> ToolResult:
    """Neither a refusal nor what an outside effect gave is to be had again without a person."""
    is_receipt = call.effect in events.OUTSIDE and len(call.output) <= SPARED_RECEIPT_CHARS
    is_error = call.outcome not in ("ok", "submitted")
    return ToolResult(call.output, is_error, is_receipt or call.outcome == "rejected")
