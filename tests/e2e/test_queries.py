"""Saved queries, several repositories and the prompt."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.history.journals import State, finished
from tests.support.project import new_project, spec, until
from tests.support.terminal import CTRL_C, CTRL_D, Terminal

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language, index=0):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[index]


def with_runs(folder, *runs, **options):
    machine = new_project(folder, **options)
    machine.commit()
    machine.init()
    State(machine).commit(finished(*runs))
    return machine


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return with_runs(tmp_path_factory.mktemp("queries"), "job-1", "job-2")


def test_a_saved_query_takes_typed_values_and_never_pastes_them(project):
    types = {"who": {"type": "string"}, "most": {"type": "integer", "default": 1}}
    sql = "SELECT run, $who AS who, cost_usd, labels, [$most] AS list FROM runs ORDER BY run LIMIT $most; --"
    echo = spec("Query", "echo", sql=sql, parameters={"type": "object", "properties": types})
    project.write({"specs/echo.yaml": echo, "specs/page.yaml": block("kinds/query.md", "yaml")})
    lines = block("kinds/query.md", "sh").splitlines()
    *_, listed, trusted = (project.runner(*shlex.split(line)[1:]).stdout for line in lines)
    assert re.search(r"spending +days=30 +What each", listed)
    assert trusted.split() == ["trusted", "merged", "false", "0"]

    who = "=x'; DROP VIEW runs --"
    assert project.json("sql", "--query", "echo", "--param", f"who={who}", "--param", "most=2") == [
        {"run": run, "who": who, "cost_usd": 0.25, "labels": {}, "list": [2]} for run in ("job-1", "job-2")
    ]
    csv = project.runner("sql", "--query", "echo", "--param", f"who={who}", "--format", "csv").stdout
    assert csv.splitlines()[1] == f"job-1,'{who},0.2500000000,{{}},[1]"
    for given, cause in (
        ("most=many", "does not fit"),
        ("most=1", "who has no value"),
    ):
        assert cause in project.runner("sql", "--query", "echo", "--param", given, exits=2).stderr


def test_validate_binds_each_query_and_checks_each_gate(project):
    queries = {
        "column": "SELECT cost FROM runs",
        "syntax": "SELEC 1",
        "writes": "DROP VIEW runs",
        "undeclared": "SELECT $days",
        "number": "SELECT count(*) FROM results",
        "file": "FROM read_text('README')",
        "origin": "SELECT origin = '.' FROM runs",
    }
    gates = {"schedules": [{"query": "number", "parameters": {"a": 1}}], "plans": [{"query": "origin"}]}
    slips = {
        "names": {
            "gates": {
                "schedules": [{"query": "yes", "match": {"schedule": "nihgtly"}}],
                "plans": [{"query": "yes", "match": {"team": "devv"}}],
            }
        },
        "labels": {
            "budgets": [
                {"match": {"labels": each}, "per": "day", "usd": 1}
                for each in (
                    {"rsik": "high"},
                    {"risk": "hihg"},
                    {"risk": ["high", "highs", "low"], "to": "come"},
                )
            ]
        },
    }
    files = {f"specs/{name}.yaml": spec("Query", name, sql=sql) for name, sql in queries.items()}
    files |= {"specs/gate.yaml": spec("Policy", "gate", gates=gates)}
    files |= {f"specs/{name}.yaml": spec("Policy", name, **fields) for name, fields in slips.items()}
    project.write(files | {"specs/yes.yaml": spec("Query", "yes", {"risk": "high"}, sql="SELECT true")})
    problems = project.json("validate", exits=1)["problems"]
    idle = {"schedules": [{"query": "yes", "match": {"schedule": "nihgt*"}}]}
    project.write(dict.fromkeys(files) | {"specs/gate.yaml": spec("Policy", "gate", gates=idle)})
    assert "gates nothing" in str(project.json("validate", exits=1))
    project.write(dict.fromkeys(["specs/gate.yaml", "specs/yes.yaml"]))
    expected = [
        ("column", '"cost" not found'),
        ("file", "only the views"),
        ("gate", "no parameter 'a'"),
        ("gate", "first column is BIGINT"),
        ("labels", "'rsik', and one has 'risk'"),
        ("labels", "'hihg', and one has 'high'"),
        ("names", "no team 'devv'"),
        ("names", "no schedule 'nihgtly'"),
        ("origin", "--repo"),
        ("syntax", "syntax error"),
        ("undeclared", "no parameter $days"),
        ("writes", "one SELECT"),
    ]
    for problem, (name, cause) in zip(problems, expected, strict=True):
        assert problem["file"] == f"specs/{name}.yaml" and cause in problem["cause"] + problem["suggestion"]


def test_several_repositories_by_folder_and_by_address(project, tmp_path):
    address = f"file://{with_runs(tmp_path, 'job-1', object_format='sha256').remote}"
    both = ("sql", "--repo", ".", "--repo", address)
    query = shlex.split(block("sql.md", "sh", 1))[-1] + " order by runs"
    assert project.json(*both, query) == [
        {"origin": address, "runs": 1, "usd": 0.25},
        {"origin": ".", "runs": 2, "usd": 0.5},
    ]
    sql = "SELECT DISTINCT origin FROM runs ANTI JOIN results USING (origin, run) ORDER BY ALL"
    project.write({"specs/origins.yaml": spec("Query", "origins", sql=sql)})
    assert project.json(*both, "--query", "origins", "--offline") == [{"origin": "."}, {"origin": address}]
    twice = project.runner("sql", "FROM runs", "--repo", ".", "--repo", str(project.remote), exits=2)
    assert "same repository as ." in twice.stderr


def test_a_query_on_stdin_and_the_schema(project, tmp_path):
    (file := tmp_path / "a.sql").write_bytes("SELECT 'é'\r\nAS a;".encode("utf-16"))
    with file.open("rb") as stdin, project.start("sql", "--json", stdin=stdin) as process:
        assert json.load(process.stdout) == [{"a": "é"}]
    assert re.search(r"\n  merged +BOOLEAN +Whether", project.runner("sql", "--schema").stdout)


def test_the_prompt_completes_and_outlives_an_error_and_a_stopped_query(project, tmp_path):
    begun = tmp_path / "begun.csv"
    with Terminal(project, "sql") as terminal:
        terminal.reply("sql>", "SELECT 'a;' || count(*)\rFROM runs;")
        terminal.until("a;2")
        terminal.reply("sql>", "SELECT nothing;")
        terminal.until("error:")
        terminal.reply("sql>", f"COPY (SELECT 1) TO '{begun}'; SELECT sum(range) FROM range(1000000000000);")
        until(begun.exists)
        terminal.press(CTRL_C)
        terminal.until("Stopped.")
        terminal.until("sql>")
        terminal.press("FROM model_c\t")
        terminal.reply("alls", " SELECT 111 * count(*);")
        terminal.until("222")
        terminal.until("sql>")
        terminal.press(CTRL_D)
        terminal.ends()
