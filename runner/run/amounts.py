"""Sums of tokens, dollars and seconds. In an amount None counts as nothing; in a limit, as no limit."""

from collections.abc import Callable

from runner.core.clock import format_duration
from runner.core.text import dollars
from runner.models.messages import Json
from runner.run.events import Spend

ANY_TOKENS = 10**15
UNLIMITED = Spend(ANY_TOKENS, None, None)
ROUNDING = 1e-9


def total(*amounts: Spend) -> Spend:
    tokens, usd, seconds = 0, 0.0, 0.0
    for each in amounts:
        tokens, usd, seconds = tokens + each.tokens, usd + (each.usd or 0), seconds + (each.seconds or 0)
    return Spend(tokens, usd, seconds)


def fits(amount: Spend, limit: Spend) -> bool:
    return (
        amount.tokens <= limit.tokens
        and (limit.usd is None or (amount.usd or 0) <= limit.usd + ROUNDING)
        and (limit.seconds is None or (amount.seconds or 0) <= limit.seconds + ROUNDING)
    )


def left(limit: Spend, amount: Spend) -> Spend:
    return _each(limit, amount, lambda most, used: max(0, most - used))


def widened(limit: Spend, amount: Spend) -> Spend:
    return _each(limit, amount, lambda most, more: most + more)


def stretched(limit: Spend, amount: Spend) -> Spend:
    """Just enough to hold the amount."""
    return _each(limit, amount, max)


def share(limit: Spend, part: float) -> Spend:
    return _each(limit, limit, lambda most, _: most * part)


def part_of(amount: Spend, limit: Spend) -> float:
    """In whichever measure it comes nearest to the limit."""
    used = shown(amount, limit)
    return float(max((used[name] / most for name, most in shown(limit, limit).items() if most), default=0))


def doubled_for(limit: Spend, needed: Spend) -> Spend:
    """A limit with ample room for what is needed. What has room already stays as it is."""

    def raised(most: float, need: float) -> float:
        return most if need <= most else 2 * most if need <= 2 * most else round(2 * need + 0.005, 2)

    return _each(limit, needed, raised)


def least(*limits: Spend) -> Spend:
    return Spend(
        min((each.tokens for each in limits), default=ANY_TOKENS),
        min((each.usd for each in limits if each.usd is not None), default=None),
        min((each.seconds for each in limits if each.seconds is not None), default=None),
    )


def shown(amount: Spend, limit: Spend) -> Json:
    """Only the parts that the limit bounds."""
    parts = {
        "tokens": amount.tokens if limit.tokens < ANY_TOKENS else None,
        "usd": None if limit.usd is None else round(amount.usd or 0, 10),
        "seconds": None if limit.seconds is None else round(amount.seconds or 0, 3),
    }
    return {name: part for name, part in parts.items() if part is not None}


def spelled(request: Json, amount: str) -> str:
    """One of the amounts in a request to raise a budget, in only the parts that would be raised."""
    raised = {name for name, new in request["newCeiling"].items() if new != request["ceiling"].get(name)}
    return in_words({name: part for name, part in request[amount].items() if name in raised})


def in_words(parts: Json) -> str:
    spellers: dict[str, Callable[[float], str]] = {
        "tokens": "{:,} tokens".format,
        "usd": dollars,
        "seconds": format_duration,
    }
    return " and ".join(spell(parts[name]) for name, spell in spellers.items() if parts.get(name) is not None)


def limit_of(parts: Json) -> Spend:
    return Spend(parts.get("tokens") or ANY_TOKENS, parts.get("usd"), parts.get("seconds"))


def _each(limit: Spend, amount: Spend, combine: Callable[[float, float], float]) -> Spend:
    return Spend(
        int(combine(limit.tokens, amount.tokens)),
        None if limit.usd is None else combine(limit.usd, amount.usd or 0),
        None if limit.seconds is None else combine(limit.seconds, amount.seconds or 0),
    )
