"""The protocol is closed, and has limits. Parsing comes first, so that a bad request reaches nobody."""

import json
import re

import pytest

from runner.tools.git.schema import schema
from runner.versioning import protocol
from tests.support.git_lab import refused

ID = "ab" * 20


def parse(operation, **fields):
    return protocol.parse(json.dumps({"operation": operation, **fields}))


def ids(count, form="{:040x}"):
    return [form.format(number) for number in range(count)]


def test_each_operation_takes_only_its_own_fields_and_the_description_names_them():
    tool = schema({"slow": "make slow"}, may_change=True)
    described = dict(re.findall(r"(\w+)\{(.*?)\}", tool.description))
    every = tool.parameters["properties"].keys()
    assert len(protocol.REQUESTS) == 34 and '"slow" (runs `make slow`), "pytest"' in tool.description
    for name, kind in protocol.REQUESTS.items():
        own = kind.model_fields.keys()
        told = described.get(name, described.get(name.replace("cherry_pick", "rebase")))
        assert {*re.findall(r"\w+", told)} == own - {"operation", "worktree", "sequence", "generation"}
        for field in (*(every - own), "args", "env", "cwd", "force"):
            with refused("invalid_request", f"`{field}` is not one of its fields", f"It takes: {name}{{"):
                parse(name, **{field: "x"})
    assert parse("status", message=None) == parse("status")
    assert "commit" not in schema({}, may_change=False).parameters["properties"]["operation"]["enum"]


def test_what_is_not_one_plain_object_is_refused():
    for text, words in {
        '{"operation": "status", "operation": "status"}': "operation is there twice",
        '{"operation": "log", "limit": 1, "\\u006cimit": 2}': "limit is there twice",
        '{"operation": "rebase_continue", "resolutions": [{"path": "a", "path": "b"}]}': "twice",
        '{"operation": "rebase_continue", "resolutions": [{"path": "a", "take": "both"}]}': "'ours'",
        '{"operation": "log", "paths": ["a", "a"]}': "a is there twice",
        '{"operation": "log", "force": null}': "`force`",
        '{"operation": "log", "limit": "1"}': "integer",
        '{"operation": "log", "limit": true}': "integer",
        '{"operation": "log", "branch": "a", "tag": "b"}': "only one",
        '{"operation": "diff", "branch": "a"}': "`scope` must be",
        '{"operation": "commit", "message": " "}': "`message`",
        '{"operation": "commit", "message": "\\u0000"}': "`message`",
        '{"operation": "commit", "message": "\\ud800"}': "JSON",
        '{"operation": "Status"}': "status",
        '{"operation": "rebase"}': "rebase_start, rebase_continue",
        '{"operation": "cherry-pick"}': "cherry_pick_start, cherry_pick_continue",
        '{"operation": "push"}': "no operation",
        '{"operation": ["status"]}': "no operation",
        '"status"': "no operation",
        "[" * 60000: "JSON",
        "": "JSON",
    }.items():
        with refused("invalid_request", words):
            protocol.parse(text)


@pytest.mark.parametrize(
    ("least", "most", "request_with"),
    [
        (1, 200, lambda n: parse("hunk_stage", hunks=ids(n, "3-000000-{:016x}"))),
        (0, 200, lambda n: parse("diff", paths=ids(n))),
        (
            0,
            200,
            lambda n: parse("rebase_continue", resolutions=[{"path": p, "take": "ours"} for p in ids(n)]),
        ),
        (1, 128, lambda n: parse("cherry_pick_start", commits=ids(n))),
        (1, 128, lambda n: parse("log", limit=n)),
        (1, 128, lambda n: parse("bisect_run", recipe="pytest", max_steps=n)),
        (1, 900, lambda n: parse("bisect_run", recipe="pytest", timeout_seconds=n)),
        (0, 20, lambda n: parse("hunks", context=n)),
    ],
)
def test_a_limit_holds_at_its_edges(least, most, request_with):
    assert request_with(least) != request_with(most)
    with refused("limit_exceeded", str(most)):
        request_with(most + 1)
    if least:
        with refused("invalid_request"):
            request_with(least - 1)


def test_a_request_is_measured_in_bytes():
    frame = '{"operation":"commit","message":"%s"}'
    message = "é" * ((2**16 - len(frame % "")) // 2) + "x"
    assert len((frame % message).encode()) == 2**16 and protocol.parse(frame % message).message == message
    with refused("limit_exceeded", "64 KiB"):
        protocol.parse(frame % f"{message}x")


def test_no_field_takes_a_ref_expression_an_option_or_a_host_path():
    assert [parse("rebase_start", onto=each).onto for each in (ID, "0" * 64)] == [ID, "0" * 64]
    expressions = ("HEAD", "a~1", "a^", "stash@{0}", "a..b", ":/fix", "--all", "refs/heads/a", "/etc", "a b")
    for text in (*expressions, "main", ID.upper(), ID[:7], ID[:39], f"{ID}0", f"{ID}\n", f"{ID}^"):
        for operation, fields in {
            "log": {"commit": text},
            "rebase_start": {"onto": text},
            "cherry_pick_start": {"commits": [text]},
            "stash_pop": {"stash": text},
            "bisect_start": {"good": ID, "bad": text},
            "worktree_create": {"name": "w", "commit": text},
        }.items():
            with refused("invalid_request", "whole object id in lower case"):
                parse(operation, **fields)
    for text in (*expressions, "", "..", "../a", "a*"):
        for field in ("branch", "tag", "worktree"):
            with refused("invalid_request", f"`{field}`"):
                parse("log", **{field: text})
    for name in ("A", "a/b", ".git", "x" * 64):
        with refused("invalid_request", "`name`"):
            parse("worktree_create", name=name)


def test_a_path_stays_within_the_files():
    plain = [".github/a", ".gitignore", "a.git", "*", ":(top)a", "-a", "..a"]
    assert parse("diff", paths=plain).paths == plain
    aliases = (".git", "a/.git/config", ".GIT/a", ".git./a", ".git /a", "GIT~1/a", ".g\u200cit", "a\\.git\\b")
    for path in (*aliases, "", ".", "..", "../a", "a/../b", "..\\a", "/etc/passwd", "a/", "a//b", "a\0"):
        with refused("unsafe_path"):
            parse("diff", paths=[path])
        with refused("unsafe_path"):
            parse("stash_drop", stash=ID, resolutions=[{"path": path, "take": "file"}])
