"""Which deliveries one claim covers, and the files that make the claim."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from runner.channels import courier, log, threads
from runner.channels.outbox import Claim, Delivery, Files, Standing
from runner.channels.services.adapter import Adapter

MOST = 2000
MOST_ONLY_ONCE = 10  # a lost machine leaves them all uncertain


class Later:
    """It waits, and so does the rest of its run."""


class Unwanted:
    """It was queued only in case."""


@dataclass(frozen=True)
class Cancelled:
    reason: str


Verdict = Later | Unwanted | Cancelled


@dataclass(frozen=True)
class Batch:
    sending: list[Delivery] = field(default_factory=list)
    unwanted: list[Delivery] = field(default_factory=list)
    cancelled: list[tuple[Delivery, log.End, str]] = field(default_factory=list)

    def covered_by(self, claim: Claim, adapter: Adapter) -> Claim:
        return (
            claim if adapter.is_idempotent else replace(claim, only_once=[each.id for each in self.sending])
        )

    def files(self, adapter: Adapter, standing: Standing, claim: Claim) -> Files:
        """They include each delivery, so the claim fails if another runner has ended one."""
        files = dict.fromkeys(each.path for each in self.unwanted) | log.finish(self.cancelled)
        if self.sending:
            standing = replace(standing, claim=self.covered_by(claim, adapter))
        for delivery in self.sending:
            files |= delivery.files() | _threads(adapter, delivery, claim.at)
        return files and files | standing.files(adapter.name)


def chosen(
    adapter: Adapter, queue: Iterable[Delivery], prepared: Callable[[Delivery], Delivery | Verdict]
) -> Batch:
    batch, most = Batch(), MOST if adapter.is_idempotent else MOST_ONLY_ONCE
    for lane in courier.in_lanes(queue):
        for delivery in lane:
            if len(batch.sending) == most:
                return batch
            match verdict := prepared(delivery):
                case Later():
                    break
                case Unwanted():
                    batch.unwanted.append(delivery)
                case Cancelled():
                    batch.cancelled.append((delivery, "cancelled", verdict.reason))
                case Delivery():
                    batch.sending.append(verdict)
    return batch


def _threads(adapter: Adapter, delivery: Delivery, at: str) -> dict[str, bytes]:
    """Written before the send, since an answer can come before its outcome is pushed."""
    message, request, files = delivery.message, delivery.request, dict[str, bytes]()
    if message.run:
        ids = [adapter.id_of(message), threads.asking(request) if request and message.reply_to else ""]
        for id in filter(None, ids):
            thread = threads.Thread(message.run, request, courier.cuts(adapter, delivery), at)
            files |= threads.files_of(adapter.name, id, thread)
    return files
