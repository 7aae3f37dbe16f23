"""Two gateways under load, of which one is killed."""

import itertools
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx


def submit_through_a_kill(doomed, survivor, count, senders, mission="job"):
    """Each request goes to both, as from a client that cannot tell whether the first try arrived.

    Gives the runs that the 202s named, by key, and how many requests the kill left without an answer.
    """
    accepted, answered, lost = defaultdict(set), itertools.count(1), []
    clients, half = [doomed.as_("ana"), survivor.as_("ana")], threading.Event()

    def send(number, client):
        body, key = {"mission": mission, "inputs": {"number": number}}, f"load-{number}"
        try:
            reply = client.post("/v1/runs", json=body, headers={"Idempotency-Key": key})
        except httpx.TransportError:
            assert half.is_set() and client is clients[0]
            return lost.append(key)
        assert reply.status_code == 202, reply.text
        accepted[number].add(reply.json()["run"])
        if next(answered) == count * 2 // 3:
            half.set()
            doomed.process.kill()
        return None

    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, *zip(*itertools.product(range(count), clients), strict=True)))
    return accepted, len(lost)


def stored_runs(project, mission="job"):
    """As git has them."""
    folders = (path.split("/") for path in project.state_files() if path.endswith("/run.yaml"))
    return sorted(parts[3] for parts in folders if parts[3].startswith(f"{mission}-"))
