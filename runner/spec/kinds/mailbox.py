from runner.spec.kinds.base import Fields


class Mailbox(Fields):
    """One mail account."""
