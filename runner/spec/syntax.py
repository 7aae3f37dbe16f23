"""Says what a person most likely did when YAML does not parse.

No message quotes the line, since it may hold a pasted secret.
"""

import re

import yaml
from yaml.reader import ReaderError

from runner.spec.problems import CURLY_QUOTES, STRAIGHTEN_QUOTES, Problem

QUOTE_IT = "Put the whole value in quotes, or write it as a block under `|`."
ORDINARY_SPACES = "Replace the no-break or wide spaces with ordinary ones."

_VALUE_START = r"(?:^\s*-\s+|:\s+|[\[,]\s*)"
_GLUED_KEY = r"^ *[\w.-]+:[^ \t/]"
_ADVICE_BY_LINE = (
    (r"^[ -]*\t", "Indent with spaces: YAML does not allow tabs there."),
    (r"^[ -]*[\u00a0\u3000]|:[\u00a0\u3000]", ORDINARY_SPACES),
    (r"[\[{]{50}", "Flatten the values."),
    (r"^```", "Remove the Markdown fence around the YAML."),
    (f"{_VALUE_START}[{CURLY_QUOTES}]|[{CURLY_QUOTES}]\\s*$", STRAIGHTEN_QUOTES),
    (f"{_VALUE_START}[*&!%@`]", f"A value cannot start with any of * & ! % @ `. {QUOTE_IT}"),
    (r"""^[\s-]*[\w.-]+:\s+[^\s"'\[{].*:(\s|$)""", f"A colon and a space start a new key. {QUOTE_IT}"),
    (r'".*\\[^"\\nt]', "A backslash is an escape inside double quotes: use single quotes."),
    (_GLUED_KEY, "Put a space after the colon."),
    (rf"{_VALUE_START}(\{{\{{|[\[{{].*[\]}}]\s*[^\s,#\]}}])", f"{{ and [ start a collection. {QUOTE_IT}"),
    (rf"""{_VALUE_START}("[^"]*"|'[^']*')\s*[^\s,:#\]}}]""", f"Text follows a closing quote. {QUOTE_IT}"),
)
_ADVICE_BY_CONTEXT = {
    "while scanning a quoted scalar": "Close the quote that opens on this line.",
    "while parsing a flow sequence": "Close the [ on this line, and quote items that hold any of , [ ] { }.",
    "while parsing a flow mapping": "Close the { on this line, and quote values that hold any of , [ ] { }.",
    "while scanning a simple key": "Write `key: value`, or indent this line if it continues the one above.",
}
_CHECK_INDENTATION = "Check this line and the one above: keys of one mapping must start in the same column."


def rough_text(data: bytes) -> str:
    """Good enough to look for patterns in, even where the parser refuses the bytes."""
    text = data.replace(b"\0", b"").decode("utf-8-sig", "ignore")
    return re.sub(r"\r\n?", "\n", text)


def syntax_problem(file: str, data: bytes, error: yaml.YAMLError) -> Problem:
    if isinstance(error, ReaderError):
        line = data.count(b"\n", 0, error.position) + 1
        advice = "Save the file as UTF-8, without control characters."
        return Problem(file, line, f"the file is not readable text: {error.reason}", advice)

    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    # The parser notices something left open only lines later; the mistake is where it was opened.
    opened_at = error.context_mark if error.context in _ADVICE_BY_CONTEXT else None
    lines = rough_text(data).rstrip("\n").split("\n")
    line = min((opened_at or error.problem_mark).line + 1, len(lines))
    # A key with no ordinary space after its colon is text, which runs on until the next key.
    if line > 1 and "mapping values" in str(error.problem) and re.match(_GLUED_KEY, lines[line - 2]):
        line -= 1
    source = lines[line - 1][:500]
    advice = next(
        (advice for pattern, advice in _ADVICE_BY_LINE if re.search(pattern, source)),
        _ADVICE_BY_CONTEXT.get(error.context or "", _CHECK_INDENTATION),
    )
    return Problem(file, line, f"invalid YAML: {error.problem}", advice)
