"""What each tool declares of itself, and the same for the CLI's own tools. Nothing else goes by a tool's name."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._text import shell_words

SERVER = "turnwise"


class Always(Enum):
    """What the user's "always" covers. A tool may give words in place of these, which tools can share."""

    NOTHING = auto()
    SAME_CALL = auto()
    ANY_USE = auto()
    FOLDER = auto()  # edits to files in the conversation's
    SITE = auto()  # of its `url`


class RulePattern(Enum):
    """What a permission rule may give in brackets, after the tool's name."""

    NONE = auto()
    COMMAND = auto()
    DOMAIN = auto()
    PATH = auto()
    OTHER = auto()  # such as an agent's name


class Reach(Enum):
    """What a call can change."""

    NOTHING = auto()  # or only the conversation
    FILE = auto()  # the one that it names, which is kept for an undo
    NOTEBOOK = auto()  # variables and cells, through the `NotebookWatcher`
    ANYTHING = auto()  # so an undo and an export name the call


class View(Enum):
    """How a call is shown to the user."""

    ARGUMENTS = auto()
    CODE = auto()  # its `code`, unfolded
    CELL_EDITS = auto()
    REPLACEMENT = auto()  # a diff from `old_string` to `new_string`
    WHOLE_FILE = auto()  # a diff from the file as it is to `content`
    PLAN = auto()
    QUESTIONS = auto()
    TASK_LIST = auto()  # a change to the checklist


class ToolProfile(Struct, frozen=True, kw_only=True):
    """The defaults are those of a tool that nobody here knows: it may see and change anything, and is never repeated.

    Each function takes a call's arguments.
    """

    # Approval
    needs_approval: bool = True  # for one of ours. The CLI decides about its own
    always: Always | str | Callable[[Json], Sequence[str]] = Always.SAME_CALL  # a call may need several
    view: View = View.ARGUMENTS
    rule_pattern: RulePattern = RulePattern.NONE
    ruled_by: str = ""  # another tool, whose rules cover this one too
    listed_as: str = ""  # an older name, under which the CLI says that it has the tool

    # What it shows Claude. One of ours also gives `Tool.facts`
    sees_outside: bool = True  # more than its facts cover, so a replay says that this is unchecked
    file_patterns: Callable[[Json], Iterable[str]] = lambda _: ()  # of files that it may read, beside `path_in`
    reads_whole_file: bool = False  # and gives it in a form that can be masked
    streams: bool = False  # its output goes to the model later, past every hook
    loads: Callable[[Json], str] = lambda _: ""  # the name of a skill or an agent, whose text goes past them too

    # What it changes
    changes: Reach = Reach.ANYTHING
    is_shell: bool = False  # it runs its `command`
    python: Callable[[Json], str] = lambda _: ""  # that it runs
    runs_cells: Callable[[Json], bool] = lambda _: False
    cells_run: Callable[[Json], Sequence[str]] = lambda _: ()  # their ids, for a recording with no fact of that
    cell_edits: Callable[[Json], Sequence[Json]] = lambda _: ()  # in the form that `edit_cells` takes

    needs_main_thread: bool = True  # for one of ours. Without, it can be used while the user's cell runs

    # How it replays
    runs_again: bool = False  # or else its recorded result is shown

    def edited_path(self, arguments: Json) -> Path | None:
        return path_in(arguments) if self.changes is Reach.FILE else None

    def runs_python(self, arguments: Json) -> bool:
        return bool(self.python(arguments) or self.runs_cells(arguments))


def full_name(ours: str) -> str:
    return f"mcp__{SERVER}__{ours}"


def short_name(tool: str) -> str:
    return tool.removeprefix(full_name(""))


def path_in(arguments: Json) -> Path | None:
    path = fields.text(arguments, "file_path") or fields.text(arguments, "notebook_path")
    return Path(path) if path and "\0" not in path else None


def _command_words(arguments: Json) -> list[str]:
    return shell_words(fields.text(arguments, "command")[:10_000])


def _search(pattern_key: str) -> ToolProfile:
    def patterns(arguments: Json) -> Iterator[str]:
        path = fields.text(arguments, "path")
        return filter(None, [path, os.path.join(path, fields.text(arguments, pattern_key))])  # noqa: PTH118 - globs

    return replace(_LOOKS, file_patterns=patterns, ruled_by="Read")


_LOOKS = ToolProfile(changes=Reach.NOTHING)
_TALKS = ToolProfile(changes=Reach.NOTHING, sees_outside=False)
_STARTS_AGENT = replace(_TALKS, rule_pattern=RulePattern.OTHER, loads=lambda it: fields.text(it, "subagent_type"))
_EDITS = ToolProfile(changes=Reach.FILE, sees_outside=False, always=Always.FOLDER)
CLI_TOOLS: Mapping[str, ToolProfile] = {
    "Bash": ToolProfile(is_shell=True, file_patterns=_command_words, rule_pattern=RulePattern.COMMAND),
    "Monitor": ToolProfile(streams=True, rule_pattern=RulePattern.OTHER),
    "Read": replace(_TALKS, reads_whole_file=True, rule_pattern=RulePattern.PATH),
    "Glob": _search("pattern"),
    "Grep": _search("glob"),
    "Edit": replace(_EDITS, view=View.REPLACEMENT, rule_pattern=RulePattern.PATH),
    "Write": replace(_EDITS, view=View.WHOLE_FILE, ruled_by="Edit"),
    "NotebookEdit": replace(_EDITS, ruled_by="Edit"),
    "WebFetch": replace(_LOOKS, always=Always.SITE, rule_pattern=RulePattern.DOMAIN),
    **dict.fromkeys(["WebSearch", "LSP", "CronList", "ListMcpResourcesTool", "ReadMcpResourceTool"], _LOOKS),
    "AskUserQuestion": replace(_TALKS, always=Always.NOTHING, view=View.QUESTIONS),
    "ExitPlanMode": replace(_TALKS, always=Always.NOTHING, view=View.PLAN),
    **dict.fromkeys(["TodoWrite", "TaskCreate", "TaskUpdate"], replace(_TALKS, view=View.TASK_LIST)),
    # A subagent's own calls are heard one by one.
    "Agent": replace(_STARTS_AGENT, listed_as="Task"),
    "Task": _STARTS_AGENT,
    "Skill": replace(_TALKS, rule_pattern=RulePattern.OTHER, loads=lambda it: fields.text(it, "skill")),
    **dict.fromkeys(["SendMessage", "TaskOutput", "TaskStop", "TaskList", "TaskGet"], _TALKS),
    **dict.fromkeys(["ToolSearch", "EnterPlanMode"], _TALKS),
    # Of these, only their rules are known.
    **dict.fromkeys(["PowerShell", "Workflow"], ToolProfile(rule_pattern=RulePattern.OTHER)),
    "Cd": ToolProfile(rule_pattern=RulePattern.PATH),
    "MultiEdit": ToolProfile(ruled_by="Edit"),
}
_UNKNOWN, _SERVERS_TOOL = ToolProfile(), ToolProfile(always=Always.ANY_USE)


def cli_profile(tool: str) -> ToolProfile:
    """For where none of ours is declared."""
    return CLI_TOOLS.get(tool, _UNKNOWN)


class ToolProfiles:
    """Those of one conversation. Any thread may read them."""

    def __init__(self) -> None:
        self._profiles = dict(CLI_TOOLS)

    def declare(self, ours: str, profile: ToolProfile) -> None:
        self._profiles[full_name(ours)] = profile

    def of(self, tool: str) -> ToolProfile:
        """By the name that the CLI gives it."""
        return self._profiles.get(tool) or (_SERVERS_TOOL if tool.startswith("mcp__") else _UNKNOWN)
