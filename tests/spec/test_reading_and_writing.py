from dataclasses import dataclass
from typing import Any

import orjson
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from runner.spec.catalog import load
from runner.spec.kinds import Fields
from runner.spec.reading import read_as
from runner.spec.writing import dump


class Reply(Fields):
    final_text: str
    arguments: dict[str, Any] | None = None
    then: "Reply | None" = None


@dataclass
class Point:
    label: str
    x: int


Script = dict[str, list[str | Reply]]


def test_any_type_is_read_by_the_same_rules():
    data = b"a: [no, {finalText: 1.10, then: {finalText: 7, arguments: {n: 7}}}]"
    script, problems = read_as(Script, "s.yaml", data)
    assert problems == []
    assert script == {"a": ["no", Reply(finalText="1.10", then=Reply(finalText="7", arguments={"n": 7}))]}
    assert read_as(Point, "p.yaml", b"{label: 010, x: 3}") == (Point("010", 3), [])


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        (b"a:\n- ok\n- finalTxt: x", 3, "Did you mean 'finalText'"),
        (b"a: []\na: []", 2, "repeated"),
        (b"a: []\n---\nb: []", 3, "more than one document"),
        (b"a: [", 1, "invalid YAML"),
        (b"", 1, "empty"),
    ],
)
def test_any_type_gets_the_same_errors(data, line, words):
    value, [problem] = read_as(Script, "s.yaml", data)
    assert (value, problem.line) == (None, line)
    assert words in str(problem)


PIECES = [
    *" \t\n\r\0\x1b\x85\xa0\u2028\ufeff\uffff#:-|>'\"\\é😀10.e",
    "\n---\n",
    "<<",
    "\n<<<<<<< a",
    " #1",
    "no",
    "=",
]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES)).map("".join)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
)
JSON = st.recursive(
    SCALARS | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.dictionaries(TEXTS, JSON, max_size=4), TEXTS)
@example({"<<": {"a": "1e3"}, "b": [1e-7, 1e22, -0.0, "", "~"], "k" * 2000: "a\n\n"}, "null")
def test_an_approval_reads_back_exactly(subject, answer):
    fields = {"run": "r", "revision": "1", "type": "action", "digest": "d", "decision": "approved"}
    document = {"apiVersion": "runner/v1", "kind": "Approval", "metadata": {"name": "a"}}
    document["spec"] = fields | {"subject": subject, "answer": answer}
    data = dump(document)

    catalog = load({"specs/approvals/a.yaml": data})
    assert catalog.problems == []
    [found] = catalog.documents.values()
    # As bytes, since Python takes 1, 1.0 and True for equal.
    assert orjson.dumps([found.spec.subject, found.spec.answer]) == orjson.dumps([subject, answer])
    assert orjson.dumps(yaml.safe_load(data)) == orjson.dumps(document)


def test_what_is_written_reads_well():
    shared = ["é"]
    written = dump({"z": "one\ntwo\n", "a": shared, "b": shared, "long": "word " * 40 + "end"}).decode()
    assert written == f"z: |\n  one\n  two\na:\n- é\nb:\n- é\nlong: {'word ' * 40}end\n"
