"""Where a repository is, and the settings that reach it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from runner.git.process import Config

_WEB_LOGIN = re.compile(r"(https?://)([^/]*)@([^/]+)")
_URL = re.compile(r"[^/]*:")


@dataclass(frozen=True)
class Remote:
    url: str  # holds no credentials, so it may be shown and stored
    push_url: str
    config: Config = field(repr=False)

    @classmethod
    def at(cls, url: str, config: Config, *, relative_to: Path, push_url: str | None = None) -> Self:
        settings = list(config)

        def plain(address: str) -> str:
            if login := _WEB_LOGIN.match(address):
                site = f"{login[1]}{login[3]}"
                settings.append((f"url.{login[0]}/.insteadOf", f"{site}/"))
                return site + address[login.end() :]
            return (
                address if _URL.match(address) else str((relative_to / Path(address).expanduser()).resolve())
            )

        return cls(plain(url), plain(push_url or url), settings)

    @property
    def is_local(self) -> bool:
        return self.url.startswith(("/", "file://"))

    @property
    def secrets(self) -> list[str]:
        found = []
        for key, value in self.config:
            if key.endswith(".extraheader"):
                found.append(value.rpartition(" ")[2])
            if login := _WEB_LOGIN.search(key):
                password = login[2].rpartition(":")[2]
                found += [password, unquote(password)]
        return found
