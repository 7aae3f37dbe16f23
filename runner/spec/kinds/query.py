from typing import Self

from pydantic import Field, field_validator, model_validator

from runner.spec.kinds.base import Fields, ObjectSchema, OsText, Seconds, Text


class Public(Fields):
    """What anyone who reaches the gateway may read of a Query, over all runs."""

    columns: list[Text] = Field(min_length=1, description="The only ones that are shown.")
    cache: Seconds = Field(default=60, description="For how long one answer serves. At least 10s.")

    @field_validator("cache")
    @classmethod
    def _spares_the_server(cls, seconds: float) -> float:
        if seconds < 10:
            raise ValueError("it is under 10s; give more")
        return seconds


class Query(Fields):
    """A saved question about the history. It can only read the views, in bounded time and memory."""

    description: Text | None = Field(default=None, description="What it answers.")
    sql: OsText = Field(
        min_length=1, max_length=100_000, description="One SELECT, in which `$name` is a parameter."
    )
    parameters: ObjectSchema | None = Field(
        default=None, description="The JSON Schema of its parameters. One without a `default` is required."
    )
    timeout: Seconds = Field(default=30, description="After this, it is stopped. At most 10m.")
    alert: bool = Field(
        default=False, description="Channels get `query.alert` when its one row comes to begin with true."
    )
    public: Public | None = Field(
        default=None, description="Publishes it at the gateway's `/public/queries/NAME`, with no token."
    )

    @property
    def names(self) -> list[str]:
        """Of its parameters."""
        return list((self.parameters or {}).get("properties", ()))

    @field_validator("timeout")
    @classmethod
    def _is_short(cls, seconds: float) -> float:
        """A pass waits for a gate."""
        if seconds > 600:
            raise ValueError("it is over 10m; give less")
        return seconds

    @model_validator(mode="after")
    def _needs_no_values(self) -> Self:
        """With values of their own, strangers could get past the cache. To an alert, nobody gives any."""
        what = "a public Query" if self.public else "an alert" if self.alert else None
        for name, schema in (self.parameters or {}).get("properties", {}).items() if what else ():
            if not (isinstance(schema, dict) and "default" in schema):
                raise ValueError(f"{what} takes no values; give the parameter {name} a `default`")
        return self
