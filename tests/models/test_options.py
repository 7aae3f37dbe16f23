import pytest

from runner.models.options import option_problems
from tests.models.talking import ask, failure, target


def refused(kind, options):
    chosen = target({"type": kind}, options=options)
    return [key for key, _, _ in option_problems(chosen.provider, chosen.agent)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("openai", {"max_tokens": None}),
        ("openai", {"maxCompletionTokens": 10**6}),
        ("openai", {"n": 5}),
        ("openai", {"model": "dear"}),
        ("openai", {"service_tier": "priority"}),
        ("openai", {"reasoning": {"mode": "pro"}}),
        ("openai", {"tools": [{"type": "web_search"}]}),
        ("openai", {"seed": 2**70}),
        ("anthropic", {"speed": "fast"}),
        ("anthropic", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}),
        ("google", {"generationConfig": {"candidate_count": 4}}),
        ("google", {"generationConfig": {"maxOutputTokens": None}}),
        ("google", {"generationConfig": None}),
        ("google", {"generation_config": {"topK": 1}}),
        ("google", {"temperature": 0}),
    ],
)
def test_options_that_would_break_a_budget_are_refused(kind, options):
    assert refused(kind, options) == list(options)


def test_harmless_options_pass():
    options = {
        "temperature": 0,
        "service_tier": "flex",
        "reasoning": {"summary": "auto"},
        "metadata": {"n": 1},
    }
    assert refused("openai", options) == []


def test_a_refused_option_never_reaches_the_server(serve):
    server = serve()
    error = failure(server.provider_spec("chat"), options={"n": 3})
    assert (error.fault, server.requests) == ("rejected", [])


def test_mappings_merge_and_null_removes(serve):
    server = serve()
    options = {"reasoning": {"summary": "auto"}, "include": None, "top_k": 3}
    ask(server.provider_spec("responses"), reasoning="low", options=options)
    ask(server.provider_spec("gemini"), options={"generationConfig": {"temperature": 0}})
    responses, gemini = (request.body for request in server.requests)
    assert (responses["reasoning"], responses["top_k"]) == ({"effort": "low", "summary": "auto"}, 3)
    assert "include" not in responses
    assert gemini["generationConfig"] == {"maxOutputTokens": 8000, "temperature": 0}
