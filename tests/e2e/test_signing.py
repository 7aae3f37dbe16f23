"""Signed state: only the holders of listed keys can write what a pass believes."""

import subprocess

import pytest

from runner.core import clock
from runner.git import signing
from runner.git.repository import Commit, Repository
from tests.support.model_server import call
from tests.support.models import in_order, writes
from tests.support.needs import need
from tests.support.project import crew, mission, new_project, spec
from tests.support.state_editor import BRANCH, Editor


class Key:
    def __init__(self, path, *options):
        need("ssh-keygen")
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", *options, "-f", path], check=True)
        self.path, self.private, self.public = path, path.read_text(), path.with_suffix(".pub").read_text()
        self.env = {"STATE_KEY": self.private}
        self.config = ["-c", "gpg.format=ssh", "-c", f"user.signingkey={path}", "-c", "commit.gpgsign=true"]


@pytest.fixture
def key(tmp_path):
    return Key(tmp_path / "key")


def settings(*keys):
    fields = {"key": {"env": "STATE_KEY"}, "publicKeys": [key.public for key in keys]}
    return {"specs/settings.yaml": spec("Settings", "default", **{"signing": fields} if keys else {})}


@pytest.fixture
def signed(project, ready, key):
    """One finished run on a signed branch. Gives the model server."""
    project.env |= key.env
    server = ready(writes(), mission() | settings(key))
    project.runner("reconcile")
    return server


def accept(machine, **options):
    return machine.runner("restore", "--accept", machine.refs()[BRANCH], **options)


@pytest.mark.parametrize(
    "object_format, spelt", [("sha1", str.strip), ("sha256", lambda text: text.replace("\n", "\r\n"))]
)
def test_git_agrees_with_every_signature_and_the_key_shows_nowhere(
    tmp_path, serve, key, object_format, spelt
):
    project = new_project(tmp_path, object_format=object_format)
    server = serve(in_order(call("run", command="env; cat /proc/*/environ; cat copy")))
    project.commit({"specs/crew.yaml": crew(server), "copy": key.private, **mission(), **settings(key)})
    project.env |= {"STATE_KEY": spelt(key.private)}
    project.runner("init")
    project.runner("reconcile", cold=True)

    (tmp_path / "allowed").write_text(f"runner {key.public}")
    commits = project.on_remote("rev-list", BRANCH).split()
    project.on_remote("-c", f"gpg.ssh.allowedSignersFile={tmp_path}/allowed", "verify-commit", *commits)
    assert project.another().json("verify")["signed"] == len(commits) > 2
    [output] = [event["data"]["output"] for event in project.events("job", "tool_finished")]
    assert "[redacted by runner]" in output and "STATE_KEY" not in output
    assert not [line for line in key.private.splitlines()[2:-1] if line in output]


def test_without_the_right_key_nothing_is_done_but_all_can_be_read(tmp_path, project, signed):
    project.commit(mission("more"))
    machine, refs, asked = project.another(), project.refs(), len(signed.requests)
    locked = Key(tmp_path / "locked", "-N", "a passphrase", "-a", "1")
    for env, complaint in [
        ({}, "STATE_KEY is not set"),
        (Key(tmp_path / "other").env, "not one of the `signing.publicKeys`"),
        (locked.env, "without a passphrase"),
        ({"STATE_KEY": "/a/path/to/a/key"}, "whole content"),
    ]:
        assert machine.runner("reconcile", exits=3, env=env).stderr.count(complaint) == 1
    assert (project.refs(), len(signed.requests)) == (refs, asked)
    assert machine.status("job")[0] == "Succeeded"


@pytest.mark.parametrize("is_signed", [False, True])
def test_a_strangers_commit_is_never_built_on_even_if_it_accepts_itself(tmp_path, project, signed, is_signed):
    project.commit(mission("more"))
    good, config = project.refs()[BRANCH], Key(tmp_path / "other").config * is_signed
    bad = Editor(project).push({"note": "x"}, *config, message="Edit\n\nState-Commit: 99 accepted")
    project.git("fetch", "-q")

    assert "not signed by a key" in project.runner("reconcile", exits=3).stderr
    assert [fault["where"] for fault in project.json("verify", exits=1)["faults"]] == [f"commit {bad[:12]}"]
    accept(project.another(), exits=3)
    assert project.refs()[BRANCH] == bad

    project.another().runner("restore")
    assert (project.refs()[BRANCH], project.refs()[f"refs/runner/replaced/{bad}"]) == (good, bad)
    project.runner("reconcile")
    project.runner("verify")


def test_signing_is_turned_on_rotated_and_turned_off_only_on_purpose(tmp_path, project, ready, key):
    ready(writes(), mission())
    project.runner("reconcile")
    new = Key(tmp_path / "new")

    project.commit(settings(key))
    assert "runner restore --accept" in project.runner("reconcile", exits=3, env=key.env).stderr
    assert "none to go back to" in project.runner("restore", exits=3, env=key.env).stderr
    accept(project, env=key.env)
    assert "No listed key signed" in project.json("verify")["accepted"][0]

    project.commit(settings(key, new) | mission("second"))
    project.runner("reconcile", env=new.env)
    project.runner("verify")

    project.commit(settings(new))
    project.runner("verify", exits=1)
    accept(project, env=new.env)
    project.runner("verify")

    project.commit(settings() | mission("third"))
    assert "To turn signing off" in project.runner("reconcile", exits=3).stderr
    accept(project)
    project.runner("reconcile")
    assert project.status("third")[0] == "Succeeded"


def test_broken_settings_put_no_unsigned_commit_on_a_signed_branch(project, signed):
    refs = project.refs()
    project.commit({"specs/settings.yaml": spec("Settings", "default", lease="soon")})
    assert "specs/settings.yaml" in project.runner("reconcile", exits=3).stderr
    assert project.refs()[BRANCH] == refs[BRANCH]


@pytest.mark.parametrize("kind, object_format", [("ed25519", "sha1"), ("ecdsa", "sha256")])
def test_a_signer_is_named_only_for_its_own_unchanged_commit(tmp_path, kind, object_format):
    ours, theirs = Key(tmp_path / "ours", "-t", kind), Key(tmp_path / "theirs")
    repository = Repository(tmp_path / "objects.git", object_format)
    [plain] = repository.commit([Commit(None, {}, "Hello\n\ngpgsig in the message\n", clock.now())])
    commit = signing.sign(repository, plain, str(ours.path))
    payload, signature = signing.split(repository, commit)
    changed = signing.attach(repository, payload + b"More\n", signature)
    gpg = signing.attach(repository, payload, signature.replace(b"SSH", b"PGP"))
    keys = {"other": [theirs.public], 'a "name", with *\nmore': [ours.public]}

    found = signing.signers(repository, [commit, plain, changed, gpg], keys)

    assert list(found.values()) == ['a "name", with *\nmore', None, None, None]
    assert signing.signers(repository, [commit], {"other": [theirs.public]}) == {commit: None}
    repository.close()
