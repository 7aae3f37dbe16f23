from tests.support.following import ROOT, follow


def test_each_step_works_and_prints_what_the_page_shows(project):
    follow(ROOT / "docs/tutorial.md", project, project.home)

    remote = project.home / "tutorial/remote.git"
    assert "middle" in project.git("show", "main:stats.py", cwd=remote)
