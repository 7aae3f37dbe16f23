"""An agent that a test gives its next piece of work, and a repository on a forge for it."""

from collections import deque

import pytest

from tests.support.forges import forge_site
from tests.support.model_server import call, calls, say
from tests.support.project import crew


class Errands:
    """Each time that it is spoken to, it does the next errand and reports."""

    def __init__(self):
        self._waiting, self._report, self.told = deque(), None, []

    def add(self, files=None, *, meanwhile=None, report="Done."):
        """`meanwhile` is what others do while it works."""
        self._waiting.append((files or {}, meanwhile, report))
        return self

    def __call__(self, request):
        if request.turns[-1].results:
            return say(self._report)
        last = max((at for at, turn in enumerate(request.turns) if turn.role == "assistant"), default=-1)
        self.told.append("\n".join(text for turn in request.turns[last + 1 :] for text in turn.texts))
        files, meanwhile, self._report = self._waiting.popleft()
        if meanwhile:
            meanwhile()
        writes = [
            call("write", path=path, content=text) if text else call("run", command=f"rm {path}")
            for path, text in files.items()
        ]
        return calls(*writes) if writes else say(self._report)


@pytest.fixture
def hosted(request, tmp_path):
    with forge_site(getattr(request, "param", "gitea")) as site:
        yield site.repository(tmp_path)


@pytest.fixture
def launch(hosted, serve):
    """Commits a crew and these files, runs `init`, and gives the bot's machine."""

    def set_up(respond, files, **options):
        bot = hosted.machine()
        bot.server = serve(respond)
        bot.remote, apart = hosted.state_apart()
        bot.commit({"specs/crew.yaml": crew(bot.server, **options), **apart, **files})
        bot.runner("init")
        return bot

    return set_up


def killed_at(machine, method, ending, *, after_doing):
    """Runs a pass against a stand-in, and kills it at its first such request."""
    site = machine.hosted.site

    def fault(request):
        if request.method != method or not request.path.endswith(ending):
            return None
        site.faults.remove(fault)
        process.kill()
        return site.answer(request) if after_doing else site.refusal(404)

    site.faults.append(fault)
    with machine.start("reconcile") as process:
        output = process.communicate()
    assert process.returncode == -9, output
