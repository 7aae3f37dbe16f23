"""What the survey does, and on which repositories."""
