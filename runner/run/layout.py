"""Where a run's files are on the state branch."""

from hashlib import sha256

ACTIVE = "active"
RECENT = "status/recent.json"  # the runs that ended last
INBOX = "inbox"
RUNS = "runs"
SPENDING = "spending"
FOLLOWING = "following"
MEMORY, LESSONS = "memory", "lessons"  # the folders of cards
EFFECTS, CHANGES = "effects", "changes"
EXPIRING = "refs/runner/expiring/"  # then the last day on which the ref is needed
LARGE = "refs/runner/large"  # only read: the large artifacts of runs that ended before there were shelves
COMMITS_PER_SHELF = 2000  # of the state. To add to a shelf, both ends walk all its folders.


def shard(name: str, levels: int = 1) -> str:
    """Spreads names over folders of at most 256 entries, so that no commit rewrites a large one."""
    return sha256(name.encode(errors="replace")).digest()[:levels].hex("/")


def folder(run: str) -> str:
    return f"{RUNS}/{shard(run, 2)}/{run}"


def summary(run: str) -> str:
    return f"{folder(run)}/run.yaml"


def active(run: str) -> str:
    return f"{ACTIVE}/{shard(run)}/{run}.yaml"


def journal(run: str) -> str:
    return f"{folder(run)}/journal"


def artifact(run: str, path: str) -> str:
    return f"{folder(run)}/artifacts/{path}"


def checkpoint(run: str) -> str:
    return f"refs/runner/checkpoints/{run}"


def shelf(commit_number: int, expires_at: str | None) -> str:
    """The ref for the files of a run that ends. Runs share one, since every look lists all refs."""
    if expires_at:
        return EXPIRING + expires_at[:10]
    return f"refs/runner/kept/{commit_number // COMMITS_PER_SHELF}"


def following(run: str) -> str:
    return f"{FOLLOWING}/{shard(run)}/{run}.yaml"


def proposals(change: str) -> str:
    """The folder with a file for each pull request that has held this change."""
    return f"{CHANGES}/{shard(change, 2)}/{change}"


def failed(schedule: str, mission: str) -> str:
    """The file that is there while the last of these runs to end has failed, so a pass need read no other."""
    return f"status/failed/{schedule}/{mission}"


def submitted(mission: str) -> str:
    """The file that names its latest submission."""
    return f"status/submitted/{shard(mission)}/{mission}"


def inbox(run: str) -> str:
    return f"{INBOX}/{run}"


def note(run: str, note_id: str) -> str:
    return f"{inbox(run)}/{note_id}.yaml"


def effects(fingerprint: str) -> str:
    """The folder with a file for each run that made this call."""
    return f"{EFFECTS}/{shard(fingerprint, 2)}/{fingerprint}"


def spending_folder(period: str) -> str:
    """Of a month or a day."""
    return "/".join(filter(None, (SPENDING, period[:7], period[8:])))


def spending(day: str, run: str) -> str:
    return f"{spending_folder(day)}/{shard(run)[0]}/{run}.json"


def card(folder: str, card_id: str) -> str:
    """A card's id is its run's, a dot, and the seq of its event."""
    return f"{folder}/{shard(card_id, 2)[:-1]}/{card_id}.yaml"


def run_of_request(request_id: str) -> str:
    """A request's id is its run's, then its type and six digits of its digest."""
    return request_id.rsplit("-", 2)[0]


def requests(run: str) -> str:
    return f"{folder(run)}/approvals"


def request(request_id: str) -> str:
    return f"{requests(run_of_request(request_id))}/{request_id}.yaml"
