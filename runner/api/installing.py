"""What a CI job must install beside the runner, and what only a person knows how to."""

import posixpath
import re
from dataclasses import dataclass

from runner.spec.catalog import Catalog

_OF_NODE = {"node", "npm", "npx"}
# On the image of each forge's job.
_USUAL = {"bash", "cat", "curl", "date", "echo", "env", "false", "git", "python3", "sh", "sleep", "true"}


@dataclass(frozen=True)
class Installs:
    catalog: Catalog

    @property
    def coding_programs(self) -> dict[str, str]:
        """Versions, by the names on npm."""
        if not (names := sorted({agent.cli for agent in self.catalog.agents.values() if agent.cli})):
            return {}
        from runner.mission.outside.coding.programs import PROGRAMS

        return {PROGRAMS[name].package: PROGRAMS[name].version for name in names}

    @property
    def needs_node(self) -> bool:
        return bool(self.coding_programs or _OF_NODE & self._programs.keys())

    def unknown(self, workflow: str = "") -> list[tuple[str, str]]:
        """What neither `ciSetup` nor the workflow mentions, each with the way to add it."""
        known = "\n".join([*self.catalog.settings.ci_setup, re.sub(r"(?m)^\s*#.*", "", workflow)])
        ways = [
            (
                f"the program {program} of {owner}",
                f"a command that installs it and then `command -v {program}`",
            )
            for program, owner in self._programs.items()
            if program not in _OF_NODE | _USUAL and not _mentions(known, program)
        ]
        images = {each.workspace.image for each in self.catalog.missions.values()}
        of_engines = "\n".join(re.findall(r"\b(?:podman|docker) .*", known))  # not the job's own image
        ways += (
            (f"the image {image}", f"`podman pull {image}`, or a command that builds it")
            for image in sorted(filter(None, images))
            if not _mentions(of_engines, image)
        )
        packages = {each.package for each in self.catalog.servers.values() if each.enabled and each.package}
        return ways + [
            (f"the extension {package}", f"`~/gitops-runner/bin/pip install '{package} @ ADDRESS'`")
            for package in sorted(packages)
            if not _mentions(known, package)
        ]

    @property
    def _programs(self) -> dict[str, str]:
        """Those that are not in the repository, each with a spec that starts it."""
        catalog = self.catalog
        commands = {f"Tool {name}": tool.command[0] for name, tool in catalog.tools.items()}
        commands |= {
            f"McpServer {name}": server.command
            for name, server in catalog.servers.items()
            if server.enabled and server.command
        }
        return {
            posixpath.basename(command): owner
            for owner, command in commands.items()
            if "/" not in command or command.startswith("/")
        }


def _mentions(text: str, name: str) -> bool:
    """As pip compares names."""
    pattern = "[-_.]+".join(map(re.escape, re.split(r"[-_.]+", name)))
    return bool(re.search(rf"(?i)(?<![\w-]){pattern}(?![\w-])", text))
