"""A small repository and a large one, with the same few missions to work on."""

import json
import shutil

from tests.benchmarks import idle, stored
from tests.benchmarks.workspaces import path_of, sources
from tests.support.project import spec
from tests.support.serving import gateway_specs

SIZES = {"small": (10, 20, 10), "large": (1000, 10_000, 50_000)}  # specs, runs and files
FILE = path_of(0)
SETTINGS = {"maxRuns": 200}

_EDIT = {"call": {"edit": {"path": FILE, "old": "VALUE = 0", "new": "VALUE = 1"}}}
_ARTIFACT = {"call": {"write": {"path": "out.txt", "content": "Out."}}}
_NOTE = {"call": {"memory_put": {"key": "slugs", "value": "Accents matter."}}}
_DONE = {"say": "Done."}
_PLAN = {"call": {"submit_plan": {"subtasks": [{"id": "a", "goal": "Edit.", "role": "implementer"}]}}}
_REPLIES = {
    "Edit.": [_EDIT, _ARTIFACT, _NOTE, _DONE],
    "Ask.": [_EDIT, {"call": {"ask_user": {"question": "Which?"}}}, _DONE],
    "Upload.": [{"call": {"request_file": {"path": "given.txt", "description": "To read."}}}, _DONE],
    "Review": [{"call": {"submit_review": {"verdict": "approve"}}}],
    "Plan.": [_PLAN],
    "": [_DONE],
}


def _on_demand(name, goal, **fields):
    doer = {} if "team" in fields else {"agent": "surveyor"}
    return spec("Mission", name, goal=goal, start="onDemand", **doer | fields)


def surveyed():
    work = {"agent": "surveyor", "goal": "Nothing."}
    specs = [
        spec("Provider", "fake", type="scripted", script="survey.yaml"),
        spec("Agent", "surveyor", model="fake/m"),
        spec("Team", "crew", lead="surveyor", members=[{"agent": "surveyor", "role": "implementer"}]),
        _on_demand("edits", "Edit.", artifacts=["out.txt"]),
        _on_demand("asks", "Ask.", signals=["ci"]),
        _on_demand("uploads", "Upload."),
        _on_demand("plans", "Plan.", team="crew"),
        _on_demand("fails", "Nothing.", outputSchema={"type": "object"}),
        spec("Schedule", "yearly", cron="0 2 1 7 *", mission=work),
        spec("Query", "count", sql="SELECT count(*) FROM runs"),
    ]
    return gateway_specs(settings=SETTINGS) | {
        "specs/survey.yaml": specs,
        "survey.yaml": json.dumps([{"when": when, "replies": each} for when, each in _REPLIES.items()]),
        "skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy up.\n---\nTidy up.\n",
        "specs/tests/passes.yaml": spec(
            "Test", "passes", mission=work, replies=[_DONE], expect={"phase": "Succeeded"}
        ),
    }


def _fill(project, specs, runs, files):
    shutil.rmtree(project.remote)
    shutil.copytree(stored.history(runs), project.remote)
    project.git("pull", "-q", "origin", "main")
    fillers = (each for each in idle.specs(specs, "filler") if each["kind"] != "Settings")
    project.write({f"specs/{each['metadata']['name']}.yaml": each for each in fillers})
    project.commit(dict(sources(files)) | surveyed() | {"replies.yaml": "- replies: [{say: Done.}]\n"})
    project.runner("reconcile", cold=True)
    project.on_remote("repack", "-adq")


def project_of(size, folder):
    """With all its missions done, and nothing in its cache."""
    made = stored.kept(f"{size}-{stored.edition(__file__)}", lambda project: _fill(project, *SIZES[size]))
    project = stored.project_from(made, folder)
    project.commit(gateway_specs(settings=SETTINGS))  # each process has a gateway key of its own
    return project
