"""The model to use where nobody has named one."""

import os

# By the variable that holds the vendor's key.
DEFAULT_MODELS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-6",
    "OPENAI_API_KEY": "openai/gpt-6.2-sol",
    "GEMINI_API_KEY": "google/gemini-4-hydrogen",
}


def default_model() -> str | None:
    return next((model for variable, model in DEFAULT_MODELS.items() if os.environ.get(variable)), None)
