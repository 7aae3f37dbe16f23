"""One module per request format. They turn messages into JSON and back, and import no SDK."""
