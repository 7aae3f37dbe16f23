"""The only code that imports the SDK of Temporal, which is an extra and slow to load."""
