"""What every layer needs: errors, the clock, digests and secrets."""
