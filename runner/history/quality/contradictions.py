"""The claims in final answers that the journals contradict."""

from collections import defaultdict
from dataclasses import dataclass

import orjson

from runner.history.cache import History
from runner.history.quality.claims import MAY_CLAIM, claims
from runner.history.quality.evidence import Command, Evidence
from runner.history.selection import Selection

_AMONG = """run IN (SELECT unnest(from_json($runs, '["VARCHAR"]')))"""
_COMMANDS = f"""
    SELECT run, seq, arguments->>'command', outcome != 'ok', right(output, 300), task FROM tool_calls
    WHERE {_AMONG} AND tool = 'run' AND outcome IN ('ok', 'error', 'cut_off')
    UNION ALL SELECT run, seq, command, NOT passed, '', NULL FROM checks WHERE {_AMONG}
    -- A recipe ran, but on other commits, so it is no sign that anything passes.
    UNION ALL SELECT run, seq, 'bisect_run', true, '', task FROM tool_calls
    WHERE {_AMONG} AND tool = 'git' AND outcome = 'ok' AND (arguments->>'operation') = 'bisect_run'
    ORDER BY seq"""
_FILES = f"""
    SELECT run, unnest(json_keys(data, 'files')) FROM events
    WHERE {_AMONG} AND type IN ('merged', 'scaffolded', 'git_changed')
    UNION SELECT run, arguments->>'path' FROM tool_calls
    WHERE {_AMONG} AND tool IN ('write', 'edit') AND outcome = 'ok'"""
_PARTIAL = f"""
    SELECT run FROM events WHERE {_AMONG} AND type IN ('outside_acted', 'outside_worked')
    UNION SELECT run FROM tool_calls WHERE {_AMONG} AND outcome = 'ok'
        AND (source != 'built_in' OR effect IN ('idempotent', 'external'))"""


@dataclass(frozen=True)
class Contradiction:
    run: str
    claim: str
    fact: str


def contradictions(history: History, chosen: Selection) -> list[Contradiction]:
    """The newest first."""
    answers = history.database.execute(
        f"""SELECT run, answer FROM ({chosen.runs()})
        WHERE regexp_matches(answer, ?) AND problem IS NULL ORDER BY started_at DESC""",
        [MAY_CLAIM],
    ).fetchall()
    claimed = [(run, answer, claim) for run, answer in answers for claim in claims(answer)]
    evidence = _evidence(history, {run for run, _, _ in claimed}) if claimed else {}
    found = (
        Contradiction(run, claim.sentence, fact)
        for run, answer, claim in claimed
        if (fact := evidence[run].against(claim, answer))
    )
    return list(dict.fromkeys(found))


def _evidence(history: History, runs: set[str]) -> dict[str, Evidence]:
    found: dict[str, Evidence] = defaultdict(Evidence)
    commands, files, partial = (
        history.database.execute(query, {"runs": orjson.dumps(list(runs)).decode()}).fetchall()
        for query in (_COMMANDS, _FILES, _PARTIAL)
    )
    for run, _, text, *facts in commands:
        found[run].commands.append(Command(text or "", *facts))
    for run, path in files:
        found[run].files.add(path)
    for (run,) in partial:
        found[run].is_partial = True
    return found
