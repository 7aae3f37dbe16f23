"""Which of the machine's files a command may read."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, eq=False)
class View:
    """Rules on real paths, True for readable. The nearest rule decides; without one, nothing shows."""

    rules: dict[Path, bool] = field(default_factory=dict)
    links: dict[Path, str] = field(default_factory=dict)  # those that lead to the readable paths

    def showing(self, paths: Iterable[Path]) -> "View":
        present = [path for path in paths if os.access(path, os.F_OK)]
        return View(
            self.rules | {path.resolve(): True for path in present},
            self.links | {link: target for path in present for link, target in _links_to(path)},
        )

    def hiding(self, paths: Iterable[Path]) -> "View":
        return View(self.rules | {Path(os.path.realpath(path)): False for path in paths}, self.links)

    def shows(self, path: Path) -> bool:
        return next((self.rules[place] for place in (path, *path.parents) if place in self.rules), False)

    def boundaries(self) -> list[tuple[Path, bool]]:
        """The rules that differ from their surroundings, outermost first."""
        found = []
        enclosing: list[tuple[tuple[str, ...], bool]] = [((), False)]
        for path, readable in sorted(self.rules.items(), key=lambda rule: rule[0].parts):
            while path.parts[: len(enclosing[-1][0])] != enclosing[-1][0]:
                enclosing.pop()
            if readable != enclosing[-1][1] and os.access(path, os.F_OK):
                found.append((path, readable))
                enclosing.append((path.parts, readable))
        return found


def _links_to(path: Path) -> Iterator[tuple[Path, str]]:
    """Each symbolic link that is followed on the way to `path`, which exists, by its real location."""
    reached, ahead = Path("/"), list(path.absolute().parts)
    while ahead:
        step = Path(os.path.normpath(reached / ahead.pop(0)))
        if step.is_symlink():
            target = step.readlink()
            yield step, str(target)
            ahead[:0] = target.parts
        else:
            reached = step
