class FileError(Exception):
    """A file operation was refused. The message is written for the model that asked."""
