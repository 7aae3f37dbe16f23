"""A conversation through a vendor's SDK on its fastest HTTP client, in one module for each wire format."""
