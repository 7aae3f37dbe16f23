"""One agent's loop and prompts."""
