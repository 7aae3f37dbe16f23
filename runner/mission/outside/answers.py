"""What a remote agent answers, whichever version of A2A it speaks."""

import json
import mimetypes
from collections.abc import Iterable
from dataclasses import dataclass, field

from a2a.types import Message, Part, Role, Task, TaskState
from google.protobuf.json_format import MessageToDict

from runner.core.ids import digest


@dataclass
class Answer:
    state: str  # as in `completed` or `input_required`
    task: str
    context: str
    mark: str = ""  # tells one status from the next
    texts: list[str] = field(default_factory=list)
    files: list[tuple[str, bytes]] = field(default_factory=list)  # by the names that it gave them

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, map(str.strip, self.texts)))

    def is_working(self, answered: str) -> bool:
        """Just after an answer, a server may still show the question."""
        return self.state in ("submitted", "working", "unspecified") or self.mark == answered != ""

    def add(self, parts: Iterable[Part], name: str = "", joint: str = "\n") -> None:
        pieces = []
        for part in parts:
            kind = part.WhichOneof("content")
            text = part.text
            if kind == "data":
                text = json.dumps(MessageToDict(part.data), indent=2, ensure_ascii=False) + "\n"
            if kind == "url":
                pieces.append(f"\nA file that was not fetched: {part.filename or name} at {part.url}\n")
            elif kind == "raw" or part.filename:
                ending = "" if "." in name else mimetypes.guess_extension(part.media_type) or ""
                self.files.append((part.filename or f"{name or 'file'}{ending}", part.raw or text.encode()))
            else:
                pieces.append(text)
        self.texts.append(joint.join(pieces))


def of_message(message: Message) -> Answer:
    answer = Answer("completed", "", message.context_id)
    answer.add(message.parts)
    return answer


def of_task(task: Task) -> Answer:
    status = task.status
    state = TaskState.Name(status.state) if status.state in TaskState.values() else "unspecified"
    answer = Answer(state.removeprefix("TASK_STATE_").lower(), task.id, task.context_id)
    answer.add(status.message.parts)
    if answer.state == "input_required":
        answer.mark = digest([status.timestamp.ToNanoseconds(), status.message.message_id, answer.text])[-16:]
    for artifact in task.artifacts if answer.state == "completed" else ():
        # An artifact that was streamed has a part for each piece.
        answer.add(artifact.parts, artifact.name, joint="")
    if not (answer.text or answer.files):
        for message in [each for each in task.history if each.role == Role.ROLE_AGENT][-1:]:
            answer.add(message.parts)
    return answer
