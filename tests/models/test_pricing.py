import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from runner.models.messages import Usage
from runner.models.pricing import price_of
from runner.spec.kinds import Provider

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
KEY = {"apiKey": {"env": "KEY"}}


def price(model, **spec):
    return price_of("any", Provider.model_validate({"type": "openai", **spec}), model)


def test_prices_in_the_spec_win():
    pricing = price("gpt-4o", prices={"gpt-4o": {"input": 2, "output": 10, "cacheRead": 1, "cacheWrite": 4}})
    assert pricing.source == "spec"
    assert pricing.cost(Usage(1000, 300, 200, 50), NOON) == pytest.approx((1000 + 300 + 800 + 500) / 1e6)
    assert pricing.worst_case(1000, 50, NOON) == pytest.approx((4000 + 500) / 1e6)


def test_cached_input_costs_as_much_as_other_input_unless_priced():
    pricing = price("small", prices={"small": {"input": 2, "output": 0, "cacheRead": 0}})
    assert pricing.cost(Usage(10**6, 250_000, 250_000, 9), NOON) == 1.5


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "google"])
def test_listed_costs_agree_with_genai_prices_and_stay_under_the_worst_case(vendor):
    listed = next(each for each in providers if each.id == vendor)
    priced = {model.id: pricing for model in listed.models if (pricing := price(model.id, type=vendor))}
    assert len(priced) > 10
    for model, pricing in priced.items():
        for size in (1000, 100_000, 100_001, 300_000):
            for cached, written in ((0, 0), (size // 2, size // 4), (0, size)):
                counts = genai_prices.Usage(
                    input_tokens=size, cache_read_tokens=cached, cache_write_tokens=written, output_tokens=500
                )
                expected = genai_prices.calc_price(
                    counts, model, provider_id=vendor, genai_request_timestamp=NOON
                )
                cost = pricing.cost(Usage(size, cached, written, 500), NOON)
                assert cost == pytest.approx(float(expected.total_price)), model
                assert cost <= pricing.worst_case(size, 500, NOON) * (1 + 1e-12), model


def test_the_worst_case_covers_a_price_that_rises_during_the_request():
    pricing = price("deepseek-v4-pro", baseUrl="https://api.deepseek.com/v1")
    before, after = NOON.replace(day=4, hour=5, minute=58), NOON.replace(day=4, hour=6, minute=1)
    usage = Usage(1000, output_tokens=1000)
    assert pricing.cost(usage, before) < pricing.cost(usage, after) <= pricing.worst_case(1000, 1000, before)


@pytest.mark.parametrize(
    ("model", "spec", "known"),
    [
        ("gpt-4o", {}, True),
        ("gpt-unheard-of", {}, False),
        ("claude-sonnet-5-6", {}, False),
        ("gpt-4o", {"baseUrl": "https://gateway.example/v1"}, False),
        ("openai/gpt-4o", {"baseUrl": "https://openrouter.ai/api/v1"}, True),
        ("gpt-4o", {"cloud": "azure", "baseUrl": "https://x.openai.azure.com/openai/v1", **KEY}, True),
        (
            "claude-sonnet-5-6",
            {"type": "anthropic", "cloud": "vertex", "project": "p", "region": "global"},
            True,
        ),
        (
            "claude-sonnet-5-6",
            {"type": "anthropic", "cloud": "vertex", "project": "p", "region": "eu"},
            False,
        ),
        ("gpt-4o", {"type": "scripted", "script": "replies.txt"}, False),
    ],
)
def test_a_price_follows_the_address_and_not_the_name(model, spec, known):
    pricing = price(model, **spec)
    assert (pricing and pricing.source) == ("genai-prices" if known else None)


def test_an_address_from_the_environment_is_not_priced_as_the_vendor(monkeypatch):
    assert price("gpt-4o")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    assert price("gpt-4o") is None


def test_nothing_heavy_is_imported_before_it_is_needed():
    program = """
import sys
import runner.models.client
from runner.models.pricing import price_of
from runner.spec.kinds import Provider
assert price_of("a", Provider(type="openai", prices={"m": {"input": 1, "output": 1}}), "m")
for url in ("http://127.0.0.1:1/v1", "https://localhost/v1", "https://[::1]/v1"):
    assert not price_of("a", Provider(type="openai", baseUrl=url), "gpt-4o")
print(sorted({"openai", "anthropic", "google.genai", "genai_prices", "httpx2", "aiohttp"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
