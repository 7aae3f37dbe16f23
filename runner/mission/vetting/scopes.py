"""Secrets, and the teams that may use them. Nothing is decrypted here."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from runner.mission import scoping
from runner.spec import secrets
from runner.spec.catalog import Catalog, Ref
from runner.spec.kinds.secret import FOLDER, Secret
from runner.spec.layout import MAX_FILE_BYTES
from runner.spec.nodes import Node
from runner.spec.problems import Problem, did_you_mean, quoted
from runner.spec.sealed import OWN_KEY, Sealed

if TYPE_CHECKING:
    from runner.mission.blueprint import Blueprint

NOT_STORED = "is not stored yet"  # ends the cause of the one problem that comes with specs from elsewhere
_REVOKE = "If it was committed, revoke what it holds."
_NO_SECRETS = (".md", "/.gitkeep", "/.gitignore", "/.gitattributes")


def check(blueprint: "Blueprint") -> None:
    catalog, uses = blueprint.catalog, list(secrets.written(blueprint.catalog))
    files = bind([secret for _, secret in uses], blueprint)
    for ref, secret in uses:
        if fault := _fault(catalog, ref, secret, files.get(secret.path(blueprint.root))):
            document = catalog.documents[ref]
            line = next(_lines(document.root, secret), document.line)
            catalog.refuse(ref, Problem(document.file, line, *fault))
    for sealed in stored(blueprint):
        is_reported = sealed.path in files and not sealed.is_encrypted
        if not (is_reported or (sealed.is_encrypted and all(map(sealed.hides, sealed.keys)))):
            advice = f"Delete it, and store the secret with `runner secrets set NAME`. {_REVOKE}"
            catalog.refuse(Ref("Secret", ""), Problem(sealed.path, 1, "this file holds plain text", advice))
    if scoping.has_scopes(catalog):
        _check_scopes(catalog)
        catalog.notices += _idle_names(catalog, [secret for _, secret in uses])


def bind(found: Iterable[Secret], blueprint: "Blueprint") -> dict[str, Sealed]:
    """Ties each to its encrypted file in that revision. Gives those files, by path."""
    paths = [(secret, secret.path(blueprint.root)) for secret in found if secret.sops]
    contents = blueprint.files.read({path for _, path in paths}) if paths else {}
    files = {path: Sealed(path, content) for path, content in contents.items()}
    for secret, path in paths:
        secret.bind(files.get(path))
    return files


def stored(blueprint: "Blueprint") -> list[Sealed]:
    """What lies where `runner secrets set` writes."""
    folder, files = blueprint.root + FOLDER, blueprint.files
    if not files.has(folder, folder=True):
        return []
    specs = {document.file for document in blueprint.catalog.documents.values()}
    paths = [path for path in files.below([folder]) if path not in specs and not path.endswith(_NO_SECRETS)]
    return [Sealed(path, content) for path, content in files.read(paths).items()]


def _fault(catalog: Catalog, ref: Ref, secret: Secret, sealed: Sealed | None) -> tuple[str, str] | None:
    signing, relay = catalog.settings.signing, catalog.settings.relay
    key, store = secret.key or OWN_KEY, f"`runner secrets set {secret}`"
    for own, power in (signing and signing.key, "signs"), (relay and relay.secret, "writes"):
        # A variable is taken out of the environment instead.
        if secret == own and not secret.env and ref.kind != "Settings":
            return (
                f"the secret {secret} {power} the state, so nothing else may have it",
                "Use another secret.",
            )
    if not secret.sops:
        return None
    if not sealed:
        return f"the secret {secret} {NOT_STORED}", f"Run {store}, and commit the file."
    if len(sealed.content) > MAX_FILE_BYTES:
        return f"{sealed.path} is over {MAX_FILE_BYTES // 2**20} MiB", "Give the secret a file of its own."
    if not sealed.is_encrypted:
        return (
            f"{sealed.path} is not a file that sops has encrypted",
            f"Delete it, and run {store}. {_REVOKE}",
        )
    if key not in sealed.keys:
        otherwise = f"Give one that it has as `key`, or run {store}."
        return f"{sealed.path} has no value at the key {quoted(key)}", did_you_mean(
            key, sealed.keys, otherwise
        )
    if not sealed.hides(key):
        return f"{quoted(key)} is not encrypted in {sealed.path}", f"Run {store}. {_REVOKE}"
    return None


def _lines(node: Node, secret: Secret) -> Iterator[int]:
    if secret.place in (node.text_at("sops"), node.text_at("file")) and node.text_at("key") == (
        secret.key or ""
    ):
        yield node.line
    elif not isinstance(node.value, str):
        for child in node.value.values() if isinstance(node.value, dict) else node.value:
            yield from _lines(child, secret)


def _check_scopes(catalog: Catalog) -> None:
    for name, mission in catalog.missions.items():
        if cause := scoping.breach(catalog, mission, secrets.reached(catalog, name)):
            origin, field = catalog.origins[name], "team" if mission.team else "agent"
            advice = f"Add it to the `{field}s` of that scope, or take the secret out of its reach."
            catalog.refuse(origin.document.ref, origin.problem((field,), cause, advice))


def _idle_names(catalog: Catalog, used: list[Secret]) -> Iterator[str]:
    """One wrong letter leaves a secret open to all. It is no error, since a broken Policy stops all work."""
    used = [*used, *(key for provider in catalog.providers.values() for key in provider.secrets({}))]
    for name, policy in catalog.policies.items():
        for pattern in (pattern for scope in policy.secrets for pattern in scope.names):
            if not any(scoping.names([pattern], secret) for secret in used):
                file, hint = catalog.file_of(Ref("Policy", name)), did_you_mean(pattern, map(str, used), "")
                yield f"{file}: `secrets` names {quoted(pattern)}, which no spec uses. {hint}".strip()
