"""Finds the user's compilers, interpreters and version managers."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

# The variable by which a tool finds its files though HOME differs, and where it looks without it.
HOMES = {
    "ASDF_DATA_DIR": "~/.asdf",
    "ASDF_DIR": None,
    "CONDA_PREFIX": None,
    "DOTNET_ROOT": None,
    "FNM_DIR": "~/.local/share/fnm",
    "GOROOT": None,
    "JAVA_HOME": None,
    "MISE_DATA_DIR": "~/.local/share/mise",
    "NVM_DIR": "~/.nvm",
    "PYENV_ROOT": "~/.pyenv",
    "RBENV_ROOT": "~/.rbenv",
    "RUSTUP_HOME": "~/.rustup",
    "SDKMAN_DIR": "~/.sdkman",
    "UV_PYTHON_INSTALL_DIR": "~/.local/share/uv/python",
    "VOLTA_HOME": "~/.volta",
}
# A folder with one of these is a single installation. Any other that has a `bin` may hold anything.
INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "Cellar", "go.env", "lib/jrt-fs.jar", "include/node")
INSTALLATION_PARTS = ("bin", "lib", "lib64", "libexec", "include")


def search_path() -> list[Path]:
    entries = map(Path, dict.fromkeys(os.get_exec_path()))
    return [entry for entry in entries if entry.is_absolute() and os.access(entry, os.X_OK)]


def tool_homes() -> dict[str, Path]:
    named = {name: os.environ.get(name) or usual for name, usual in HOMES.items()}
    homes = {name: Path(folder).expanduser() for name, folder in named.items() if folder}
    return {name: home for name, home in homes.items() if home.is_absolute() and os.access(home, os.X_OK)}


def find_toolchains(hidden: Sequence[Path]) -> list[Path]:
    entries = search_path()
    found = [*tool_homes().values(), *(path for entry in entries for path in _installation(entry))]
    # Often /bin is /usr/bin, with hundreds of links.
    for folder in dict.fromkeys(entry.resolve() for entry in entries):
        for link in _linked_programs(folder):
            program = link.resolve()
            found.append(link)
            if program.parent.name == "bin" or "node_modules" in program.parts:
                found += _installation(program.parent)
    return [path for path in dict.fromkeys(found) if _may_show(path.resolve(), hidden)]


def _linked_programs(folder: Path) -> Iterator[Path]:
    """Links that lead out of the system's folders, as pipx, uv and npm make them."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and not _is_the_systems(entry.path):
                link = Path(entry)
                if os.access(link, os.X_OK) and link.is_file():
                    yield link


def _is_the_systems(link: str) -> bool:
    # Most lead to a file beside them, which has its own turn.
    is_alias = link.startswith("/usr/") and "/" not in os.readlink(link)  # noqa: PTH115 (far faster)
    return is_alias or os.path.realpath(link).startswith("/usr/")


def _installation(programs: Path) -> list[Path]:
    """What the programs in a folder need in order to run."""
    if "node_modules" in programs.parts:
        return [Path(*programs.parts[: programs.parts.index("node_modules") + 1])]
    if programs.name not in ("bin", "sbin", "condabin"):
        return [programs]
    prefix = programs.parent
    if _is_installation(prefix) and not _is_personal(prefix.resolve()):
        return [prefix, *_base_interpreter(prefix)]
    return [programs, *(prefix / part for part in INSTALLATION_PARTS)]


def _base_interpreter(venv: Path) -> list[Path]:
    with suppress(OSError):
        home = re.search(r"^home *= *(/.*)$", (venv / "pyvenv.cfg").read_text(errors="replace"), re.MULTILINE)
        if home and not (base := Path(home[1])).with_name("pyvenv.cfg").exists():
            return _installation(base)
    return []


def _is_installation(prefix: Path) -> bool:
    return any(os.access(prefix / mark, os.F_OK) for mark in INSTALLATION_MARKS)


def _is_personal(folder: Path) -> bool:
    """Whether it holds far more than programs, even if it is on PATH."""
    return folder in _crowded(Path.home())


@cache
def _crowded(home: Path) -> set[Path]:
    home = home.resolve()
    places = (home / ".local/share", home / ".config", Path("/tmp"), Path("/var"), Path("/run"))
    return {folder for place in places for folder in (place, *place.parents)}


def _may_show(path: Path, hidden: Sequence[Path]) -> bool:
    if _is_personal(path):
        return False
    return _is_installation(path) or not any(path.is_relative_to(folder) for folder in hidden)
