"""What a recipe's end says of a commit. A test that could not run must not make its commit bad."""

import re
from collections.abc import Callable
from typing import Literal

Verdict = Literal["good", "bad", "skip"]

SKIP, CANNOT_START = 125, 126  # by git's rule, and the shell's
RECIPES = {
    "pytest": 'PATH=".venv/bin:$PATH" pytest -x -q',
    "go test": "go test ./...",
    "npm test": "npm test",
}

_PYTEST_LACKS = re.compile(r"^(E +)?ModuleNotFoundError", re.MULTILINE)
# Go ends with 1 for whatever went wrong. Only a package whose tests ran is listed with their time.
_GO_RAN = {0: re.compile(r"^ok\s", re.MULTILINE), 1: re.compile(r"^FAIL\t\S+\t[\d.]+s", re.MULTILINE)}
_NPM_LACKS = re.compile(
    r"(?i:missing script)|no test specified|Cannot find (module|package)|MODULE_NOT_FOUND|code EJSONPARSE"
)
_HAS_TESTED: dict[str, Callable[[int, str], object]] = {
    # 2 to 5 are an interruption, an inner error, a wrong call and no tests. 6 is too many warnings.
    RECIPES["pytest"]: lambda code, output: not code or (code in (1, 6) and not _PYTEST_LACKS.search(output)),
    RECIPES["go test"]: lambda code, output: _GO_RAN[bool(code)].search(output),
    RECIPES["npm test"]: lambda code, output: not (code and _NPM_LACKS.search(output)),
}


def verdict(command: str, exit_code: int | None, output: str) -> Verdict | None:
    """None where the recipe did not get to judge: it was stopped, killed or not found."""
    if exit_code is None or not 0 <= exit_code < CANNOT_START:
        return None
    if exit_code == SKIP or (command in _HAS_TESTED and not _HAS_TESTED[command](exit_code, output)):
        return "skip"
    return "bad" if exit_code else "good"
