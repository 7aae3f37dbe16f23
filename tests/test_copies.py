"""Set-up copies what git and `runner init` once made. It must leave what they would."""

import re

from tests.support.project import Machine, mission, new_project


def layout(folder):
    """Reflogs aside, and whatever is named by a digest that a time or a path goes into."""
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    return sorted(
        re.sub(r"[0-9a-f]{12,}|(?<=objects/)\w\w/", "", name) for name in names if "logs" not in name
    )


def test_a_copied_project_is_like_a_made_one(tmp_path):
    made = Machine(tmp_path / "made/machine-0", tmp_path / "made/remote.git")
    made.git("init", "-q", "-b", "main", str(made.path), cwd=tmp_path)
    made.git("init", "-q", "-b", "main", "--bare", str(made.remote))
    made.git("remote", "add", "origin", str(made.remote))
    made.write(mission())
    for words in ("add -A", "commit -qm Change", "push -q origin HEAD:main"):
        made.git(*words.split())
    made.runner("init")

    copied = new_project(tmp_path / "copied")
    copied.commit(mission())
    copied.init()

    assert made._is_as_made()
    assert layout(tmp_path / "copied") == layout(tmp_path / "made")
    copied.on_remote("fsck", "--strict")
    # Only the cache knows by then that there was a state, so it lies where the runner looks.
    for ref in "refs/heads/runner/state", "refs/runner/guard":
        copied.on_remote("update-ref", "-d", ref)
    assert "`runner restore`" in copied.runner("init", exits=3).stderr
