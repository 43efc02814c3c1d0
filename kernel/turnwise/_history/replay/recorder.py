"""Listening to live turns, and adding each to a recording once it has been answered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from turnwise._driver import events as e
from turnwise._driver.effects import Outcome
from turnwise._history.replay import files
from turnwise._history.replay.recording import Recording
from turnwise._history.replay.so_far import SoFar, Step
from turnwise._history.replay.turn import UNPROMPTED, About, Fact, FileEdit, Question, ToldCell, Turn, short_digest
from turnwise._history.replay.witness import Witness
from turnwise._secrets import holds_secret
from turnwise._session.content import Finished, Listener
from turnwise._session.exchange import Exchange
from turnwise._session.mailbox import Mailbox
from turnwise._session.reply import Reply
from turnwise._session.tool_names import RUN_CELLS, RUN_PYTHON, short_name
from turnwise._session.tools import ToolOutput, ToolUse

_READ_THE_OUTSIDE = ("Bash", "Glob", "Grep", "Monitor", "PowerShell", "WebFetch", "WebSearch")


@dataclass
class _Heard:
    """What has happened in one turn so far."""

    contents: list[e.Content] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    ran: list[ToldCell] = field(default_factory=list)
    file_edits: list[FileEdit] = field(default_factory=list)
    open_calls: dict[str, tuple[e.ToolCall, dict[Path, Fact]]] = field(default_factory=dict)
    decisions: dict[str, e.Decided] = field(default_factory=dict)
    usage: Finished = field(default_factory=Finished)


class Recorder:
    """Listens on the delivery thread, which any call that could change a file has to wait for.

    It writes on its mailbox's thread, so that a slow disk or another kernel's lock holds up no transcript.
    """

    def __init__(self, recording: Recording, so_far: SoFar, witness: Witness, mailbox: Mailbox) -> None:
        self._recording, self._so_far, self._witness, self._mailbox = recording, so_far, witness, mailbox
        self._from_our_tools: dict[str, tuple[list[Fact], list[ToldCell]]] = {}  # by call

    def tool_ran(self, use: ToolUse, output: ToolOutput, asking_cell: str | None) -> None:
        """Called on the main thread."""
        self._from_our_tools[use.call_id] = (
            self._witness.of_tool(use, output, asking_cell),
            self._witness.cells_run(use),
        )

    def follow(self, reply: Reply, question: Question, show: Listener, replaces: str | None) -> None:
        """`show` is told if a turn is not recorded."""
        heard = _Heard()

        def take() -> _Heard:
            nonlocal heard
            taken, heard = heard, _Heard()
            return taken

        def listen(content: e.Content) -> None:
            match content:
                case Finished(exchange=Exchange(kind="unprompted") as exchange):
                    # A subagent's answer usually comes in a turn that the CLI starts, so those are recorded too.
                    heard.usage = content
                    unasked = Question(UNPROMPTED, "", question.origin, (), (), lambda _: True)
                    self._add(exchange, unasked, exchange.answer, take(), show, None)
                case _:
                    self._take_in(heard, content)

        def end(reply: Reply) -> None:
            taken = take()
            heard.open_calls = taken.open_calls  # of a subagent that goes on in the background
            if reply.exchange is not None and reply.outcome is Outcome.ANSWERED:
                self._add(reply.exchange, question, reply.text, taken, show, replaces)
            elif reply.exchange is not None:
                self._so_far.note(reply.exchange.id, None)

        reply.listeners.append(listen)
        reply.on_end.append(end)

    def _take_in(self, heard: _Heard, content: e.Content) -> None:
        match content:
            case e.TextDelta() | e.ThinkingDelta():
                return
            case Finished():
                heard.usage = content
            case e.Retracted(uuids):
                heard.contents = [it for it in heard.contents if it.uuid not in uuids]
            case e.ToolCall(id):
                named = files.named_by(content, self._witness.folder)
                heard.open_calls[id] = content, {path: self._witness.file(path) for path in named}
            case e.Decided(id, False):
                heard.decisions.setdefault(id, content)
            case e.ToolResult(id) if id in heard.open_calls:
                heard.facts += (replace(it, call=id) for it in self._facts(heard, *heard.open_calls.pop(id), content))
        heard.contents.append(content)

    def _facts(self, heard: _Heard, call: e.ToolCall, before: dict[Path, Fact], result: e.ToolResult) -> Iterator[Fact]:
        if call.id in self._from_our_tools:
            facts, ran = self._from_our_tools.pop(call.id)
            heard.ran += ran
            yield from facts
            return
        denial, rules = heard.decisions.get(call.id), self._witness.rules(call) if result.is_error else None
        if call.name == RUN_PYTHON and denial is None:  # a hook can block a call with no word to us
            heard.contents.append(e.Decided(call.id, False, "This Python did not run", e.Decider.RULE))
        if rules and (denial or "deny" in rules.parts.values()):
            # Code that the user has read and refused stays refused.
            if not (denial and denial.by is e.Decider.USER and call.name in (RUN_PYTHON, RUN_CELLS)):
                yield rules
            return
        for path in dict.fromkeys([*before, *files.named_by(call, self._witness.folder)]):
            now, then = self._witness.file(path), before[path].digest if path in before else files.ABSENT
            if call.name == "Read" or now.digest == then:
                yield now
            else:
                heard.file_edits.append(FileEdit(now.subject, then, now.digest))
        if call.name in _READ_THE_OUTSIDE or short_name(call.name).startswith("mcp__"):
            yield Fact(About.OTHER, f"what {call.name} gave")

    def _add(
        self, it: Exchange, question: Question, answer: str, heard: _Heard, show: Listener, replaces: str | None
    ) -> None:
        here, facts = self._so_far.position(it.previous), (*question.facts, *heard.facts)
        rested_on = [(fact.digest, fact.parts) for fact in facts], [cell.digest for cell in question.told]
        turn = Turn(
            id=it.id,
            question=question.digest,
            gist=short_digest(question.digest, answer, rested_on),
            after=here.after,
            then=here.then,
            origin=question.origin,
            replaces=replaces,
            facts=facts,
            told=question.told if here.has_its_cells else (*self._so_far.cells(it.previous), *question.told),
            told_is_all=not here.has_its_cells,
            ran=tuple(heard.ran),
            file_edits=tuple(heard.file_edits),
            kind=it.kind,
            prompt=it.prompt,
            answer=answer,
            checkpoint=it.checkpoint,
            usage=heard.usage,
            contents=tuple(heard.contents),
        )
        has_secret = any(map(holds_secret, _texts([question.text, answer, *heard.contents])))
        is_stored = not has_secret and question.fits(answer)
        self._so_far.note(it.id, Step(turn, (*question.told, *turn.ran), is_live=True, is_stored=is_stored))
        if is_stored:
            self._mailbox.post(self._write, turn, show)
        elif has_secret:
            show(e.Notice("This turn holds a secret, so it is left out of the recording.", warning=True))

    def _write(self, turn: Turn, show: Listener) -> None:
        try:
            self._recording.add(turn)
        except Exception as error:
            cause = error.strerror if isinstance(error, OSError) else error
            show(e.Notice(f"This turn was not recorded: {self._recording.path}: {cause}.", warning=True))


def _texts(value: object) -> Iterator[str]:
    """All that a recording would store of it."""
    match value:
        case str():
            yield value
        case list():
            yield from (text for item in value for text in _texts(item))
        case dict():
            for key, item in value.items():
                yield from [f"{key}={item!r}"] * (isinstance(item, str) and len(item) < 200)
                yield from _texts(item)
        case e.ToolCall(input=arguments):
            yield from _texts(arguments)
        case e.Content():
            yield getattr(value, "text", "")
