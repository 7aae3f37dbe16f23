"""Runs on the host, before the runner is there, so it imports only the standard library.

A service's unit names the one release that counts. A new release is made beside it, and tried, before the
unit changes.
"""

import fcntl
import json
import os
import platform
import pwd
import re
import shutil
import subprocess
import sys
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

MARK = "runner-deploy: "
FOLDER = ".local/share/runner-services"  # below the home
OLDEST_GIT, OLDEST_SYSTEMD = (2, 31), 243
LEAST_BYTES, ROOMY_BYTES = 10**9, 5 * 10**9
INSTALL_SECONDS, TRIAL_SECONDS, SETTLING_SECONDS = 1800, 600, 2
Order = dict[str, Any]


class Stop(Exception):
    """What was being checked, the cause, and the advice."""


def carry_out(order: Order) -> None:
    os.environ.setdefault("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    try:
        {"check": check, "deploy": deploy, "undeploy": undeploy}[order["verb"]](order)
    except Stop as stop:
        tell("failed", *stop.args)
    except OSError as error:
        tell("failed", "host", str(error))
    send({})


def check(order: Order) -> None:
    inspect(order["python"])
    for service in Service.all():
        if record := service.record:
            fault, check = service.fault(), f"service {service.name}"
            does = f"runner {record['version']} for {record['origin']}: {record['command']}"
            if fault:
                tell("failed", check, f"It is not up: {fault.rstrip('.')}. It is {does}", service.see_log)
            else:
                tell("ok", check, f"up, with {does}")


def deploy(order: Order) -> None:
    if not inspect(order["python"]):
        return
    with locked():
        service = Service(order["name"])
        before = service.record_for(order["repository"], "Give another --name, or undeploy that.")
        variables = before.get("variables", {}) | order["variables"]
        variables = {name: value for name, value in variables.items() if name not in order["without"]}
        release = service.folder / order["release"]
        try:
            program = install(order)
            stage(release, order["record"] | {"variables": variables, "program": program.name})
            try_out(program, release, variables, order["trial"])
            service.switch(order["unit"])
        except Stop as stop:
            tell("failed", *stop.args)
            left = "is not up" if service.fault() else "is up"
            tell("ok", "left as it was", f"{service.name} {left}" if before else "no service was added")
            return
        finally:
            service.tidy()
        if before and before["command"] != order["record"]["command"]:
            tell("warning", "command", f"Until now it was: {before['command']}")
        drop_unused_programs()
        tell("ok", f"service {service.name}", f"up: {order['record']['command']}", service.see_log)


def undeploy(order: Order) -> None:
    service = Service(order["name"])
    with locked():
        advice = f"To remove it all the same, give `--name {service.name}`."
        if service.record_for(order["repository"], advice):
            service.remove()
            tell("ok", f"service {service.name}", "stopped, and removed with its variables")
        else:
            others = ", ".join(each.name for each in Service.all() if each.record)
            advice = f"Give one of these as --name: {others}." if others else ""
            tell("failed", f"service {service.name}", "There is none of that name.", advice)
        service.tidy()
        drop_unused_programs()


def inspect(python: str) -> bool:
    """Changes nothing. Says whether a service can run here."""
    user, is_fit = pwd.getpwuid(os.getuid()).pw_name, True
    for look in (system, lambda: interpreter(python), git, sandbox, lambda: manager(user), disk):
        try:
            look()
        except Stop as stop:
            tell("failed", *stop.args)
            is_fit = False
    if os.getuid() == 0:
        tell("warning", "user", "It is root, as which Tools would run.", "Deploy as a user of its own.")
    return is_fit


def system() -> None:
    if sys.platform != "linux":
        raise Stop("system", f"It is {platform.system()}.", "Deploy to Linux.")
    name = "Linux"
    with suppress(OSError):
        name = platform.freedesktop_os_release()["PRETTY_NAME"]
    tell("ok", "system", f"{name}, kernel {platform.release()}, {platform.machine()}")


def interpreter(python: str) -> None:
    if run(python, "-I", "-c", "import ensurepip, venv").returncode:
        raise Stop("python", "It cannot make a virtual environment.", "Install the package python3-venv.")
    tell("ok", "python", platform.python_version())


def git() -> None:
    version = run("git", "version").stdout.strip().removeprefix("git ")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        cause = f"{version} is too old." if version else "It is not installed."
        raise Stop("git", cause, "Install git {}.{} or newer.".format(*OLDEST_GIT))
    tell("ok", "git", version)


def sandbox() -> None:
    tried = run("bwrap", "--unshare-user", "--disable-userns", "--unshare-net", "--ro-bind", "/", "/", "true")
    if tried.returncode:
        advice = "Install it, and allow it user namespaces. Landlock stands in from Linux 6.12 on."
        tell("warning", "sandbox", f"bubblewrap does not work: {last_words(tried)}", advice)
    else:
        tell("ok", "sandbox", "bubblewrap works")


def manager(user: str) -> None:
    advice = f"Have root run `loginctl enable-linger {user}`. Without systemd, use a container."
    asked = run("systemctl", "--user", "show", "--property=Version", "--value")
    if asked.returncode or not (version := re.search(r"\d+", asked.stdout)):
        raise Stop("service manager", f"No systemd answers for {user}: {last_words(asked)}", advice)
    if int(version[0]) < OLDEST_SYSTEMD:
        raise Stop("service manager", f"systemd {version[0]} is too old.", f"It takes {OLDEST_SYSTEMD}.")
    if not Path("/var/lib/systemd/linger", user).exists():
        raise Stop("service manager", f"The services of {user} would end with the last login.", advice)
    tell("ok", "service manager", f"systemd {version[0]}, which starts the services of {user} at boot")


def disk() -> None:
    free = shutil.disk_usage(Path.home()).free
    said = f"{free / 10**9:.1f} GB are free in {Path.home()}"
    if free < LEAST_BYTES:
        raise Stop("disk", f"Only {said}.", "Make room for 1 GB, and for the workspaces.")
    tell("ok" if free >= ROOMY_BYTES else "warning", "disk", said)


def install(order: Order) -> Path:
    """Services with the same code and packages share one installation."""
    program: Path = Path.home() / FOLDER / "programs" / order["program"]
    version = order["record"]["version"]
    if (program / "ready").exists():
        tell("ok", "install", f"runner {version} is there already")
        return program
    shutil.rmtree(program, ignore_errors=True)
    program.mkdir(parents=True)
    wheel, constraints = program / order["wheel_name"], program / "constraints.txt"
    wheel.write_bytes(b64decode(order["wheel"]))
    constraints.write_text(order["constraints"])
    pip = (f"{program}/bin/python", "-I", "-m", "pip", "install", "--quiet", "--no-input", "--constraint")
    for command in (
        [order["python"], "-I", "-m", "venv", str(program)],
        [*pip, constraints.name, f"./{wheel.name}{order['extras']}"],
    ):
        if (done := run(*command, cwd=program, timeout=INSTALL_SECONDS)).returncode:
            shutil.rmtree(program)
            raise Stop("install", last_words(done), "Check that pip there reaches an index, by its pip.conf.")
    (program / "ready").touch()
    tell("ok", "install", f"runner {version}, with the versions of packages that you have")
    return program


def stage(release: Path, record: Order) -> None:
    (release / "checkout").mkdir(parents=True)
    # Systemd reads these quotes as a shell does, and expands nothing.
    variables = {"PATH": os.environ["PATH"]} | record["variables"]
    quoted = {name: re.sub(r'["\\`$]', r"\\\g<0>", value) for name, value in variables.items()}
    write(release / "environment", "".join(f'{name}="{value}"\n' for name, value in quoted.items()))
    write(release / "record.json", json.dumps(record))


def try_out(program: Path, release: Path, variables: dict[str, str], arguments: list[str]) -> None:
    """The new version judges the host, with no variable of this login that the service would lack."""
    env = {name: os.environ[name] for name in ("HOME", "PATH", "XDG_RUNTIME_DIR")} | variables
    command = (str(program / "bin/python"), "-I", "-m", "runner", *arguments)
    done = run(*command, cwd=release / "checkout", env=env, timeout=TRIAL_SECONDS)
    for line in done.stdout.splitlines():
        send(json.loads(line))
    if done.returncode:
        raise Stop("trial", last_words(done) if done.stderr else "The service could not work here.")


class Service:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, Path.home() / FOLDER / "services" / name
        self.unit = Path.home() / ".config/systemd/user" / f"runner-{name}.service"
        self.see_log = f"Its log: journalctl --user-unit {self.unit.stem}"

    @staticmethod
    def all() -> list["Service"]:
        return [Service(each.name) for each in sorted((Path.home() / FOLDER).glob("services/*"))]

    @property
    def release(self) -> Path | None:
        text = self.unit.read_text() if self.unit.exists() else ""
        found = re.search(rf"(?m)^WorkingDirectory=%h/({FOLDER}/.*)/checkout$", text)
        return Path.home() / found[1] if found else None

    @property
    def record(self) -> Order:
        file = self.release and self.release / "record.json"
        return json.loads(file.read_text()) if file and file.exists() else {}

    def record_for(self, repository: str | None, advice: str) -> Order:
        """One repository must not replace or remove another's service, nor inherit its secrets."""
        record = self.record
        if self.unit.exists() and not self.release:
            raise Stop("name", f"{self.unit} is not from `runner deploy`.", "Give another --name.")
        if record and repository and record["repository"] != repository:
            raise Stop("name", f"{self.name} works for {record['origin']}.", advice)
        return record

    def fault(self) -> str:
        """Empty if it is up."""
        state = self.state()
        if state.get("SubState") == "running":
            return ""
        return state.get("StatusText") or f"it is {state.get('ActiveState')}, result {state.get('Result')}."

    def state(self) -> dict[str, str]:
        shown = self.systemctl("show", "--property=ActiveState,SubState,Result,StatusText,InvocationID")
        return dict(line.partition("=")[::2] for line in shown.stdout.splitlines())

    def switch(self, unit: str) -> None:
        before = self.unit.read_text() if self.unit.exists() else None
        was_started = self.state().get("ActiveState") in ("active", "activating")
        if was_started:
            tell("ok", "switch", "the running version is being stopped; a Tool under way gets to finish")
        self.load(unit)
        if not (fault := self.start()):
            return
        if before is None:
            self.remove()
        else:
            self.load(before)
            self.systemctl("restart" if was_started else "stop")
        raise Stop("start", f"The new service did not come up: {fault}", self.see_log)

    def start(self) -> str:
        """Why it is not up. Systemd waits until the service itself says that it works."""
        for verb in ("enable", "restart"):
            if (done := self.systemctl(verb)).returncode:
                return last_words(done) if verb == "enable" else self.fault() or last_words(done)
        first = self.state()["InvocationID"]
        time.sleep(SETTLING_SECONDS)
        return self.fault() or ("" if self.state()["InvocationID"] == first else "it ended at once.")

    def load(self, unit: str) -> None:
        self.unit.parent.mkdir(parents=True, exist_ok=True)
        write(draft := self.unit.with_suffix(".new"), unit)
        draft.replace(self.unit)
        run("systemctl", "--user", "daemon-reload")

    def remove(self) -> None:
        if (done := self.systemctl("disable", "--now")).returncode:
            raise Stop("stop", last_words(done))
        self.systemctl("reset-failed")
        self.unit.unlink()
        run("systemctl", "--user", "daemon-reload")

    def tidy(self) -> None:
        for release in set(self.folder.glob("*")) - {self.release}:
            shutil.rmtree(release)
        with suppress(OSError):
            self.folder.rmdir()

    def systemctl(self, *words: str) -> subprocess.CompletedProcess[str]:
        return run("systemctl", "--user", *words, self.unit.name, timeout=None)  # the unit has the limits


def drop_unused_programs() -> None:
    used = {service.record.get("program") for service in Service.all()}
    for program in (Path.home() / FOLDER).glob("programs/*"):
        if program.name not in used:
            (program / "ready").unlink(missing_ok=True)
            shutil.rmtree(program)


@contextmanager
def locked() -> Iterator[None]:
    (folder := Path.home() / FOLDER).mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Stop("host", "Another deploy is under way there.", "Try again when it has ended.") from None
        yield


def write(path: Path, text: str) -> None:
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file)


def run(*command: str | Path, timeout: int | None = 60, **options: Any) -> subprocess.CompletedProcess[str]:
    options |= {"stdin": subprocess.DEVNULL, "capture_output": True, "errors": "replace"}
    try:
        return subprocess.run(command, timeout=timeout, encoding="utf-8", **options)
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} is not installed.")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"It took over {timeout} seconds.")


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    return "\n".join(done.stderr.strip().splitlines()[-6:]) or f"exit status {done.returncode}"


def tell(status: str, check: str, detail: str, advice: str = "") -> None:
    exit_code = 3 if status == "failed" else 0
    send({"check": check, "status": status, "detail": detail, "advice": advice, "exit_code": exit_code})


def send(message: Order) -> None:
    with suppress(OSError):  # a lost connection must not leave a switch half done
        os.write(1, f"{MARK}{json.dumps(message)}\n".encode())
