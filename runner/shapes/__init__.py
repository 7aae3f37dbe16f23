"""What goes over the gateway's wire. The server and `runner.client` share these models."""
