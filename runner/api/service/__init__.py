"""What a remote caller can ask for. Each function checks its caller, so every front has the same rules."""
