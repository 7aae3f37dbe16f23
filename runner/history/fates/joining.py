"""Makes `results` and `revisions` from the journals' views and the files that `tables` wrote."""

from pathlib import Path

from runner.history.engine import Database, literal

DELIVERED = "FROM receipts WHERE tool = 'delivery' AND outcome = 'delivered'"


def add_tables(database: Database, folder: Path) -> None:
    """As tables, since another process may replace the files."""
    fates, line = (
        f"read_parquet({literal(folder / f'{name}.parquet')}, hive_partitioning = false)"
        for name in ("fates", "line")
    )
    database.execute(f"""
        CREATE OR REPLACE TABLE results AS
        SELECT run, seq, made.time, repository, target, made.branch, made.commit, files, made.pull_request,
            seq = max(seq) OVER (PARTITION BY run) AS is_last, merged,
            CASE WHEN merged THEN greatest(to_timestamp(merged_at), made.time) END AS merged_at,
            merge_commit, fates.evidence, intact, reverted, to_timestamp(reverted_at) AS reverted_at,
            revert_commit
        FROM ({DELIVERED} AND len(files) > 0) AS made JOIN runs USING (run)
            LEFT JOIN {fates} AS fates USING (run, seq)
        ORDER BY made.time, run, seq;

        CREATE OR REPLACE TABLE revisions AS
        SELECT revision, number, to_timestamp(time) AS time, author, subject, specs_changed, spec_revision
        FROM {line} FULL JOIN (SELECT DISTINCT revision, true AS has_runs FROM runs) USING (revision)
        WHERE (specs_changed OR has_runs) AND revision IS NOT NULL
        ORDER BY number, time, revision""")
