"""SQL over the journals."""
