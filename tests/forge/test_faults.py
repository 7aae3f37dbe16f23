"""Rate limits, outages and redirects. All forges share the client, so GitHub's stand-in serves for all."""

from types import SimpleNamespace

import pytest

from runner.forge.base import ForgeError
from runner.forge.limits import Pace
from runner.forge.transport import Transport, Unreachable
from tests.forge.reaching import forge_of, link_to, only, proposed
from tests.support.forge_server import Answer, Loopback
from tests.support.git_servers import silent_server

pytestmark = only("github")
BRANCH = "runner/approve/a"
SECONDARY = {"message": "You have exceeded a secondary rate limit."}


def sent(repository, method):
    return [request for request in repository.site.requests if request.method == method]


def test_a_short_limit_is_waited_out_even_for_a_write(repository, pauses):
    repository.site.fail("POST", "/pulls", Answer(403, SECONDARY, {"Retry-After": 7}))
    forge, pull = proposed(repository)
    assert (pull.state, round(pauses[0])) == ("open", 7)
    repository.site.fail("GET", "/pulls", Answer(403, SECONDARY))
    assert (forge.open_pulls(), round(pauses[-1])) == ([pull], 60)


@pytest.mark.parametrize(("status", "prefix"), [(403, "X-RateLimit"), (429, "RateLimit")])
def test_a_long_limit_says_until_when_and_stops_further_requests(repository, status, prefix):
    forge = forge_of(repository)
    spent = {f"{prefix}-Remaining": 0, f"{prefix}-Reset": 2**40}
    repository.site.fail("GET", "/pulls", Answer(status, {}, spent))
    repository.site.requests.clear()
    for _ in range(2):
        with pytest.raises(ForgeError, match=r"limits this token's requests until \d{4}-.* UTC"):
            forge.open_pulls()
    assert len(repository.site.requests) == 1


def test_writes_are_spread_out(repository, pauses, monkeypatch):
    monkeypatch.setattr("runner.forge.limits.time", SimpleNamespace(monotonic=lambda: 100.0))
    forge, pull = proposed(repository)
    for n in range(Pace.BURST + 2):
        forge.comment(pull.number, "count", str(n))
    assert pauses == [1, 2, 3]


def test_reads_are_repeated_a_few_times(repository):
    forge = forge_of(repository)
    repository.site.fail("GET", "/pulls", Answer(None), Answer(502))
    assert forge.open_pulls() == []
    repository.site.fail("GET", "/pulls", *[Answer(503)] * 3)
    with pytest.raises(ForgeError, match="answered 503"):
        forge.open_pulls()


@pytest.mark.parametrize("status", [None, 502])
def test_a_write_whose_answer_is_lost_is_not_repeated(repository, status):
    repository.site.fail("POST", "/pulls", Answer(status), after_doing=True)
    forge, pull = proposed(repository)
    assert (pull.state, len(sent(repository, "POST"))) == ("open", 1)
    repository.site.fail("POST", "/comments", Answer(status), after_doing=True)
    with pytest.raises(ForgeError):
        forge.comment(pull.number, "plan", "Once.")
    assert len(repository.comments(pull.number)) == 1


def test_of_two_requests_opened_at_once_the_newest_stays(repository):
    def open_a_twin(request):
        if request.method == "POST" and not repository.records:
            answer = repository.site.answer(request)
            repository.open("bot", BRANCH)
            return answer
        return None

    repository.site.faults.append(open_a_twin)
    forge, pull = proposed(repository)
    assert [(seen.number, seen.state) for seen in repository.pulls(None)] == [(2, "open"), (1, "closed")]
    assert forge.latest_pull(BRANCH, "main") == pull


def test_nothing_leads_the_token_to_another_host(repository):
    forge, pull = proposed(repository)
    site, path = repository.site, f"/api/v3/repos/{repository.name}/pulls"
    with Loopback() as other:
        site.fail("GET", "/pulls", Answer(301, {}, {"Location": other.url + path}))
        with pytest.raises(ForgeError, match="301"):
            forge.open_pulls()
        site.fail("GET", "/pulls", Answer(200, [], {"Link": f'<{other.url}{path}?page=1>; rel="next"'}))
        assert forge.open_pulls() == [pull]
    assert other.requests == []

    site.fail("GET", "/pulls", Answer(301, {}, {"Location": path}))  # as for a renamed repository
    assert forge.open_pulls() == [pull]


def test_an_answer_that_makes_no_sense_is_an_error_without_the_token(repository):
    forge, token = forge_of(repository), repository.site.tokens["bot"]
    echo = Answer(400, {"message": f"\x1b[2J{token}"})
    repository.site.fail("GET", "/pulls", Answer(200, b"<html>Sign in"), Answer(200, [{}]), echo)
    for said in ("did not answer with JSON", "has no `head`", r"pulls:  \[2J\[redacted"):
        with pytest.raises(ForgeError, match=said):
            forge.open_pulls()


def test_a_silent_server_is_given_up_on(repository, tmp_path):
    with silent_server() as port, pytest.raises(Unreachable, match="timed out") as caught:
        url = f"http://127.0.0.1:{port}/"
        Transport(link_to(url, tmp_path), url, seconds=0.1).send("POST", url)
    assert caught.value.maybe_sent
