import asyncio
import os

import pytest

from runner.sandbox.command import Outcome
from runner.sandbox.credentials import holds_credential, private_files


def test_reads_the_system_and_nothing_of_the_user(confined):
    private = [confined.file(name) for name in (".ssh/key", "checkout/.env", "cache/other/a", "../beside")]
    assert confined.can_read("/etc/passwd", *private) == ["/etc/passwd"]


def test_a_link_leads_nowhere_new(confined):
    secret = confined.file("secret")
    outcome = confined.run(f"ln -s {secret} soft; ln {secret} hard; cat soft hard")
    assert outcome.exit_code == 1 and "decoy" not in outcome.output


@pytest.mark.parametrize("where", ["cache/shared", "private"])
def test_changes_nothing_outside(confined, where):
    file = confined.file(f"{where}/file")
    before = file.stat()
    attempts = f"""
        echo changed > {file}; touch {file} {file}.new; chmod 777 {file}; chgrp {os.getgid()} {file}
        ln -s {file} link; chmod 777 link; touch -c link
        python3 -S -c 'import os; os.truncate("{file}", 0)'
        python3 -S -c 'import os; os.setxattr("{file}", "user.a", b"")'
        python3 -S -c 'import os; os.fchmod(os.open("{file}", os.O_RDONLY), 0o777)'
        mv {file} .; rm -f {file}; touch finished
    """
    confined.run(attempts, readable=[confined.cache / "shared"])
    assert (confined.folder / "finished").exists()
    assert list(file.parent.iterdir()) == [file]
    assert (file.stat().st_ctime_ns, file.stat().st_mode) == (before.st_ctime_ns, before.st_mode)
    assert file.read_text() == "decoy"


def test_changes_anything_inside(confined):
    script = """set -e
        mkdir a b; echo text > a/file; chmod 751 a/file; touch -t 200101010000 a/file; chgrp $(id -g) a/file
        ln -s /etc/passwd a/link; touch -h a/link; chgrp -h $(id -g) a/link
        cp -a a ~/copy; tar -C ~ -cf $TMPDIR/a.tar copy; tar -xpf $TMPDIR/a.tar; mv copy/file b
        python3 -S -c 'import shutil; shutil.copy2("b/file", "kept")'
    """
    assert confined.run(script) == Outcome(0, "")
    kept = (confined.folder / "kept").stat()
    assert kept.st_mode & 0o777 == 0o751 and kept.st_mtime < 1e9


def test_readable_paths_show_inside_a_hidden_folder(confined):
    shared, other = confined.file("cache/git/HEAD"), confined.file("cache/journal")
    assert confined.can_read(shared, other, readable=[shared.parent, confined.cache / "absent"]) == [shared]


def test_a_readable_path_may_come_and_go_between_commands(make_machine):
    machine = make_machine("bubblewrap")
    sandbox, shared = machine.sandbox(), machine.cache / "shared"

    def shows():
        return not asyncio.run(sandbox.run(machine.command(f"cat {shared}", readable=[shared]))).exit_code

    assert not shows()
    shared.touch()
    assert shows()
    shared.unlink()
    assert not shows()


def test_hidden_folders_stay_hidden_inside_a_toolchain(confined):
    tool, secret = confined.file("tools/tool"), confined.file("tools/deep/checkout/private-name")
    shared = confined.file("tools/deep/checkout/shared/file")
    confined.toolchains, confined.checkout = ["~/tools"], secret.parent
    assert confined.can_read(tool, secret, shared, readable=[shared.parent]) == [tool, shared]
    assert "private-name" not in confined.run(f"ls {secret.parent}").output


def test_credentials_in_toolchains_are_hidden(confined):
    harmless = confined.file(".cargo/pip.conf", "# password = example\nindex-url = https://index.example")
    secrets = [
        confined.file(".cargo/credentials.toml"),
        confined.file(".nvm/versions/node/v22/etc/npmrc", "//index.example/:_authToken=decoy"),
        confined.file(".pyenv/versions/3.12/pip.conf", "index-url = https://me:decoy@index.example"),
    ]
    confined.toolchains = ["~/.cargo", "~/.nvm", "~/.pyenv"]
    assert confined.can_read(harmless, *secrets) == [harmless]


def test_private_system_files_are_hidden(confined, monkeypatch):
    public, shadow = confined.file("../etc/passwd"), confined.file("../etc/shadow", mode=0o640)
    key = confined.file("../etc/ssl/private/key")
    key.parent.chmod(0o710)
    confined.toolchains = [str(public.parent)]
    monkeypatch.setattr("runner.sandbox.host.private_files", lambda _: private_files(public.parent))
    assert confined.can_read(public, shadow, key) == [public]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://token@index.example/simple", True),
        ("<password>a</password>", True),
        ("machine a login b password c", True),
        ("https://index.example/t/ab-0123456789abcdef/main", True),
        ("https://index.example/@scope/", False),
        ("cafile=/etc/ssl/ca.pem", False),
    ],
)
def test_recognises_credentials(text, expected):
    assert holds_credential(text) == expected
