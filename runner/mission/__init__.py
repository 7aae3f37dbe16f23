"""A run's rounds: plan, work, merge, check, review, deliver."""
