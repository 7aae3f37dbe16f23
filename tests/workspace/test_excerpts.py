"""The history that commands read is kept from one revision to the next."""

from runner.git import excerpts
from runner.git.repository import Repository


def test_packs_do_not_pile_up_and_no_history_is_lost(project, tmp_path, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_PACKS", 2)
    source, git_dir = Repository(project.path / ".git", "sha1"), tmp_path / "copy.git"
    project.git("init", "-q", "--bare", git_dir)
    for number in range(5):
        project.git("commit", "-q", "--allow-empty", "-m", f"Change {number}")
        revision = project.git("rev-parse", "HEAD")
        objects = excerpts.confine(source, git_dir, revision)
        assert len(list(objects.glob("pack/*.pack"))) <= 2
        reached = ("rev-list", "--objects", revision)
        assert project.git(*reached, cwd=git_dir) == project.git(*reached)
    source.close()
