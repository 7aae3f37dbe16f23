"""Regular expressions and globs from a model. RE2 takes linear time, so none of them can hang the process."""

import re
from typing import Any

from runner.tools.builtin.text import encode
from runner.tools.tool import ToolError

Regex = Any  # re2 ships no types

GLOB_TOKEN = re.compile(r"\*\*/|\*\*|\[[^]/]+]|\{[^{}]*}|.", re.DOTALL)
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def compile_regex(pattern: str, *, ignore_case: bool = False) -> Regex:
    """A regex over bytes whose matches stay within one line."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.case_sensitive = not ignore_case
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        re2.compile(encode(pattern), options)  # so that an error quotes only what the model wrote
        return re2.compile(encode(f"(?m){pattern}"), options)
    except re2.error as error:
        raise ToolError(
            f"The pattern is not valid: {error.args[0].decode(errors='replace')[:200]}\n"
            "Put a backslash before any of ()[]{}.*+?|^$\\ that you mean literally. "
            "Lookaround and backreferences are not supported."
        ) from error


def is_glob(path: str) -> bool:
    return any(mark in path for mark in "*?[{")


def matching(paths: list[str], glob: str) -> list[str]:
    regex = compile_regex(_translate(glob))
    return [path for path in paths if regex.fullmatch(encode(path))]


def _translate(glob: str) -> str:
    return "".join(map(_translate_token, GLOB_TOKEN.findall(glob)))


def _translate_token(token: str) -> str:
    if token in WILDCARDS:
        return WILDCARDS[token]
    if len(token) == 1:
        return re.escape(token)
    if token.startswith("{"):
        return "(?:" + "|".join(map(_translate, token[1:-1].split(","))) + ")"
    # Brackets are a set of characters, or part of a name as in `app/[id]/page.tsx`.
    return f"(?:{token.replace('[!', '[^', 1)}|{re.escape(token)})"
