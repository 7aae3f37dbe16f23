"""One run's journal, lease, budget and requests to people."""
