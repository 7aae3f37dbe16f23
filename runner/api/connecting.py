"""The history for other programs."""

import atexit
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from runner.history.engine import Database
from runner.history.plain import snapshot
from runner.reconcile.past import Past
from runner.reconcile.site import Site


def connect(folder: Path, *, offline: bool) -> Database:
    with ExitStack() as stack:
        site = stack.enter_context(Site(folder))
        past = stack.enter_context(Past(site, offline=offline, notice=partial(print, file=sys.stderr)))
        database = past.with_all().database
        # A relation may outlive the connection's Python object, so its files are kept to the end.
        atexit.register(stack.pop_all().close)
    return database


def init_file(past: Past) -> Path:
    """SQL that defines the views in any DuckDB."""
    return snapshot(past.with_all(), past.site.cache / "sql" / "plain")
