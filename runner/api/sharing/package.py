"""A package: a zip with one folder, which holds a part of the spec folders."""

import io
import posixpath
import re
import stat
import zipfile
from collections.abc import Mapping
from typing import BinaryIO, NamedTuple

from runner.core.errors import InvalidSpecs
from runner.git.repository import EXECUTABLE, LINK
from runner.spec import layout
from runner.spec.files import SpecFile, read_file
from runner.spec.kinds.secret import FOLDER as SECRETS
from runner.workspace.importing import Unimportable, from_zip

FOLDERS = (*layout.FOLDERS, layout.SKILLS)
MAX_FILES = 2000
SHAREABLE = ("Team", "TeamTemplate", "Agent", "Provider", "Tool", "McpServer")
_ENCRYPTED = (b"ENC[AES256_GCM,data:", b"age-encryption.org/v1\n", b"-----BEGIN AGE ENCRYPTED FILE-----\n")
_BARRED_FOLDERS = {
    layout.approvals_folder(""): "it lies among the approvals",
    f"{SECRETS}/": "it lies among the secrets",
    "templates/prompts/": "it would replace a prompt of every agent",
    "templates/messages/": "it would reword the messages of every channel",
}
_OF_SECRETS = re.compile(r"\.netrc|\.npmrc|.*\.env|\.env(?!.*\.(example|sample|template)$).*")
_SETTINGS_OF_TOOLS = (".gitattributes", ".gitignore", ".gitmodules", ".lfsconfig", ".sops.yaml")


class File(NamedTuple):
    content: bytes
    is_executable: bool = False


def is_inside(path: str) -> bool:
    return path.startswith(tuple(f"{folder}/" for folder in FOLDERS))


def specs_in(path: str, file: File) -> SpecFile | None:
    """None for a file that a pass would not take for specs."""
    if not layout.is_spec_file(path) or layout.is_among_skills("", path):
        return None
    read = read_file(path, file.content, lambda file: ())
    return read if read.definitions or read.syntax_problem else None


def why_barred(path: str, file: File) -> str | None:
    """In lower case, since some file systems tell no case from another."""
    name = posixpath.basename(path).lower()
    reasons = {
        "it is outside the spec folders": not is_inside(path),
        **{why: f"{path.lower()}/".startswith(folder) for folder, why in _BARRED_FOLDERS.items()},
        "its name has a control character": not path.isprintable(),
        "it changes how git or sops treats other files": name in _SETTINGS_OF_TOOLS,
        "such a file holds secrets": bool(_OF_SECRETS.fullmatch(name)),
        "it is encrypted": any(mark in file.content for mark in _ENCRYPTED),
    }
    return next(filter(reasons.get, reasons), None)


def pack(name: str, files: Mapping[str, File]) -> bytes:
    """With no time and no compression, so that every machine makes the same bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for path, file in sorted(files.items()):
            info = zipfile.ZipInfo(f"{name}/{path}")
            info.create_system = 3  # Unix, which has modes
            info.external_attr = (stat.S_IFREG | (0o755 if file.is_executable else 0o644)) << 16
            archive.writestr(info, file.content)
    return stream.getvalue()


def unpack(stream: BinaryIO, name: str) -> dict[str, File]:
    stored: list[tuple[str, bytes]] = []

    def store(mode: str, content: bytes) -> str:
        if len(stored) == MAX_FILES:
            raise Unimportable(f"{name} holds more than {MAX_FILES:,} files.")
        stored.append((mode, content))
        return str(len(stored) - 1)

    try:
        entries = {path: stored[int(index)] for path, index in from_zip(stream, name, store).items()}
    except Unimportable as error:
        raise InvalidSpecs(error.cause, "Make it with `runner export TEAM -o FILE.zip`.") from error
    for path, (mode, _) in entries.items():
        if mode == LINK:
            raise InvalidSpecs(f"{name} was refused: {path!r} is a link.", "Pack the file itself.")
    return {path: File(content, mode == EXECUTABLE) for path, (mode, content) in entries.items()}
