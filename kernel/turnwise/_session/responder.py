"""Answering the CLI's own requests: for permission, for a server's question, for our hooks, and for our tools."""

from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace

from turnwise._cli import project
from turnwise._cli.project import Callbacks
from turnwise._cli.tool_profiles import ToolProfiles
from turnwise._driver import events as e
from turnwise._driver import fields, wire
from turnwise._session import mcp
from turnwise._session.approvals import Approvals, Approver
from turnwise._session.content import Listener
from turnwise._session.delivery import Delivery
from turnwise._session.elicitation import Elicitation
from turnwise._session.guard import hooks as guard_hooks
from turnwise._session.guard.guard import Guard
from turnwise._session.requests import Decision, Request, ToolRequest
from turnwise._session.routing import Router
from turnwise._session.tools import Tools

CliRequest = e.PermissionAsked | e.ServerAsked | e.HookCalled | e.McpMessage | e.UnknownRequest
Write = Callable[[bytes], None]


class Responder:
    """Called with the conversation locked. It finds whose request it is, and leaves the rest to the worker."""

    def __init__(
        self,
        approver: Approver,
        approvals: Approvals,
        tools: Tools | None,
        router: Router,
        delivery: Delivery,
        folder: Path,
    ) -> None:
        self._approver, self._approvals, self._router = approver, approvals, router
        self._delivery, self._folder = delivery, folder
        self._profiles = tools.profiles if tools else ToolProfiles()
        self._server = mcp.McpServer(tools) if tools else None
        self._cwds: dict[str, Path] = {}  # of each agent's latest call, by its id

    def respond(
        self, request: CliRequest, write: Write, folder_hooks: Callbacks | None, guard: Guard | None, *, mode: str
    ) -> None:
        match request:
            case e.PermissionAsked():
                if mode == "plan":  # whose point is that nothing changes unasked
                    request = replace(request, may_remember=False)
                self._post(
                    request, write, self._ask_permission, self._router.for_call(request.call_id, request.task_id)
                )
            case e.ServerAsked(server=server):
                call_id = self._router.newest_call_to(server)
                self._post(request, write, self._ask_question, call_id, self._router.for_call(call_id))
            case e.HookCalled(callback_id=project.CALLBACK_ID) if folder_hooks is not None:
                self._post(request, write, lambda call, send: send(folder_hooks.answer(call.input)))
            case e.HookCalled(callback_id=guard_hooks.CALLBACK_ID) if guard is not None:
                self._post(request, write, _ask_guard, guard, write)
            case e.HookCalled(input={"hook_event_name": "PostToolUseFailure"}):
                self._post(request, write, self._note_failure)
            case e.HookCalled():
                self._post(request, write, self._screen)
            case e.McpMessage() if self._server is not None:
                self._delivery.post(_handle, request, write, self._serve, self._server)  # so that a cancel never waits
            case _:
                write(wire.refusal_line(request.id, "Turnwise does not support this request."))

    def withdraw(self, id: str | None = None) -> None:
        """One request for the user, or all of them."""
        self._delivery.offload(self._approvals.withdraw, id)

    def cli_gone(self) -> None:
        self.withdraw()
        if self._server is not None:
            self._delivery.post(self._server.close)

    def _post(self, request: CliRequest, write: Write, handle: Callable[..., None], *arguments: object) -> None:
        self._delivery.offload(_handle, request, write, handle, *arguments)

    def _ask_permission(self, asked: e.PermissionAsked, send: Callable[[e.Json], None], listener: Listener) -> None:
        warning, cwd = self._approver.warning(asked.tool, asked.input), self._cwds.get(asked.task_id or "")
        request = ToolRequest(asked, self._profiles.of(asked.tool), self._folder, warning, cwd)

        def answer(body: e.Json) -> None:
            try:
                if request.decision and request.decision.allowed:
                    self._approver.before_call(asked.call_id, asked.tool, asked.input, by_hook=False)
            finally:
                send(body)

        self._ask(request, lambda body: self._delivery.offload(answer, body), listener)

    def _ask_question(
        self, asked: e.ServerAsked, send: Callable[[e.Json], None], call_id: str, listener: Listener
    ) -> None:
        self._ask(Elicitation(asked, call_id), send, listener)

    def _ask(self, request: Request, send: Callable[[e.Json], None], listener: Listener) -> None:
        def answer(decision: Decision) -> None:
            if (body := request.reply(decision)) is not None:
                send(body)

        request.when_settled(answer)
        self._approvals.ask(request, listener)

    def _screen(self, call: e.HookCalled, send: Callable[[e.Json], None]) -> None:
        """A call to any tool, before the CLI applies its own permission rules."""
        tool, arguments = fields.text(call.input, "tool_name"), fields.mapping(call.input, "tool_input")
        self._cwds[fields.text(call.input, "agent_id")] = Path(call.input["cwd"])
        self._approver.before_call(fields.text(call.input, "tool_use_id"), tool, arguments, by_hook=True)
        if call.input.get("permission_mode") == "bypassPermissions" or not self._approver.must_ask(tool, arguments):
            send({})
            return
        reason = self._approver.warning(tool, arguments)
        verdict = {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason}
        send({"hookSpecificOutput": verdict})

    def _note_failure(self, call: e.HookCalled, send: Callable[[e.Json], None]) -> None:
        self._approver.call_failed(fields.text(call.input, "tool_use_id"))
        send({})

    def _serve(self, request: e.McpMessage, send: Callable[[e.Json], None], server: mcp.McpServer) -> None:
        server.serve(request.message, lambda body: send({"mcp_response": body}))


def _ask_guard(call: e.HookCalled, send: Callable[[e.Json], None], guard: Guard, write: Write) -> None:
    """The CLI takes lines in order, so the settings hold by the time that it goes on."""
    if (settings := guard.settings_for(fields.text(call.input, "hook_event_name"))) is not None:
        write(wire.request_line(str(uuid4()), "apply_flag_settings", settings=settings))
    send(guard.hooks.answer(call.input))


def _handle(request: CliRequest, write: Write, handle: Callable[..., None], *arguments: object) -> None:
    try:
        handle(request, lambda body: write(wire.reply_line(request.id, body)), *arguments)
    except Exception as error:  # with no answer, the CLI would wait for ever
        write(wire.refusal_line(request.id, f"Turnwise could not handle this request: {error!r}"))
