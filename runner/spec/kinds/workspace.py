import posixpath
import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from runner.spec.kinds.base import Branch, Fields, Filled, OsText, Seconds, Text, Variable, Verbatim
from runner.spec.kinds.git import GitSettings
from runner.spec.kinds.hosts import Host
from runner.spec.kinds.secret import Secret
from runner.spec.kinds.settings import Address, ForgeSettings
from runner.spec.problems import quoted

SOURCE_FIELDS = ("repository", "branch", "folder", "zip")
SIZE = r"([0-9]{1,9}(\.[0-9]+)?) ?([MG])iB"


def is_on_machine(path: str) -> bool:
    """Any other `folder` or `zip` is read from the specs' revision."""
    return path.startswith(("/", "~"))


def _place(path: str) -> str:
    if not is_on_machine(path) and posixpath.normpath(path).partition("/")[0] == "..":
        raise ValueError(f"{quoted(path)} leaves the repository; give an absolute path, or one from ~/")
    if path.startswith("~") and not path.startswith("~/"):
        raise ValueError(f"{quoted(path)} names a home folder; give a path inside yours, as in ~/data")
    return path


def _image(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,400}", name):
        raise ValueError(f"{quoted(name)} is not the name of an image; write one such as python:3.12-slim")
    return name


def _size(text: object) -> int:
    if not (found := re.fullmatch(SIZE, str(text))):
        raise ValueError("it is not a size; write a number and MiB or GiB, as in 512MiB")
    size = int(float(found[1]) * 2 ** (20 if found[3] == "M" else 30))
    if not 2**24 <= size <= 2**50:
        raise ValueError("the size is out of range; write one from 16MiB up to 1048576GiB")
    return size


Place = Annotated[Verbatim, AfterValidator(_place)]
Size = Annotated[int, BeforeValidator(_size), WithJsonSchema({"type": "string", "pattern": f"^{SIZE}$"})]


class ContainerLimits(Filled):
    """For each command. A runner whose engine cannot enforce one leaves the run to another."""

    memory: Size | None = Field(default=None, description="Such as `512MiB` or `4GiB`, with swap and `/tmp`.")
    cpus: float | None = Field(default=None, ge=0.01, le=4096, description="How many cores' worth of time.")
    processes: int | None = Field(default=None, ge=16, le=4_000_000, description="Processes and threads.")


class Workspace(Fields):
    """The files that agents and checks work on, and how they are made ready."""

    repository: Address | None = Field(
        default=None, description="The git URL of another repository; if unset, the one with the specs."
    )
    branch: Branch | None = Field(default=None, description="The branch to start from and deliver to.")
    folder: Place | None = Field(
        default=None, description="A folder instead: a committed one, or one at an absolute path or in `~/`."
    )
    zip: Place | None = Field(default=None, description="A zip file instead, named like a `folder`.")
    forge: ForgeSettings | None = Field(
        default=None, description="The forge of `repository`. Its `token` also signs git in."
    )
    image: Annotated[str, AfterValidator(_image)] | None = Field(
        default=None, description="A container image in which every command runs, under podman or docker."
    )
    limits: ContainerLimits = Field(default=ContainerLimits.unset(), description="They need an `image`.")
    setup: list[Verbatim] = Field(default=[], description="Commands that run once, with the network.")
    lock_files: list[Verbatim] = Field(
        default=[],
        description="Patterns of files that key the setup cache; if empty, well-known locks and manifests.",
    )
    env: dict[Variable, OsText] = Field(default={}, description="Environment variables for every command.")
    setup_env: dict[Variable, OsText | Secret] = Field(
        default={}, description="Environment variables, or secrets, for `setup` alone."
    )
    setup_timeout: Seconds = Field(default=1800, description="The time limit of `setup`.")
    network: list[Host] = Field(
        default=[], description="The hosts that commands, checks and `setup` on changed files may reach."
    )
    git: GitSettings = Field(default=GitSettings.unset(), description="For agents that have the `git` tool.")

    @property
    def source(self) -> dict[str, str]:
        """Empty for the spec branch."""
        return {name: value for name in SOURCE_FIELDS if (value := getattr(self, name))}

    @property
    def token(self) -> Secret | None:
        return self.forge.token if self.forge and self.repository else None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.folder or self.zip) and len(self.source) > 1:
            raise ValueError(f"{' and '.join(self.source)} do not go together; keep one source of files")
        return self


class OwnWorkspace(Workspace):
    """A mission's workspace: the name of a Workspace, or fields, which may go on top of one."""

    extend: Text | None = Field(default=None, description="The Workspace whose other fields it takes.")

    def over(self, below: Workspace) -> "OwnWorkspace":
        """What is not written here is taken from the one below."""
        own, kept = ({name: getattr(each, name) for name in each.model_fields_set} for each in (self, below))
        if self._replaces_source_of(below):
            kept = {name: value for name, value in kept.items() if name not in (*SOURCE_FIELDS, "forge")}
        return OwnWorkspace.model_construct(**kept | own)

    def _replaces_source_of(self, below: Workspace) -> bool:
        """One repository's branch and token are not another's, and a folder or a zip has neither."""
        if any(each.folder or each.zip for each in (self, below)):
            return bool(self.source)
        return bool(self.repository and below.repository and self.repository != below.repository)
