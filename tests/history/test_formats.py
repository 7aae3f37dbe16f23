import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys
from decimal import Decimal

import duckdb
import pytest

from runner.history.views import views
from tests.support.project import new_project, until


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """With an empty history, which no test here changes."""
    machine = new_project(tmp_path_factory.mktemp("empty"))
    machine.commit()
    machine.init()
    return machine


def test_an_empty_history_has_every_view_as_described(project):
    query = "SELECT table_name, column_name, data_type FROM duckdb_columns WHERE NOT internal"
    assert sorted(tuple(row.values()) for row in project.sql(query)) == sorted(
        (view.name, column.name, str(duckdb.sqltype(column.type)))
        for view in views()
        for column in view.columns
    )
    assert project.sql("FROM runs; -- none yet") == []


def test_json_is_exact_and_alike_in_every_time_zone(project):
    query = """SELECT 123456789012345678.123456789 AS exact, 'nan'::DOUBLE AS odd, 'a NaN' AS text,
        {'a': [1, NULL]} AS nested, '{"b": 2}'::JSON AS data, TIMESTAMPTZ '2027-01-02 03:04:05Z' AS time"""
    printed = project.runner("sql", query, "--json", env={"TZ": "Asia/Bangkok", "LANG": "th_TH.UTF-8"}).stdout
    assert json.loads(printed, parse_float=Decimal) == [
        {
            "exact": Decimal("123456789012345678.123456789"),
            "odd": "NaN",
            "text": "a NaN",
            "nested": {"a": [1, None]},
            "data": {"b": 2},
            "time": "2027-01-02 03:04:05+00",
        }
    ]


def test_a_long_result_keeps_its_order(project):
    rows = project.sql("SELECT range AS n FROM range(10000) ORDER BY n DESC")
    assert [row["n"] for row in rows] == list(reversed(range(10000)))


def test_csv_disarms_formulas_and_leaves_numbers(project):
    query = """SELECT '=1+1' AS "@a", ' -2+3' AS b, -1.5 AS c, '-7' AS d, e'x,"y"\\nz' AS e, NULL AS f,
        e'x;=a()\\t "@b\\n+c(1); d-e\\n- item' AS g"""
    assert list(csv.reader(io.StringIO(project.runner("sql", query, "--format", "csv").stdout))) == [
        ["'@a", "b", "c", "d", "e", "f", "g"],
        ["'=1+1", "' -2+3", "-1.5", "-7", 'x,"y"\nz', "", "x;'=a()\t' \"@b\n'+c(1); d-e\n- item"],
    ]


def test_a_table_is_aligned_and_harmless(project):
    query = "FROM (VALUES ('日本', 1), (chr(27) || e'[2J\\n', 100), ('::error', NULL)) AS t(text, n)"
    assert project.runner("sql", query, env={"GITHUB_ACTIONS": "true"}).stdout.splitlines() == [
        "text          n",
        "日本          1",
        "\\x1b[2J\\n   100",
        ": :error    NULL",
    ]
    assert "│\n│" in project.runner("sql", "EXPLAIN SELECT 1").stdout


def test_parquet_goes_to_a_file_but_not_to_a_terminal(project, tmp_path):
    command = ("sql", "SELECT 1.50 AS n, [1] AS list", "--format", "parquet")
    with (tmp_path / "out.parquet").open("wb") as file:
        project.start(*command, stdout=file).communicate()
    assert duckdb.read_parquet(file.name).fetchall() == [(Decimal("1.50"), [1])]

    ends = pty.openpty()
    refused = project.start(*command, stdout=ends[1])
    assert "not for a terminal" in refused.communicate()[1]
    assert refused.returncode == 2
    for end in ends:
        os.close(end)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["SELEC 1"], "syntax error"),
        (["SELECT origin FROM runs"], "`runner sql --repo` gives"),
        (["FROM run"], "The views are runs, events"),
        (["SELECT error('late') FROM range(9999) WHERE range > 9000", "--format", "csv"], "late"),
        (["DELETE FROM runs"], "Error"),
        ([" "], "empty"),
        ([b"SELECT '\xff'"], "UTF-8"),
        (["FROM runs", "--json", "--format", "csv"], "contradicts"),
    ],
)
def test_a_wrong_query_is_a_usage_error(project, arguments, complaint):
    failed = project.runner("sql", *arguments, exits=2)
    assert complaint in failed.stderr
    assert failed.stdout == ""


def test_ctrl_c_ends_a_long_query(project, tmp_path):
    begun = tmp_path / "begun.csv"
    endless = project.start("sql", f"COPY runs TO '{begun}'; SELECT sum(range) FROM range(1e15::BIGINT)")
    try:
        until(begun.exists)
        endless.send_signal(signal.SIGINT)
        assert endless.communicate(timeout=60) == ("", "")
        assert endless.returncode == -signal.SIGINT
    finally:
        endless.kill()


def test_no_extension_is_fetched_or_loaded_unasked(project):
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    assert project.sql(query) == [{"value": "false"}] * 2


def test_help_does_not_import_duckdb():
    command = [sys.executable, "-X", "importtime", "-m", "runner", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "runner.cli.output" in imported
    assert "duckdb" not in imported
