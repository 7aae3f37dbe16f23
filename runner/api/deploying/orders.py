"""What a host is told: all that it needs to install, try and start a service."""

import json
import os
import re
import shlex
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version

from runner.api.deploying import on_host, wheel
from runner.api.deploying.duty import Duty
from runner.api.deploying.ssh import Host
from runner.api.findings import Finding
from runner.api.pinning import DISTRIBUTION
from runner.core import templates
from runner.core.errors import InvalidSpecs, UsageError
from runner.core.ids import content_digest, digest, nonce
from runner.core.secrets import MAX_BYTES
from runner.fleet.routing import queue_of
from runner.forge.address import Address
from runner.git.checkout import Checkout
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.reconcile.teams import require_teams
from runner.spec.catalog import Catalog
from runner.spec.kinds.base import is_name
from runner.spec.kinds.fleet import QUEUE


@dataclass(frozen=True)
class Service:
    name: str
    origin: str
    command: list[str]
    duty: Duty


def origin_of(checkout: Checkout, given: str | None) -> str:
    """With no login in it."""
    if not (given or checkout.has_remote):
        raise UsageError("This repository has no origin, so no host can reach it.", "Add one, and push.")
    if given and re.match(r"-|[\w+.-]+://[^/@]*:[^/]*@|https?://[^/]*@", given):
        raise UsageError("--origin must be an address without a login.", "Pass a token with --env.")
    return given or checkout.origin.url


def name_of(origin: str, role: str, teams: Sequence[str]) -> str:
    repository = re.split(r"[/:]", origin.rstrip("/"))[-1].removesuffix(".git").lower()
    words = ["-".join(re.findall("[a-z0-9]+", repository))[:24], role, *sorted(teams)]
    if len(teams) > 1:  # any separator may also be part of a team's name
        words.append(digest(sorted(teams))[-6:])
    return "-".join(filter(None, words))


def repository_of(origin: str) -> str:
    """The same over HTTPS and over SSH."""
    address = Address.of(origin)
    return f"{address.host}/{address.path}" if address else origin


def require_name(name: str) -> str:
    if not is_name(name):
        advice = "Give a short --name of lower-case letters, digits, - and _."
        raise UsageError(f"{name!r} cannot be the name of a service.", advice)
    return name


def variables_of(names: Sequence[str]) -> dict[str, str]:
    """No message repeats a bad name, which may be the secret itself."""
    for name in names:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            advice = "Export the variable, and give only its name. Other users can read a command line."
            raise UsageError("--env takes the name of a variable, and no value.", advice)
        if not (value := os.environ.get(name)):
            shown = name if name.isupper() and "_" in name else "a variable"
            raise UsageError(f"--env names {shown}, which is not set here.", "Export it first.")
        if len(value) > MAX_BYTES or re.search("[\ud800-\udfff\ufeff\ufffe\uffff]", value):
            raise UsageError(f"{name} is not plain UTF-8 text of at most 64 KiB.", "Set it again.")
    return {name: os.environ[name] for name in names}


def deploy(site: Site, host: Host, service: Service, variables: Mapping[str, str]) -> Iterator[Finding]:
    catalog = Observer(site).observe().catalog
    if catalog.halted:
        raise InvalidSpecs("The merged Settings or a Policy is invalid.", "`runner validate` shows why.")
    require_teams(catalog, service.duty.teams)
    if service.duty.teams and not service.duty.tends:
        service = _on_queues(service, catalog)
    duty, release, repository = service.duty, nonce(), repository_of(service.origin)
    (wheel_name, content), constraints = wheel.packed(), wheel.constraints()
    extras = f"[{','.join(wanted)}]" if (wanted := duty.extras(catalog)) else ""
    code = content_digest(content)[-8:]
    program = content_digest(os.fsencode(code + constraints + extras + host.python))[-16:]
    template = templates.environment().get_template("deploy/runner.service.j2")
    unit = template.render(
        name=service.name,
        program=f"%h/{on_host.FOLDER}/programs/{program}",
        release=f"%h/{on_host.FOLDER}/services/{service.name}/{release}",
        arguments=" ".join(map(_for_systemd, service.command)),
        stop_seconds=duty.stop_seconds(catalog),
    )
    record = {
        "version": f"{version(DISTRIBUTION)} ({code})",
        "origin": service.origin,
        "repository": repository,
        "command": shlex.join(["runner", *service.command]),
    }
    order = {
        "name": service.name,
        "repository": repository,
        "release": release,
        "record": record,
        "python": host.python,
        "program": program,
        "extras": extras,
        "constraints": constraints,
        "wheel_name": wheel_name,
        "wheel": b64encode(content).decode(),
        "unit": f"{unit}\n",
        "variables": variables,
        "without": duty.without,
        "trial": ["deploy", "trial", "--", service.origin, json.dumps(asdict(duty))],
    }
    return host.ask("deploy", order)


def _on_queues(service: Service, catalog: Catalog) -> Service:
    """The teams must have them to themselves, since a run that a worker gives back loses time."""
    own = replace(service.duty, queues=[]).missions(catalog)
    queues = sorted({queue_of(catalog, name) for name in own})
    if not queues or set(Duty(queues=queues).missions(catalog)) - set(own):
        label = f"{QUEUE}: {service.duty.teams[0]}"  # a goal from a gateway has the Team's labels
        raise UsageError(
            f"A worker takes runs by queue, and {', '.join(service.duty.teams)} has no queue to itself.",
            f"Give the Team and all its missions, and no others, a label such as `{label}`.",
        )
    command = [*service.command, *(word for queue in queues for word in ("--queue", queue))]
    return replace(service, command=command, duty=replace(service.duty, queues=queues))


def _for_systemd(word: str) -> str:
    if not word.isprintable():
        raise UsageError(f"{word!r} has an invisible character.", "Type it again.")
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%").replace("$", "$$") + '"'
