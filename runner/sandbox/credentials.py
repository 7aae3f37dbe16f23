"""Finds the secrets that lie among system files and toolchains."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

SECRET_FILES = ("credentials", "credentials.toml", ".git-credentials", ".netrc", ".pypirc", ".env")
SETTINGS_FILES = (
    *("pip.conf", "xdg/pip/pip.conf", "uv/uv.toml", ".condarc", "conda/.condarc", "config.toml"),
    *("npmrc", ".npmrc", "etc/npmrc", "gitconfig", "etc/gitconfig", "environment", "gradle.properties"),
    *("settings.xml", "conf/settings.xml", "maven/settings.xml", "apt/auth.conf"),
)
# Where version managers and prefixes keep further installations, each with settings of its own.
NESTED = ("versions/*", "versions/node/*", "installs/*/*", "candidates/*/*", "envs/*", "local")

_CREDENTIAL = re.compile(
    r"""://[^/\s]+@  # in an address
    | /t/[\w-]{16}  # conda's token, in a channel's path
    | (_auth|token|password|secret|api_?key|extraheader)\w*\s*[=>]  # a setting or an XML element
    | \bpassword\s  # netrc's form""",
    re.IGNORECASE | re.VERBOSE,
)
_COMMENT = re.compile(r"<!--.*?-->|^\s*[#;][^\n]*", re.DOTALL | re.MULTILINE)


def holds_credential(text: str) -> bool:
    return _CREDENTIAL.search(text) is not None


def credential_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        for place in (folder, *(nested for pattern in NESTED for nested in folder.glob(pattern))):
            yield from (place / name for name in SECRET_FILES if _text(place / name))
            for name in SETTINGS_FILES:
                if holds_credential(_COMMENT.sub("", _text(place / name))):
                    yield place / name


def private_files(folder: Path) -> Iterator[Path]:
    """What this user can read there but not everyone, such as root's `shadow` and host keys."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            status = entry.stat(follow_symlinks=False)
            if not status.st_mode & stat.S_IROTH:
                if os.access(entry, os.R_OK) and (status.st_size or entry.is_dir()):
                    yield Path(entry)
            elif stat.S_ISDIR(status.st_mode):
                yield from private_files(Path(entry))


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace") if file.is_file() else ""
    except OSError:
        return ""
