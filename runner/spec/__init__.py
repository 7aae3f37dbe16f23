"""The YAML that people write: one model per kind, and the loader."""
