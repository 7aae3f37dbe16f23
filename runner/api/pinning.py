"""Where a CI job gets the runner. Never by name: anyone could take that name on PyPI."""

import json
import re
from importlib.metadata import distribution

from runner.core.errors import UsageError

DISTRIBUTION = "gitops-runner"
# These characters are plain text in YAML, in a shell's quotes and in each forge's expressions.
_ADDRESS = r"https://[\w.-]+(:\d+)?/[\w.~%+/-]+"
_SUBFOLDER = r"subdirectory=[\w./-]+"
PINNED = re.compile(
    rf"git\+{_ADDRESS}@([0-9a-f]{{64}}|[0-9a-f]{{40}})(#{_SUBFOLDER})?"
    rf"|{_ADDRESS}#sha256=[0-9a-f]{{64}}(&{_SUBFOLDER})?",
    re.ASCII,
)
_FORMS = (
    "Pass --install git+https://HOST/PATH@COMMIT with a whole commit id, or --install "
    "https://HOST/FILE.whl#sha256=DIGEST. The job must be able to read it without a login."
)


def source(wanted: str | None, earlier: str) -> str:
    """What was asked for, else where this runner came from, else what the `earlier` workflow installs."""
    if wanted is not None:
        if not PINNED.fullmatch(wanted):
            # It is not repeated here, since it may hold a password.
            raise UsageError("--install is not a pinned HTTPS address without credentials.", _FORMS)
        return wanted
    if found := PINNED.fullmatch(_own_source()) or PINNED.search(earlier):
        return found[0]
    cause = "This runner was not installed from an HTTPS address, so a CI job cannot get the same one."
    raise UsageError(cause, _FORMS)


def _own_source() -> str:
    """Installers record it as PEP 610 says."""
    record = json.loads(distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    url = re.sub(r"//[^/]*@", "//", record.get("url", ""), count=1).partition("#")[0]
    subfolder = record.get("subdirectory")
    if vcs := record.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" + (f"#subdirectory={subfolder}" if subfolder else "")
    digest = record.get("archive_info", {}).get("hashes", {}).get("sha256")
    return f"{url}#sha256={digest}" + (f"&subdirectory={subfolder}" if subfolder else "")
