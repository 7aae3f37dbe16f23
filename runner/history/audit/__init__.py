"""What `runner verify` checks. Nothing here reaches a remote."""
