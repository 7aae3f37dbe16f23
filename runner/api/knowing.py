"""Memories, lessons and pitfalls, as a person finds, reviews and removes them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from runner.api.controlling import require_text
from runner.api.drafting import Drafts
from runner.api.scaffolding import Scaffold
from runner.api.starting import committed
from runner.core.errors import RunnerError, UsageError
from runner.core.text import one_line
from runner.mission.knowledge.index import Index
from runner.mission.knowledge.meanings import Meanings
from runner.mission.knowledge.shelf import Shelf, in_turns
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.world import World
from runner.run import cards, layout
from runner.run.cards import Card
from runner.state.store import Transaction

FOLDERS = (layout.MEMORY, layout.LESSONS)
_LIST = "`runner knowledge list` shows the ids."


@dataclass(frozen=True)
class Wanted:
    """Each field that is set narrows it."""

    kind: str = ""
    namespace: str = ""
    only_unreviewed: bool = False
    runs: Collection[str] | None = None  # that wrote them


def listed(site: Site, world: World, wanted: Wanted, most: int) -> list[Card]:
    found = _from_each(site, world, wanted, lambda shelf: shelf.newest(most))
    return sorted((card for each in found for card in each), key=lambda card: card.at, reverse=True)[:most]


def searched(site: Site, world: World, wanted: Wanted, query: str, most: int) -> list[Card]:
    require_text("The query", query)
    meanings = _meanings(site, world)
    found = _from_each(
        site, world, wanted, lambda shelf: replace(shelf, meanings=meanings).search(query, most)
    )
    return in_turns(*found)[:most]


def shown(world: World, ids: Sequence[str]) -> list[Card]:
    paths = _paths(world, ids)
    return [cards.decoded(path, content) for path, content in world.state.read(paths).items()]


def approve(site: Site, ids: Sequence[str]) -> list[Card]:
    """Gives those that were unreviewed. An id stands for one text for good, so this covers what was seen."""
    world = (observer := Observer(site)).observe()
    reviewed = [replace(card, reviewed_by=site.user) for card in shown(world, ids) if card.is_unreviewed]
    _commit(observer, world, "approves", {card.path: card.encoded() for card in reviewed})
    return reviewed


def delete(site: Site, ids: Sequence[str]) -> None:
    world = (observer := Observer(site)).observe()
    _commit(observer, world, "deletes", dict.fromkeys(_paths(world, ids)))


def scaffold(site: Site, name: str, goal: str) -> Scaffold:
    """Writes a mission like the one whose result is most similar, and that starts from that result."""
    require_text("The goal", goal)
    world = (observer := Observer(site)).observe()
    meanings = _meanings(site, world)
    [close] = _from_each(
        site, world, Wanted("lesson"), lambda shelf: replace(shelf, meanings=meanings).closest(goal)
    )
    if not (card := next((each for each in close if each.result and not each.is_unreviewed), None)):
        raise UsageError("No earlier result is close to that goal.", "Start anew, with `runner new mission`.")
    past = observer.revision(world.summary(card.run).revision).blueprint.catalog.missions[card.mission]
    taken = past.model_dump(include={"team", "agent", "checks", "protect"}, exclude_defaults=True)
    drafts = Drafts(site.checkout)
    drafts.add(
        f"specs/missions/{name}.yaml", "similar", name=name, run=card.run, fields={"goal": goal} | taken
    )
    [path] = drafts.write()
    notices = [f"It follows {card.run}: {card.key}", *drafts.warnings()]
    if past.workspace.model_dump(exclude_defaults=True):
        notices.append(f"Give it the `workspace` of {card.mission} too.")
    return Scaffold(path, notices)


def _from_each(
    site: Site, world: World, wanted: Wanted, ask: Callable[[Shelf], list[Card]]
) -> Iterator[list[Card]]:
    require_text("The namespace", wanted.namespace)
    for folder in [cards.folder_of(wanted.kind)] if wanted.kind else FOLDERS:
        with closing(Index(site.cache, folder)) as index:
            yield ask(Shelf(index, world.state, None, **vars(wanted)))


def _meanings(site: Site, world: World) -> Meanings | None:
    settings = world.catalog.settings.knowledge
    return Meanings(settings, site.cache) if settings and settings.search == "semantic" else None


def _paths(world: World, ids: Sequence[str]) -> list[str]:
    """A file's path, as `verify` gives it, does for an id."""
    paths = []
    for id in ids:
        own = [id] if id.partition("/")[0] in FOLDERS else [layout.card(folder, id) for folder in FOLDERS]
        if not (found := [path for path in own if (world.state.entry(path) or "").startswith("1")]):
            raise UsageError(f"There is no card {one_line(ascii(id))}, so nothing was done.", _LIST)
        paths += found
    return paths


def _commit(observer: Observer, world: World, verb: str, files: dict[str, bytes | None]) -> None:
    message = f"{observer.site.user} {verb} {one_line(', '.join(Path(p).stem for p in files), 500)}"
    expected = {path: world.state.oid(path) for path in files}
    if files and not committed(observer, Transaction(message, expected, files)):
        raise RunnerError("One of the cards was changed just now, so nothing was done.", _LIST)
