"""The channels' secrets, and what is stuck in them. No service is contacted."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from runner.api.findings import Caution, Finding, attempt, from_error
from runner.core.errors import RunnerError
from runner.mission import secrets
from runner.mission.blueprint import Blueprint
from runner.reconcile import outbound
from runner.reconcile.observer import Observer
from runner.reconcile.site import Site
from runner.spec.kinds import Channel


def findings(site: Site, blueprint: Blueprint) -> Iterator[Finding]:
    catalog = blueprint.catalog
    for name, channel in catalog.channels.items():
        yield attempt(f"channel {name}", partial(_has_secrets, site, name, channel))
    troubles = []
    with suppress(RunnerError):  # which the check of the state reports
        if catalog.channels:
            (observer := Observer(site)).observe()
            troubles = outbound.troubles(observer.store.view)
    yield from (
        from_error(f"channel {each.channel}", Caution(each.message)) for each in troubles if each.is_stuck
    )
    budgets = (budget for policy in catalog.policies.values() for budget in policy.budgets)
    for event, is_set in (
        ("budget.threshold", any(budget.alert_at for budget in budgets)),
        ("query.alert", any(query.alert for query in catalog.queries.values())),
    ):
        if is_set and not any(each.lists(event) and not each.suspend for each in catalog.channels.values()):
            yield from_error(
                "alerts", Caution(f"No Channel announces {event}.", "Add it to the `events` of one.")
            )


def _has_secrets(site: Site, name: str, channel: Channel) -> str:
    if channel.suspend:
        return "it is suspended"
    if lacks := secrets.unlock_in(channel, site.redactor):
        raise Caution(
            secrets.explained(lacks), "What needs that is left to a runner or a gateway that has it."
        )
    return f"this machine has its secrets; `runner channels test {name}` sends a message"
