"""Fetches the tips of the spec branch and the state branch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from runner.channels.layout import LOG, THREADS
from runner.core.errors import InvalidSpecs, RunnerError
from runner.forge.address import Address
from runner.forge.base import Forge
from runner.forge.finding import find, find_other
from runner.git.link import Refs
from runner.git.tree import Tree
from runner.mission.blueprint import Blueprint, read_blueprint
from runner.reconcile.files import Committed
from runner.reconcile.judging import judged
from runner.reconcile.site import Site
from runner.reconcile.status import path_of, stored_refs
from runner.reconcile.world import World, assemble, with_memory
from runner.run import deeds
from runner.run.layout import ACTIVE, CHANGES, EFFECTS, INBOX, LESSONS, MEMORY, RECENT, RUNS, SPENDING
from runner.spec.kinds import Settings, Workspace
from runner.spec.kinds.settings import GITHUB_PUSHES_PER_MINUTE
from runner.state.branch import BRANCH, GUARD, PATTERNS
from runner.state.store import Store

if TYPE_CHECKING:
    from runner.reconcile.relay.client import Relay

USUAL_BRANCHES = ("refs/heads/main", "refs/heads/master")
# These folders of the state grow with history, so only the parts that are needed are fetched.
GROWING = (RUNS, SPENDING, MEMORY, LESSONS, EFFECTS, CHANGES, deeds.FOLDER, LOG, THREADS)


@dataclass(frozen=True)
class Revision:
    specs: Tree
    blueprint: Blueprint


class Observer:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.relay: Relay | None = None
        self._revisions: dict[str, Revision] = {}
        self._blueprints: dict[str, Blueprint] = {}
        self._store: Store | None = None
        self._forges: dict[object, Forge | None] = {}
        self._finding = threading.Lock()

    @property
    def store(self) -> Store:
        assert self._store
        return self._store

    def observe(self, listed: Refs | None = None) -> World:
        """Specs are never read before the state, or older specs could undo what newer ones started."""
        origin = self.site.origin
        if self._store is None:
            refs = listed or origin.refs(*PATTERNS)
            self._store = self._open_store(refs)
            self._store.rider = self.site.rider
            refs, state = self._store.last_read
        else:
            refs, state = self._store.refresh()
        if self._store.link is not origin:
            refs = origin.refs(*PATTERNS)
        return self.world(refs, state)

    def has_news(self, world: World) -> bool:
        """Whether specs or notes have changed since. This is much cheaper than to observe."""
        store, origin = self.store, self.site.origin
        tips = store.link.refs(BRANCH, world.branch).tips
        if tips.get(BRANCH) != store.tip:
            store.refresh()
        if store.link is not origin:
            tips = origin.refs(world.branch).tips
        has_notes = store.view.tree.entry(INBOX) not in (None, world.state.entry(INBOX))
        return has_notes or tips.get(world.branch) != world.specs.commit

    def world(self, refs: Refs, state: Tree) -> World:
        branch = self.spec_branch(refs)
        state.bring(but=GROWING)
        revision = self.revision(refs.tips[branch], "specs")
        blueprint = with_memory(revision.blueprint, Committed(revision.specs), state)
        world = assemble(branch, refs.tips, revision.specs, blueprint, state)
        return judged(world, lambda: self.site.source, lambda: self.forge(world))

    def forge(self, world: World, workspace: Workspace | None = None) -> Forge | None:
        return self.forge_for(world.catalog.settings, workspace)

    def forge_for(self, settings: Settings, workspace: Workspace | None) -> Forge | None:
        """Of origin, or of a workspace's repository. It is looked for only once something needs it."""
        site, other = self.site, workspace if workspace and workspace.repository else None
        key = other and (other.repository, other.forge)
        with self._finding:
            if key not in self._forges and other:
                link = site.workspace_link(other.source, other.token)
                self._forges[key] = find_other(link, site.origin, settings, other.forge, site.redactor)
            elif key not in self._forges:
                self._forges[key] = find(site.origin, settings, site.redactor)
            return self._forges[key]

    def revision(self, commit: str, kept_as: str = "pinned") -> Revision:
        if commit not in self._revisions:
            self.site.origin.fetch({kept_as: commit}, like="specs")
            files = Committed(Tree(self.site.origin, commit))
            # Each approval is a commit, and must not make every runner read all the specs again.
            if (key := files.digest_without_approvals()) not in self._blueprints:
                self._blueprints[key] = read_blueprint(files)
            self._revisions[commit] = Revision(files.tree, replace(self._blueprints[key], files=files))
        return self._revisions[commit]

    def spec_branch(self, refs: Refs) -> str:
        # Without a remote, HEAD is whatever the user has checked out, which must not change what is in force.
        default = (
            [refs.head, *USUAL_BRANCHES] if self.site.checkout.has_remote else [*USUAL_BRANCHES, refs.head]
        )
        branches = [ref for ref in refs.tips if ref.startswith("refs/heads/") and "/heads/runner/" not in ref]
        for branch in default:
            if branch in branches:
                return branch
        if len(branches) == 1:
            return branches[0]
        raise RunnerError(
            f"{self.site.origin.remote.url} has no default branch with a commit.",
            "Commit your specs and push them." if self.site.checkout.has_remote else "Commit your specs.",
        )

    @contextmanager
    def _fetching_state(self, refs: Refs) -> Iterator[None]:
        """Beside the specs, to save time. Whoever then reads the state meets any fault again."""
        origin, tip = self.site.origin, refs.tips.get(BRANCH)

        def fetch(tip: str) -> None:
            with suppress(RunnerError, OSError):
                origin.fetch_top("state", tip)
                (state := Tree(origin, tip)).bring(but=GROWING)
                state.read([*state.walk(ACTIVE), *map(path_of, stored_refs(state)), RECENT])

        if not tip or origin.repository.find(tip):
            yield
            return
        origin.fetch_commit("state", tip)  # first, since only one commit can be fetched at a time
        (fetching := threading.Thread(target=fetch, args=[tip], daemon=True)).start()
        yield
        fetching.join()

    def _open_store(self, refs: Refs) -> Store:
        with self._fetching_state(refs):
            catalog = self.revision(refs.tips[self.spec_branch(refs)], "specs").blueprint.catalog
        link = self.site.state_link(catalog.settings)
        if catalog.problems and link is self.site.origin and GUARD not in refs.tips:
            # The broken file may be the one that says where the state is.
            problems = "\n".join(map(str, catalog.problems))
            raise InvalidSpecs(
                problems, "Correct the specs; then, if there is no state yet, run `runner init`."
            )
        store, settings = Store(link, refs if link is self.site.origin else None), catalog.settings
        store.spacing.interval = seconds_between_pushes(settings, link.remote.push_url)
        # An encrypted secret stays so until there is something to send.
        if (relay := settings.relay) and (relay.secret.sops or self.site.withdraw(relay.secret)):
            from runner.reconcile.relay.client import Relay

            self.relay = Relay(relay.address, lambda: self.site.withdraw(relay.secret), link.remote.url)
            # By the tip that each last read, every writer of a fleet would find room in the burst.
            store.relay, store.spacing.has_burst = self.relay.push, False
        return store


def seconds_between_pushes(settings: Settings, remote: str) -> float:
    is_github = (address := Address.of(remote)) and address.host == "github.com"
    rate = settings.pushes_per_minute or (GITHUB_PUSHES_PER_MINUTE if is_github else None)
    return 60 / rate if rate else 0
