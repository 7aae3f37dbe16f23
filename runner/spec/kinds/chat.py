from runner.spec.kinds.base import Fields


class Slack(Fields):
    """A Slack app."""


class Feishu(Fields):
    """A Feishu or Lark app."""
