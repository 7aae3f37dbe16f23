"""An agent's pass-through `options`: which are refused, and how the rest join a request."""

from collections.abc import Iterator
from typing import Any

import orjson

from runner.models.messages import Json
from runner.spec.kinds import Agent, Provider

# Paths, then why each is refused and what to do instead. Case and underscores do not count in a path.
_REFUSED = {
    "max_tokens max_completion_tokens max_output_tokens max_new_tokens n_predict num_predict"
    " options.num_predict generationConfig.maxOutputTokens": (
        "would change the output limit that budgets rely on",
        "Set maxOutputTokens on the agent.",
    ),
    "model models route fallbacks preset"
    " generationConfig.routingConfig generationConfig.modelSelectionConfig": (
        "would change the model",
        "Set model on the agent.",
    ),
    "n n_cmpl best_of candidateCount generationConfig.candidateCount": (
        "would buy several replies to one request",
        "Remove it.",
    ),
    "service_tier speed inference_geo reasoning.mode reasoning.experimental cache_control.ttl prediction"
    " prompt_cache_options.ttl prompt_cache_retention audio image modalities"
    " web_search_options search_parameters plugins mcp_servers container context_management"
    " generationConfig.responseModalities": (
        "is billed beyond the price that budgets reserve",
        "Remove it.",
    ),
    "messages input contents system instructions systemInstruction prompt tools functions stream background"
    " previous_response_id conversation cachedContent continuationToken": (
        "would replace the conversation that the runner keeps",
        "Remove it. The agent's instructions and tools have their own fields.",
    ),
}
_AT_MOST_LIST_PRICE = {
    "servicetier": ("default", "flex", "standard", "standard_only"),
    "speed": ("standard",),
    "inferencegeo": ("global",),
    "reasoning.mode": ("standard",),
    "cachecontrol.ttl": ("5m",),
    "promptcacheretention": ("in_memory",),
}
_GEMINI_SAMPLING = {"temperature", "topp", "topk", "seed", "stopsequences", "thinkingconfig"}


def _plain(path: str) -> str:
    return path.lower().replace("_", "")


_REASONS = {_plain(path): reason for paths, reason in _REFUSED.items() for path in paths.split()}


def option_problems(provider: Provider, agent: Agent) -> list[tuple[str, str, str]]:
    """For each option that cannot be passed on: its top-level key, the cause and a suggestion."""
    return [
        (key, f"option {path} {cause}", suggestion)
        for key, value in agent.options.items()
        for path, cause, suggestion in _problems(provider, key, value)
    ]


def _problems(provider: Provider, key: str, value: Any) -> Iterator[tuple[str, str, str]]:
    try:
        orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_DATETIME)
    except TypeError:
        yield key, "cannot be written as JSON", "Put quotes around its dates, huge numbers and numeric keys."
        return
    inner = value.items() if isinstance(value, dict) else ()
    for path, setting in ((key, value), *((f"{key}.{name}", setting) for name, setting in inner)):
        if _plain(path) in _REASONS and setting not in _AT_MOST_LIST_PRICE.get(_plain(path), ()):
            yield path, *_REASONS[_plain(path)]
    if provider.type == "google":
        # Anything but a mapping under this exact name would displace the output limit.
        misspelt = _plain(key) == "generationconfig" and (key != "generationConfig" or not inner)
        if misspelt or _plain(key) in _GEMINI_SAMPLING:
            yield (
                key,
                "is not where Gemini expects it",
                "Write it as in generationConfig: {temperature: 0.2}.",
            )


def with_options(request: Json, options: Json) -> Json:
    """Mappings merge, other values replace, and null removes."""
    merged = dict(request)
    for key, value in options.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = with_options(merged[key], value)
        else:
            merged[key] = value
    return merged
