"""Journals put straight on the state branch, for histories that would take real runs too long to make."""

from runner.core.secrets import Redactor
from runner.models.messages import Prefix, Reply, Usage
from runner.run import events, layout
from runner.run.journal import Chain

FINISHED = events.RunFinished("Succeeded", "Unchecked")


def model_call(*parts, usd=0.25):
    return [
        events.ModelRequested("local", "m", events.Spend(1000, 1.0)),
        events.ModelReplied(Reply("chat", list(parts), "done", Usage(100, 0, 0, 20)), usd, "spec", 5),
    ]


def journal(run, *steps):
    """The files of a run in which one task took these steps."""
    chain, redactor = Chain(run), Redactor()
    opening = [
        events.RunStarted("job", 1, {}, "0" * 40, "Do it.", None, {}),
        events.PrefixStored("p", Prefix("m", "")),
    ]
    lines = [chain.write(data, None, None, redactor)[1] for data in opening]
    lines += [chain.write(data, "t", "coder", redactor)[1] for data in (events.TaskStarted("p", ""), *steps)]
    return {segment(run): b"".join(lines)}


def segment(run):
    return f"{layout.journal(run)}/00000001.jsonl"


def finished(*runs):
    return {path: lines for run in runs for path, lines in journal(run, *model_call(), FINISHED).items()}


class State:
    """A checkout of the state branch."""

    def __init__(self, project):
        self._clone = project.another()
        self._clone.git("fetch", "-q", "origin", "runner/state")
        self._clone.git("checkout", "-q", "FETCH_HEAD")

    def commit(self, files):
        self._clone.write(files)
        self._clone.git("add", "-A")
        self._clone.git("commit", "-q", "-m", "Change")
        return self.restore("HEAD")

    def restore(self, commit):
        self._clone.git("checkout", "-q", "--detach", commit)
        self._clone.git("push", "-qf", "origin", "HEAD:refs/heads/runner/state", "HEAD:refs/runner/guard")
        return self._clone.git("rev-parse", "HEAD")
