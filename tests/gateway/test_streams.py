"""Events and submissions across replicas, of which one dies."""

import subprocess
from itertools import islice

from tests.support.replicas import stored_runs, submit_through_a_kill
from tests.support.serving import Gateway, gateway_specs, token
from tests.support.streaming import frames, pages


def events_of(stream, count):
    return list(islice((each for each in stream if not each.event), count))


def names(events):
    return [(each["run"], each["seq"]) for each in events]


def test_each_202_has_one_run_and_a_stream_misses_none_when_a_replica_is_killed(gateway):
    project, count = gateway.project, 24
    with Gateway(project.another()) as doomed, frames(doomed.as_("ana"), "/v1/events/stream") as stream:
        assert next(stream).event == "heartbeat"
        first = gateway.as_("ana").post("/v1/runs", json={"mission": "job"}).json()["run"]
        gateway.as_("bo").post("/v1/runs", json={"mission": "job"})
        [seen] = events_of(stream, 1)  # the first of the two that the push has
        accepted, lost = submit_through_a_kill(doomed, gateway, count, senders=12)

    assert lost and [len(each) for each in accepted.values()] == [1] * count
    runs = {first}.union(*accepted.values())
    assert len(runs) == count + 1 == len(stored_runs(project)) - 1 and runs < set(stored_runs(project))

    # This machine has never had the commits that the position names.
    with (
        Gateway(project.another()) as fresh,
        frames(fresh.as_("ana"), "/v1/events/stream", seen.id) as stream,
    ):
        rest = events_of(stream, 2 * len(runs) - 1)
        assert sorted(names(each.data for each in [seen, *rest])) == [
            (r, n) for r in sorted(runs) for n in (1, 2)
        ]
        fresh.as_("ana").post(f"/v1/runs/{first}/suspend")
        assert names(each.data for each in events_of(stream, 2)) == [(first, 3), (first, 4)]
    gateway.as_("ana").get("/v1/runs/none")  # so that it looks again
    for at in 0, 1, len(rest) - 2:
        later = names(pages(gateway.as_("ana"), "/v1/events", cursor=rest[at].id, limit=7))
        assert sorted(later) == sorted([*names(each.data for each in rest[at + 1 :]), (first, 3), (first, 4)])


def test_a_long_journal_is_followed_across_segments_and_its_tail_needs_no_other(gateway):
    ana, project = gateway.as_("ana"), gateway.project
    run = ana.post("/v1/runs", json={"mission": "job"}).json()["run"]
    path, texts = f"/v1/runs/{run}/events", [f"{number}" + "𝄞" * 49_000 for number in range(4)]
    with frames(ana, f"{path}/stream") as stream:
        for text in texts:
            ana.post(f"/v1/runs/{run}/messages", json={"text": text})
        ana.post(f"/v1/runs/{run}/cancel")
        *events, end = (each for each in stream if each.event != "heartbeat")
    assert [each.data["seq"] for each in events] == list(range(1, len(events) + 1)) and end.event == "end"
    assert [each.data["data"]["text"] for each in events if each.data["type"] == "messaged"] == texts
    assert 1 < len(ana.get(path).json()["items"]) < len(events), "a page is cut by its size too"
    assert [each for each in pages(ana, "/v1/events") if each["run"] == run] == [each.data for each in events]

    first, last = [each for each in project.state_files() if f"{run}/journal/" in each]
    other = project.another()
    with Gateway(other) as fresh:
        assert pages(fresh.as_("ana"), path, cursor=events[-2].id) == [events[-1].data]
    [cache] = other.cache.glob("*/own.git")
    here = other.git("cat-file", "--batch-check", "--batch-all-objects", cwd=cache)
    assert [project.on_remote("rev-parse", f"runner/state:{each}") in here for each in (first, last)] == [
        False,
        True,
    ]


def test_what_was_purged_is_in_no_event_and_earlier_positions_are_gone(gateway):
    ana, secret = gateway.as_("ana"), "a-leaked-value-0123456789"
    position = ana.get("/v1/events", params={"team": "none"}).json()["position"]
    run = ana.post("/v1/runs", json={"mission": "job", "inputs": {"key": secret}}).json()["run"]
    paths = [f"/v1/runs/{run}", f"/v1/runs/{run}/events", f"/v1/events?cursor={position}"]
    assert [secret in ana.get(path).text for path in paths] == [True] * 3
    with gateway.project.another().start("purge", "--reason", "A leak.", stdin=subprocess.PIPE) as purging:
        said = purging.communicate(secret)
    assert purging.returncode == 0, said
    ana.get("/v1/runs/none")
    assert [(reply.status_code, secret in reply.text) for reply in map(ana.get, paths)] == [
        (200, False),
        (200, False),
        (410, False),
    ]


def test_a_stream_ends_with_its_token(gateway):
    with frames(gateway.as_("bo"), "/v1/events/stream") as stream:
        next(stream)
        gateway.project.commit(gateway_specs(token("ana")))
        assert [each for each in stream if each.event != "refused"] == []
