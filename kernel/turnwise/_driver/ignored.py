"""The lines in the CLI's published types (`sdk.d.ts`) that Turnwise ignores on purpose, each with the reason.

A line is named by its `type`, or by its `subtype` where the type is `system`. Every other published line is handled.
"""

IGNORED = {
    "active_goal": "/goal prints its own state, and its hook's verdicts arrive as hook lines",
    "control_request_progress": "it is sent only for side questions, which Turnwise never asks",
    "conversation_reset": "older CLIs do not send it, so a clear is confirmed by the new session id",
    "elicitation_complete": "the tool call that waited for the web page goes on, which shows the same thing",
    "files_persisted": "it is about uploads from remote sessions",
    "keep_alive": "it shows that the process is alive, not that the turn is moving, so it must not end a silence",
    "mirror_error": "it is about the SDK's session store, which Turnwise does not use",
    "prompt_suggestion": "it is sent only when asked for, and costs a model call",
    "session_state_changed": "its `idle` can be stale, and only the driver says whether a turn is running",
    "tool_use_summary": "every call already has a line of its own",
    "worker_shutting_down": "it is sent only to remote clients, and the CLI's exit is seen directly",
}
