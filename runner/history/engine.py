"""An in-memory DuckDB that answers alike on every machine."""

from pathlib import Path

import duckdb

Database = duckdb.DuckDBPyConnection


def connect(scratch: Path, **settings: str | int) -> Database:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(scratch),  # by default it spills into the user's checkout
            **settings,
        }
    )
    return _alike(database)


def beside(database: Database) -> Database:
    """Another connection to it, with temporary views of its own."""
    return _alike(database.cursor())


def _alike(database: Database) -> Database:
    database.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false")
    return database


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"
