"""The apps and bots through which a Channel reaches Slack and Feishu."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from runner.spec.kinds.base import Filled, Verbatim
from runner.spec.kinds.hosts import Endpoint
from runner.spec.kinds.secret import Secret
from runner.spec.problems import quoted


def _feishu_id(text: str) -> str:
    if not text.startswith(("oc_", "ou_")):
        raise ValueError(f"{quoted(text)} is not an id; write a group's, from oc_, or a person's, from ou_")
    return text


def _slack_id(text: str) -> str:
    if not re.fullmatch(r"#?[^\s#@/:,]+", text):
        advice = "write one id, such as C0123456789, which ends the conversation's link"
        raise ValueError(f"{quoted(text)} is not a conversation; {advice}")
    return text


def _root(url: str) -> str:
    return url.rstrip("/").removesuffix("/open-apis")


Api = Annotated[Endpoint, AfterValidator(_root)]


class Slack(Filled):
    """A Slack app, with its bot token or an incoming webhook."""

    token: Secret | None = Field(default=None, description="The bot token.")
    to: Annotated[Verbatim, AfterValidator(_slack_id)] | None = Field(
        default=None, description="With `token`: the id of the conversation that gets announcements."
    )
    signing_secret: Secret | None = Field(
        default=None, description="With `token`: lets messages come in, and proves that Slack sent them."
    )
    webhook: Secret | None = Field(
        default=None, description="An incoming webhook's address, in place of `token`. It only announces."
    )
    api: Api = Field(default="https://slack.com/api", description="Where the Web API is.")

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if bool(self.token) == bool(self.webhook):
            raise ValueError("Slack is reached in one way; write one of `token` and `webhook`")
        if self.webhook and (self.to or self.signing_secret):
            raise ValueError("a webhook only posts where it was made for; remove `to` and `signingSecret`")
        if self.token and not (self.to or self.signing_secret):
            raise ValueError("it has nobody to write to; add `to`, or `signingSecret` to take messages in")
        return self


class Feishu(Filled):
    """A Feishu or Lark app, or a group's custom bot."""

    app_id: Verbatim | None = Field(default=None, description="The app's id.")
    app_secret: Secret | None = Field(default=None, description="The app's secret.")
    to: Annotated[Verbatim, AfterValidator(_feishu_id)] | None = Field(
        default=None, description="The group (`oc_…`) or person (`ou_…`) that gets the app's announcements."
    )
    encrypt_key: Secret | None = Field(
        default=None, description="Lets messages come in. Feishu encrypts and signs events with it."
    )
    verification_token: Secret | None = Field(default=None, description="Events must also carry it, if set.")
    webhook: Secret | None = Field(
        default=None, description="A custom bot's address, in place of an app. It only announces."
    )
    webhook_secret: Secret | None = Field(default=None, description="Signs what goes to the custom bot.")
    api: Api = Field(default="https://open.feishu.cn", description="For Lark, `https://open.larksuite.com`.")

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if self.webhook:
            if any((self.app_id, self.app_secret, self.to, self.encrypt_key, self.verification_token)):
                raise ValueError("a custom bot is not an app; beside `webhook`, keep only `webhookSecret`")
        elif not (self.app_id and self.app_secret):
            raise ValueError("it names no app or bot; write `appId` and `appSecret`, or `webhook`")
        elif self.webhook_secret:
            raise ValueError("`webhookSecret` goes with `webhook`; remove it")
        elif self.verification_token and not self.encrypt_key:
            raise ValueError("Feishu signs no event without an encrypt key; add `encryptKey`")
        elif not (self.to or self.encrypt_key):
            raise ValueError("it has nobody to write to; add `to`, or `encryptKey` to take messages in")
        return self
