"""What is done in the same way on every forge."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import ClassVar, Literal
from urllib.parse import quote

from runner.forge.base import MAX_BODY_CHARS, Closing, ForgeError, ForgeType, Pull
from runner.forge.client import Client, Json, Refusal

MAX_TITLE_CHARS = 250
CLOSING_WINDOW = timedelta(minutes=10)
CUT_SHORT = "**This text is too long, and its end is missing. The files have all of it.**\n\n"


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    time: datetime
    body: str


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text)


def segment(text: str) -> str:
    return quote(text, safe="")


class CommonForge(ABC):
    type: ForgeType
    PAGES: ClassVar[dict[str, str]]

    def __init__(self, client: Client, path: str) -> None:
        self.client, self.path = client, path
        self._insiders: dict[str, bool] = {}

    @cached_property
    def repository(self) -> Json:
        return self.client.get(self.path)

    def is_insiders(self, pull: Pull) -> bool:
        if pull.author not in self._insiders:
            self._insiders[pull.author] = self._is_insiders(pull)
        return self._insiders[pull.author]

    def is_mine(self, pull: Pull) -> bool:
        return self._is_me(pull.author)

    def open(self, branch: str, base: str, title: str, body: str) -> Pull:
        found = self._open_from(branch, base)
        if own := [pull for pull in found if self.is_insiders(pull)]:
            return max(own, key=lambda pull: pull.number)
        for foreign in found:
            self.close(foreign, "The runner opens its own pull request for this branch.")
        try:
            made = [self._create(branch, base, " ".join(title.split())[:MAX_TITLE_CHARS], self._text(body))]
        except ForgeError:
            # Another runner was first, or it was made and the answer was lost.
            if not (made := self._open_from(branch, base)):
                raise
        # Gitea and GitLab can let two through at once. The newest stays, as `latest_pull` will give that one.
        twins = {pull.number: pull for pull in [*made, *self._open_from(branch, base)]}
        kept = twins.pop(max(twins))
        for twin in twins.values():
            self.close(twin, f"The same as {kept.url}.")
        return kept

    def close(self, pull: Pull, comment: str) -> None:
        if self._fetch(pull.number).state != "open":
            return
        if comment:
            self._add_comment(pull.number, self._text(comment))
        try:
            self._close(pull.number)
        except Refusal:
            if self._fetch(pull.number).state == "open":
                raise

    def closing(self, pull: Pull) -> Closing:
        merged = (pull.merged_by or "", pull.merged_at) if pull.merged_at else None
        if not (closed := merged or self._closed(pull.number)):
            return Closing(None, None)
        by, time = closed
        remarks = [*self._objections(pull.number), *self._comments(pull.number)]
        comments = (each for each in remarks if each.author == by and each.body.strip())
        said = [each.body.strip() for each in comments if abs(each.time - time) <= CLOSING_WINDOW]
        return Closing(by or None, "\n\n".join(said) or None)

    def merge(self, pull: Pull) -> str | None:
        reasons = []
        for way in self._ways_to_merge():
            try:
                self._merge(pull, way)
            except Refusal as refusal:
                now = self._fetch(pull.number)
                if now.head != pull.head:
                    return "Its branch has changed."
                if now.state == "merged":
                    return None
                if refusal.status not in (401, 403, 405, 406, 409, 422):
                    raise
                reasons.append(refusal.said)
            else:
                return None
        return reasons[0] if reasons else "The repository allows no way to merge."

    def page(self, action: Literal["edit", "upload"], branch: str, path: str) -> str | None:
        home = self.repository.get("html_url") or self.repository.get("web_url")
        return (
            f"{home}/{self.PAGES[action]}/{quote(branch)}/{quote(path)}"
            if home and action in self.PAGES
            else None
        )

    def comment(self, number: int, marker: str, body: str) -> None:
        hidden = f"<!-- runner {segment(marker).replace('--', '-%2D')} -->"
        text = f"{hidden}\n\n{self._text(body)}"
        marked = (each for each in self._comments(number) if each.body.startswith(hidden))
        if not (earlier := next((each for each in marked if self._is_me(each.author)), None)):
            self._add_comment(number, text)
        elif earlier.body.strip() != text.strip():
            self._edit_comment(number, earlier.id, text)

    def _objections(self, number: int) -> Iterable[Comment]:
        """The texts of reviews that ask for changes, where the forge keeps them apart from comments."""
        return ()

    def _text(self, body: str) -> str:
        """The notice goes first, since the cut may leave a code fence open."""
        body = body.replace("\0", "").encode(errors="replace").decode()
        return body if len(body) <= MAX_BODY_CHARS else CUT_SHORT + body[:MAX_BODY_CHARS]

    @abstractmethod
    def _open_from(self, branch: str, base: str) -> list[Pull]: ...

    @abstractmethod
    def _is_insiders(self, pull: Pull) -> bool: ...

    @abstractmethod
    def _fetch(self, number: int) -> Pull: ...

    @abstractmethod
    def _create(self, branch: str, base: str, title: str, body: str) -> Pull: ...

    @abstractmethod
    def _close(self, number: int) -> None: ...

    @abstractmethod
    def _closed(self, number: int) -> tuple[str, datetime] | None:
        """Who closed it last, and when."""

    @abstractmethod
    def _ways_to_merge(self) -> list[str]: ...

    @abstractmethod
    def _merge(self, pull: Pull, way: str) -> None: ...

    @abstractmethod
    def _comments(self, number: int) -> Iterator[Comment]:
        """The oldest first."""

    @abstractmethod
    def _add_comment(self, number: int, body: str) -> None: ...

    @abstractmethod
    def _edit_comment(self, number: int, id: int, body: str) -> None: ...

    @abstractmethod
    def _is_me(self, login: str) -> bool: ...
