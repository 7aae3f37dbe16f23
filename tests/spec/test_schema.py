import re

import pytest

from runner.core.errors import UsageError
from runner.spec.kinds import KINDS
from runner.spec.schema import json_schema


def test_each_kind_is_chosen_by_its_kind_line():
    schema = json_schema()
    for kind, branch in zip(KINDS, schema["allOf"], strict=True):
        document = schema["$defs"][branch["then"]["$ref"].removeprefix("#/$defs/")]
        assert branch["if"]["properties"]["kind"]["const"] == document["properties"]["kind"]["const"] == kind
        assert document["additionalProperties"] is False


def test_durations_are_text_and_text_may_look_like_a_number():
    definitions = json_schema("Settings")["$defs"]
    lease = definitions["Settings"]["properties"]["lease"]
    assert (lease["type"], lease["default"]) == ("string", "5m")
    assert re.search(lease["pattern"], "1h30m") and not re.search(lease["pattern"], "300")
    assert "number" in definitions["Metadata"]["properties"]["name"]["type"]


def test_every_field_is_described():
    undescribed = [
        f"{model}.{key}"
        for model, definition in json_schema()["$defs"].items()
        for key, field in definition["properties"].items()
        if "description" not in field and not model.endswith("Document")
    ]
    assert undescribed == []


def test_an_unknown_kind_is_a_usage_error():
    with pytest.raises(UsageError) as raised:
        json_schema("mission")
    assert "'Mission'" in raised.value.suggestion
