"""The objects that commands may read. The repository itself has the files of every run on this machine."""

import re
from collections.abc import Collection
from itertools import compress
from pathlib import Path

from runner.core.ids import content_digest
from runner.core.locks import lock
from runner.git.process import Git
from runner.git.repository import RUNNER, Repository

MAX_PACKS = 50  # git looks for an object in each


def confine(source: Repository, git_dir: Path, revision: str) -> Path:
    """Leaves a checkout only its own history and tags, and gives the folder that holds them."""
    tags = Git.isolated(git_dir).text("for-each-ref", "--format=%(objectname)", "refs/tags").split()
    published = _before_the_runners(source, revision)
    shared = _history(source, [*tags, *published])
    if revision not in published:
        pack(source, git_dir / "objects", [revision], published)
    borrow(git_dir, shared)
    return shared


def borrow(git_dir: Path, objects: Path) -> None:
    (info := git_dir / "objects/info").mkdir(parents=True, exist_ok=True)
    (info / "draft").write_bytes(bytes(objects) + b"\n")
    (info / "draft").replace(info / "alternates")


def pack(source: Repository, objects: Path, wanted: Collection[str], held: Collection[str]) -> None:
    """All that the `wanted` objects lead to, but for what the `held` ones do."""
    (folder := objects / "pack").mkdir(parents=True, exist_ok=True)
    # The source's deltas are reused, and none is searched for.
    options = ("--revs", "--quiet", "--non-empty", "--delta-base-offset", "--window=1", "--compression=1")
    lines = "".join(f"{line}\n" for line in (*wanted, "--not", *held))
    source.git.run("pack-objects", *options, str(folder / "pack"), stdin=lines.encode())


def _history(source: Repository, tips: list[str]) -> Path:
    """It is kept, so a new revision costs only what is new in it."""
    shallow = source.path / "shallow"
    ends = content_digest(shallow.read_bytes() if shallow.exists() else b"")
    objects = source.path / f"history-{ends[-12:]}"
    with lock(objects / "lock"):
        known = noted.read_text().split() if (noted := objects / "tips").exists() else []
        if new := set(tips).difference(known):
            held = list(compress(known, source.find_all(known)))
            if len(list(objects.glob("pack/*.pack"))) < MAX_PACKS:
                pack(source, objects, new, held)
                noted.write_text("\n".join([*held, *new]))
            else:
                old = list(objects.glob("pack/*"))
                pack(source, objects, [*new, *held], [])
                noted.write_text("\n".join(tips))
                for file in old:
                    file.unlink()
    return objects


def _before_the_runners(source: Repository, commit: str) -> list[str]:
    """The commits nearest to it that the runner did not make. One that it made may be a single run's."""
    ahead, seen, found = [commit], set[str](), []
    for each in ahead:
        # A shallow history ends in commits that are not here.
        header = (source.find(each) or b"").partition(b"\n\n")[0].decode(errors="replace")
        if f"\ncommitter {RUNNER} " in header:
            ahead += (parents := set(re.findall(r"^parent (\w+)$", header, re.MULTILINE)) - seen)
            seen |= parents
        elif header:
            found.append(each)
    return found
