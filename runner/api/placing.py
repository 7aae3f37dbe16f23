"""Where a new state branch may go. It holds whole transcripts, and an empty one starts every mission."""

from runner.api.drafting import Drafts
from runner.core.errors import RunnerError, UsageError
from runner.forge import finding
from runner.git.link import Link
from runner.reconcile.site import Site
from runner.spec.kinds import Settings
from runner.spec.writing import dump
from runner.state import branch

EXPOSED = "anyone can read runner/state there, with every prompt, reply and command output"


def place(site: Site, settings: Settings, *, may_be_public: bool) -> Link:
    link = site.state_link(settings)
    if link is site.origin and site.checkout.remotes and not site.checkout.has_remote:
        other = site.checkout.remotes[0]
        raise RunnerError(
            f"There is a remote {other!r} but no 'origin'. A new state here could run its missions again.",
            f"Run `git remote rename {other} origin`.",
        )
    tips = link.refs(*branch.PATTERNS).tips
    if branch.BRANCH in tips or branch.GUARD in tips:
        return link
    url = link.remote.url
    if link is site.origin and not link.remote.is_local and not tips:
        raise RunnerError(
            f"{url} has no branch yet, and a forge would make runner/state its default.",
            "Push your own branch first, with `git push -u origin HEAD`.",
        )
    if not may_be_public and finding.is_public(link, settings):
        raise UsageError(
            f"{url} is public: {EXPOSED}.",
            "Name a private repository for it with --state-remote URL, or accept that with --public-state.",
        )
    if link is not site.origin and branch.BRANCH in site.origin.refs(branch.BRANCH).tips:
        refs = f"'refs/runner/*:refs/runner/*' {branch.BRANCH}:{branch.BRANCH}"
        raise RunnerError(
            f"There is a state on {site.origin.remote.url}. A new one would run its missions again.",
            f"Bring it along, and run this again: git fetch origin {refs} && git push {url} {refs}",
        )
    return link


def draft_state_remote(site: Site, drafts: Drafts, url: str) -> None:
    before = drafts.catalog.settings
    document = next((each for each in drafts.catalog.documents.values() if each.spec is before), None)
    if document is None:
        return drafts.add("specs/settings.yaml", "settings", name="default", state_remote=url)
    if before.state_remote == url:
        return None
    if before.state_remote:
        raise UsageError(
            f"{document.file} names another stateRemote, and a new state would run its missions again.",
            "To move the state, push runner/state and refs/runner/* to the new place, and change that file.",
        )
    # One line is added, so that the person's comments and layout stay.
    lines = (site.checkout.root / document.file).read_bytes().splitlines(keepends=True)
    fields = document.root.child("spec")
    if fields and isinstance(fields.value, dict) and fields.value:
        at = min(node.line for node in fields.value.values()) - 1
        lines.insert(at, lines[at].removesuffix(lines[at].lstrip()) + dump({"stateRemote": url}))
    drafts.put(document.file, b"".join(lines))
    after = drafts.result()
    if after.halted or after.settings != before.model_copy(update={"state_remote": url}):
        raise UsageError(
            f"stateRemote could not be added to {document.file}.",
            "Write it there yourself, with no password, and run this again without --state-remote.",
        )
    return None
