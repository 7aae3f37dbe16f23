"""Operating channels: looking at them, trying them, and mending what is stuck."""
