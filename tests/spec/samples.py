"""Small specs for the tests to vary."""

from textwrap import indent

from runner.spec.catalog import load


def spec(kind, name, body):
    """The body starts on line 5."""
    return f"apiVersion: runner/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n{indent(body, '  ')}\n"


def mission(more="", name="fix"):
    """`more` starts on line 7."""
    return spec("Mission", name, f"agent: coder\ngoal: Fix it.\n{more}")


CODER = spec("Agent", "coder", "model: openai/small")
DEV = spec("Team", "dev", "lead: coder\nmembers: [{agent: coder}]")


def load_texts(last=None, **texts):
    """Each keyword is a file under specs/. `last` lists what any file last defined."""
    files = {f"specs/{name}.yaml": text.encode() for name, text in texts.items()}
    return load(files, lambda file: last or [])


def problems_in(text):
    return load_texts(coder=CODER, subject=text).problems


def parsed_mission(text):
    catalog = load_texts(coder=CODER, subject=text)
    assert catalog.problems == []
    return catalog.missions["fix"]
