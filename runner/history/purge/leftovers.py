"""Where the secret also is: on branches that people build on, and in names."""

import os
from collections.abc import Iterable, Mapping

from runner.core.ids import words_of
from runner.core.secrets import SHORTEST_SECRET
from runner.git.link import Link
from runner.history.purge.contents import contents_of, versions
from runner.history.purge.secret import Secret


def branches(source: Link, secret: Secret, tips: Mapping[str, str], *but: str) -> list[str]:
    """Those with a commit that holds it, except as in `^base`."""
    source.fetch({f"purge-{index}": tip for index, tip in enumerate(tips.values())})
    own = {ref: versions(source.repository, [tip, *but]) for ref, tip in tips.items()}
    every = contents_of(source.repository, set().union(*own.values()))
    holding = {version for version, content in every if secret.is_in(content)}

    def names_it(ref: str) -> bool:
        """An agent words its own commits."""
        messages = source.repository.git.run("log", "--format=%B", tips[ref], *but, "--")
        return secret.is_in(messages) or any(secret.is_in(os.fsencode(path)) for path, _ in own[ref])

    return [ref for ref in tips if own[ref] & holding or names_it(ref)]


def names(runs: Iterable[str], value: str) -> list[str]:
    """Those that were made from a key with the value, and so have its start."""
    start = words_of(value.strip())[:SHORTEST_SECRET]
    return [run for run in runs if len(start) == SHORTEST_SECRET and start in run]
