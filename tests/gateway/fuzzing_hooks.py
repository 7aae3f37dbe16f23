"""Loaded by schemathesis, in its own environment. With made-up ids alone, it would meet nothing but 404."""

import json
import os
import zlib

import schemathesis

REAL = json.loads(os.environ["REAL"])


@schemathesis.hook
def before_call(context, case, kwargs):
    name, parts = case.operation.definition.raw["operationId"], case.path_parameters or {}
    real, luck = REAL.get(name, {}), zlib.crc32(repr([parts, case.query, case.body]).encode())
    # The stream of a run that has not ended would stay open.
    if luck % 5 or name == "stream_run_events":
        parts.update({each: real[each] for each in parts if each in real})
    if luck % 2 and isinstance(case.query, dict):
        case.query.update({each: real[each] for each in case.query if each in real})
    if parts.get("name") == "root":  # the fuzzer's own token
        parts["name"] = "spare"
