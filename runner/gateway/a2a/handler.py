"""The methods of A2A. The SDK turns those of 0.3 into these."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import replace

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields

from runner.api.service import acting, hooks, steering
from runner.api.service.callers import Caller
from runner.api.service.refusals import Refusal
from runner.api.service.service import Service
from runner.core.errors import UsageError
from runner.gateway.a2a import cards, following, listing, replying, starting, tasks
from runner.gateway.a2a.faults import calling
from runner.gateway.a2a.parts import said_in
from runner.gateway.a2a.tasks import Seen
from runner.shapes.runs import Order

CANCEL_SECONDS = 10
Config = types.TaskPushNotificationConfig


class Handler(RequestHandler):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._blocked = Counter[str]()

    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with calling(context) as caller:
            id = await self._send(caller, params, context)
            if not params.configuration.return_immediately:
                await self._wait(caller, id, context)
            return await self._task(caller, id)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[following.Update]:
        with calling(context) as caller:
            id = await self._send(caller, params, context)
            async for update in following.updates(self._service, caller, id):
                yield update

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[following.Update]:
        with calling(context) as caller:
            if (await self._service.run(caller, params.id))[1].finished_at:
                raise errors.UnsupportedOperationError("The task has ended. Get it for its result.")
            async for update in following.updates(self._service, caller, params.id):
                yield update

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        with calling(context) as caller:
            return await self._task(caller, params.id)

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with calling(context) as caller:
            return await listing.listed(self._service, caller, params)

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with calling(context) as caller:
            caller.require("read")
            _, run = await self._service.run(caller, params.id, "submit", "own")
            if run.phase != "Cancelled":
                try:
                    await steering.order(self._service, caller, run.run, "cancel", Order(), None)
                except UsageError:
                    raise errors.TaskNotCancelableError("The task has ended.") from None
                with suppress(TimeoutError):  # a runner that holds it has yet to obey
                    await asyncio.wait_for(self._wait(caller, run.run, context), CANCEL_SECONDS)
            return await self._task(caller, run.run)

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> types.AgentCard:
        with calling(context) as caller:
            return await cards.extended(self._service, caller, context.state["headers"]["host"])

    async def on_create_task_push_notification_config(
        self, params: Config, context: ServerCallContext
    ) -> Config:
        with calling(context) as caller:
            hook = replace(self._hook(caller, params, context), id=params.id or params.task_id)
            await hooks.put(self._service, caller, hook, None)
            return _config(hook)

    async def on_get_task_push_notification_config(
        self, params: types.GetTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> Config:
        with calling(context) as caller:
            for hook in await hooks.listed(self._service, caller, params.task_id):
                if hook.id == params.id:
                    return _config(hook)
            raise errors.TaskNotFoundError("You have no such push configuration for the task.")

    async def on_list_task_push_notification_configs(
        self, params: types.ListTaskPushNotificationConfigsRequest, context: ServerCallContext
    ) -> types.ListTaskPushNotificationConfigsResponse:
        with calling(context) as caller:
            found = await hooks.listed(self._service, caller, params.task_id)
            return types.ListTaskPushNotificationConfigsResponse(configs=map(_config, found))

    async def on_delete_task_push_notification_config(
        self, params: types.DeleteTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> None:
        with calling(context) as caller:
            await hooks.delete(self._service, caller, params.task_id, params.id)

    async def _send(
        self, caller: Caller, params: types.SendMessageRequest, context: ServerCallContext
    ) -> str:
        """All that can be checked is, before anything is done."""
        validate_proto_required_fields(params)
        caller.require("read")  # the reply is the task
        service, message, hook = self._service, params.message, None
        said = said_in(message)
        if params.configuration.HasField("task_push_notification_config"):
            hook = self._hook(caller, params.configuration.task_push_notification_config, context)
            await hooks.check(service, caller, hook)
        if id := message.task_id:
            await service.mirror.afresh()  # another server may have shown what this replies to
        repeated = await acting.done_with(service, caller, said.key)
        if id:
            seen = await Seen.of(service, caller, id)
            if message.context_id not in ("", seen.context):
                raise Refusal("invalid_request", "The task has another contextId.", "Leave that out.")
            if hook:
                await service.run(caller, id, "submit", "own")
            await replying.reply(service, caller, seen.run, said, repeated)
        else:
            id = await starting.start(service, caller, message, said, repeated)
        if hook:
            await hooks.put(service, caller, replace(hook, run=id, id=hook.id or id), f"{said.key}\nhook")
        return id

    async def _wait(self, caller: Caller, id: str, context: ServerCallContext) -> None:
        """As many may wait as may stream. The others get the task as it stands."""
        who, most = caller.principal, self._service.mirror.latest.gateway.limits.streams
        self._blocked[who] += 1
        try:
            is_over = self._blocked[who] > most
            async for _ in following.looks(self._service, caller, id):
                if is_over or await context.state["request"].is_disconnected():
                    return
        finally:
            self._blocked[who] -= 1

    async def _task(self, caller: Caller, id: str) -> types.Task:
        seen = await Seen.of(self._service, caller, id)
        return seen.task(await tasks.artifacts(self._service, caller, seen.run))

    def _hook(self, caller: Caller, given: Config, context: ServerCallContext) -> hooks.Hook:
        if not self._service.mirror.latest.gateway.push_hosts:
            raise errors.PushNotificationNotSupportedError("Settings lists no `gateway.pushHosts`.")
        login, is_legacy = given.authentication, "/" in context.state["method"]
        sent = (given.id, given.task_id, given.url, given.token, login.scheme, login.credentials)
        return hooks.Hook(*sent, is_legacy, caller.principal, caller.hash)


def _config(hook: hooks.Hook) -> Config:
    """Without its secrets."""
    login = types.AuthenticationInfo(scheme=hook.scheme) if hook.scheme else None
    return Config(id=hook.id, task_id=hook.run, url=hook.url, authentication=login)
