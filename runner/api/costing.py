"""Costs that were booked as estimates, and their correction."""

import math

from runner.api.controlling import tell
from runner.core.errors import UsageError
from runner.core.ids import nonce
from runner.models.messages import Json
from runner.reconcile.past import Past
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import events, segments
from runner.run.ledger import ESTIMATED, RESOLVED
from runner.run.summary import Summary

_PENDING = f"""
    SELECT run || ':' || seq AS id, run, strftime(time, '%Y-%m-%dT%H:%M:%SZ') AS time,
        provider, model, input_tokens AS tokens, cost_usd
    FROM model_calls WHERE cost_source = '{ESTIMATED}' ORDER BY time, id
"""


def pending(past: Past) -> list[Json]:
    return past.history.rows(_PENDING)


def resolve(
    site: Site,
    id: str,
    *,
    usd: float | None,
    input_tokens: int | None,
    output_tokens: int,
    reason: str,
    receipt: str,
) -> Summary:
    """What is not given stays as it was estimated, except that a call which cost nothing used no tokens."""
    name, _, seq = id.rpartition(":")
    unknown = UsageError(f"No estimate {id!r} is pending.", "`runner costs pending` lists those that are.")
    if not (name and seq.isdecimal()):
        raise unknown
    if usd is None and input_tokens is None:
        raise UsageError(
            "Nothing says what was billed.", "Give --usd, or --input-tokens and --output-tokens."
        )
    if usd is not None and math.isnan(usd):
        raise UsageError("--usd is not a number.", "Give what was billed, such as 0.12.")
    if not (reason.strip() and receipt.strip()):
        raise UsageError(
            "A correction needs a reason and a receipt.", "Say why, and where the figure is from."
        )

    def note(world: World, run: Summary) -> list[events.Note]:
        charge = segments.load(world.state, run).state.ledger.charges.get(int(seq))
        if run.run != name or charge is None or charge.source not in (ESTIMATED, RESOLVED):
            raise unknown
        estimated = 0 if usd == 0 else max(0, charge.usage.input_tokens - output_tokens)
        resolved = events.CostResolved(
            note=nonce(),
            charge=int(seq),
            input_tokens=estimated if input_tokens is None else input_tokens,
            output_tokens=output_tokens,
            usd=charge.usd if usd is None else usd,
            principal=site.user,
            reason=reason,
            receipt=receipt,
        )
        return [resolved]

    return tell(site, name, note)
