from tests.support.git_lab import lab

__all__ = ["lab"]
