"""What a Token must agree on with other specs. A broken mission stalls no Token, which names others too."""

from collections.abc import Iterator

from runner.spec.catalog import Catalog, Ref
from runner.spec.problems import did_you_mean, quoted

Fault = tuple[str, tuple[str | int, ...], str, str]  # the Token, the field, the cause and the advice


def faults(catalog: Catalog) -> Iterator[Fault]:
    if not catalog.tokens:
        return
    refs, holders = {*catalog.documents, *catalog.stalled}, dict[str, str]()
    missions = {*catalog.missions, *(ref.name for ref in refs if ref.kind == "Mission")}
    known = {"missions": missions, "teams": {ref.name for ref in refs if ref.kind == "Team"}}
    for name, token in catalog.tokens.items():
        if (first := holders.setdefault(token.hash, name)) != name:
            cause = f"{Ref('Token', first)} has the same hash, so neither works"
            yield name, ("hash",), cause, "Make each with `runner token create`."
        for field, names in known.items():
            for index, each in enumerate(getattr(token, field)):
                is_broken = field == "missions" and catalog.problem_of(each)
                if not (
                    "*" in each
                    or each in names
                    or is_broken
                    or (field == "missions" and catalog.members(each))
                ):
                    advice = did_you_mean(each, names, "Remove it here, or define it.")
                    yield name, (field, index), f"there is no {field[:-1]} named {quoted(each)}", advice
