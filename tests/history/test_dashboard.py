"""The README of the state branch."""

import re

from markdown_it import MarkdownIt

from tests.support.deploying import WITH_DEPLOY, only_request, policy
from tests.support.model_server import call, say
from tests.support.models import Gate, in_order
from tests.support.project import mission, spec


def readme(project):
    """Its rows, as a forge shows them. Each link leads to a file or folder of the branch."""
    html = (
        MarkdownIt("commonmark").enable("table").render(project.on_remote("show", "runner/state:README.md"))
    )
    files = project.state_files()
    assert all(any(path.startswith(link) for path in files) for link in re.findall('href="(.*?)"', html))
    rows = re.findall("(?s)<(?:tr|p)>(.*?)</(?:tr|p)>", html)
    return "\n".join(" ".join(re.sub("<.*?>", "", row).split()) for row in rows)


def test_it_shows_who_is_waited_for_and_what_came_of_it(project, ready, outside):
    def respond(request):
        return (
            in_order(call("deploy", version="[x](y)"))(request) if "[x]" in request.prompts[0] else say("Ok")
        )

    files = mission("ship", goal="ship [x](y)") | outside.tool()
    files |= mission("bad", checks=["false"]) | policy(approvals=[{"from": ["ana", "bo"]}])
    ready(respond, files, agent=WITH_DEPLOY)
    project.runner("reconcile", exits=1)

    shown = readme(project)
    assert "0 running · 1 waiting for a person" in shown and "[x]" not in shown
    assert re.search(f"{only_request(project)['id']} action .* vote of 1 of ana, bo", shown)
    [bad] = project.sql("SELECT cost_usd FROM runs WHERE run = 'bad-1'")
    assert re.search(rf"bad-1 🟥 Failed \(ChecksFailed\) .* \${bad['cost_usd']:.4f}\n", shown)
    # Each commit is one that a run or a status needed anyway.
    commits = project.on_remote("log", "--format=%x00", "--name-only", "runner/state").split("\0")[1:]
    assert all("report.md" in each or "FORMAT" in each for each in commits if "README.md" in each)
    refs = project.refs()
    project.another().runner("reconcile")
    assert project.refs() == refs

    project.runner("cancel", "ship")
    assert re.search(r"0 waiting for a person(.|\n)*All 0 1 1 \$", readme(project))
    project.runner("verify")


def test_runners_that_race_lose_no_result(project, ready):
    gate = Gate(lambda request: say("Done."), 0)
    ready(gate, mission("slow"))
    with project.start("reconcile") as first:
        gate.reached()
        other = project.another()
        other.commit(
            mission("quick", agent="free") | {"specs/a.yaml": spec("Agent", "free", model="local/x")}
        )
        other.runner("reconcile")
        assert re.search(r"1 running(.|\n)*slow-1 Running", readme(project))
        gate.open()
        assert first.wait(60) == 0

    shown = readme(project)
    assert "0 running" in shown and re.findall(r"(\S+) 🟩 Succeeded", shown) == ["slow-1", "quick-1"]
    assert re.search(r"quick-1 .* unpriced\n(.|\n)*All 2 0 0 \$0.0004, and 1 unpriced call", shown)
