"""What commands get from this machine: files to read and an environment. The same for every back end."""

import os
from collections.abc import Sequence
from pathlib import Path

from runner.core.errors import RunnerError
from runner.core.memo import memoized
from runner.sandbox.command import Command
from runner.sandbox.credentials import credential_files, private_files
from runner.sandbox.network import network_files, network_variables
from runner.sandbox.toolchains import find_toolchains, search_path, tool_homes
from runner.sandbox.view import View

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys/devices/system/cpu"),
    *("/nix/store", "/gnu/store", "/run/current-system"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Applications/Xcode.app"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Perl"),
    *("/var/db/dyld", "/var/db/timezone", "/var/db/xcode_select_link", "/var/select"),
)
# Homebrew's services keep their data and sockets here.
SERVICE_DATA = ("/usr/local/var", "/opt/homebrew/var", "/home/linuxbrew/.linuxbrew/var")
VARIABLES = (
    *("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME", "LOCALE_ARCHIVE"),
    *("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "DEVELOPER_DIR", "SDKROOT"),
)
HOME_FILES = (".tool-versions",)  # the shims of asdf and mise look for it in HOME


class Host:
    def __init__(self, toolchains: Sequence[str], hidden: Sequence[Path]) -> None:
        home = Path.home()
        hidden = [folder.resolve() for folder in hidden]
        self.home_files = [home / name for name in HOME_FILES if os.access(home / name, os.R_OK)]
        extra = map(_named_toolchain, toolchains)

        view = View().showing([*map(Path, SYSTEM), *find_toolchains(hidden), *extra, *self.home_files])
        folders = [path for path in view.rules if os.access(path, os.R_OK) and path.is_dir()]
        secrets = [*credential_files(folders), *private_files(Path("/etc"))]
        view = view.hiding([*secrets, *map(Path, SERVICE_DATA)])

        network = network_variables()
        online = view.showing(network_files(network))
        self._views = {False: view.hiding([home, *hidden]), True: online.hiding([home, *hidden])}
        variables = _variables(self._views[False])
        self._variables = {False: variables, True: variables | network}

    def view(self, command: Command) -> View:
        """The same one for as long as the same paths exist, since to work it out takes a millisecond."""
        view, readable = self._views[command.online], tuple(command.readable)
        return _showing(view, readable, tuple(os.access(path, os.F_OK) for path in (*view.rules, *readable)))

    def environment(self, command: Command, home: Path, temporary: Path) -> dict[str, str]:
        private = {"HOME": str(home), "TMPDIR": str(temporary)}
        return {**self._variables[command.online], **private, **command.env}


@memoized(limit=256)
def _showing(view: View, readable: tuple[Path, ...], _existing: tuple[bool, ...]) -> View:
    return view.showing(readable)


def _named_toolchain(name: str) -> Path:
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 - pathlib's raises on an unknown user
    if not folder.is_absolute() or Path.home().resolve().is_relative_to(folder.resolve()):
        raise RunnerError(
            f"The toolchain {name!r} is not an absolute path, or holds the whole home folder",
            "Name the tool's own folder in Settings, such as `~/sdk/flutter`.",
        )
    return folder


def _variables(view: View) -> dict[str, str]:
    variables = {"LANG": "C.UTF-8", "TERM": "dumb"}
    variables |= {name: os.environ[name] for name in VARIABLES if name in os.environ}
    variables |= {name: str(home) for name, home in tool_homes().items() if view.shows(home.resolve())}
    variables["PATH"] = os.pathsep.join(str(entry) for entry in search_path() if view.shows(entry.resolve()))
    if not view.shows(Path("/etc/gitconfig").resolve()):
        variables["GIT_CONFIG_NOSYSTEM"] = "1"  # git stops at a settings file that it cannot read
    user_base = Path.home() / ".local"
    if view.shows((user_base / "lib").resolve()):
        variables["PYTHONUSERBASE"] = str(user_base)  # for what `pip install --user` put on PATH
    return variables
