"""A scripted model that tests steer with Python values, and that remembers what it was sent."""

import itertools
import json
import re
import threading
from collections import deque

from turnwise._driver import wire
from turnwise._driver.events import Text
from turnwise._offline.server import Answer, ScriptedModel

PATIENCE = 60  # seconds; only a failing test waits this long
_TAG = re.compile(r"scene-\d+\b")
_STOPPED = "[Request interrupted"
_ADDED_BY_THE_CLI = ("<", "#", "[Image", _STOPPED, "USD budget", "The user sent")


def call(tool, /, **arguments):
    return Answer(calls=[(tool, arguments)])


def python(code):
    return call("run_python", code=code)


def near_the_limit(text, resets_at):
    """An answer that tells a subscriber of the five-hour limit."""
    limits = {"status": "allowed_warning", "representative-claim": "five_hour", "reset": str(int(resets_at))}
    limits |= {"5h-utilization": "0.95", "5h-reset": limits["reset"], "5h-surpassed-threshold": "0.9"}
    return Answer([text], headers=[(f"anthropic-ratelimit-unified-{name}", it) for name, it in limits.items()])


def dropped_after(text, monkeypatch):
    """An answer whose connection is lost once a block with this text has reached this process."""
    arrived, parse = threading.Event(), wire.parse

    def watch(line):
        events = parse(line)
        if any(isinstance(it, Text) and it.text == text for it in events):
            arrived.set()
        return events

    def words():
        yield "never finished"
        arrived.wait(PATIENCE)
        raise ConnectionResetError

    monkeypatch.setattr(wire, "parse", watch)
    return Answer(words(), earlier_blocks=[text])


class Gate:
    """A step that streams `before`, and then waits to be opened."""

    def __init__(self, before="begun ", after="ended"):
        self.before, self.after = before, after
        self._reached, self._opened = threading.Event(), threading.Event()

    def __call__(self, prompt):
        def words():
            if self.before:
                yield self.before
            self._reached.set()
            self._opened.wait(PATIENCE)
            yield self.after

        return Answer(words())

    def reached(self):
        assert self._reached.wait(PATIENCE), "the model was never called"

    def open(self):
        self._opened.set()


class Model(ScriptedModel):
    """Echoes a message, unless it names a scene. A tool result with no step of its own is repeated back."""

    def __init__(self, remember=None):
        super().__init__(self._answer)
        self.prompts = deque(maxlen=remember)
        self.on_notification = "noticed"
        self.on_compaction = "<summary>A summary.</summary>"
        self.fallback = None  # a script for messages that name no scene
        self._scenes, self._numbers = {}, itertools.count()

    def scene(self, *steps):
        """Returns the message that starts it. A step is a text, an Answer, or a function of the prompt."""
        tag = f"scene-{next(self._numbers)}"
        self._scenes[tag] = steps
        return tag

    def heard(self, index=-1):
        """The user's messages in a request, which is all that the model remembers of them."""
        prompt = self.prompts[index]
        return users_own([*prompt.earlier, *prompt.texts])

    def newest(self):
        """Everything that came with the latest message, as one text."""
        return "\n".join(self.prompts[-1].texts)

    def sent(self):
        return json.dumps(self.prompts[-1].body, ensure_ascii=False)

    def result(self):
        return "\n".join(self.prompts[-1].results)

    def images(self):
        def within(value):
            if isinstance(value, dict) and value.get("type") == "image":
                yield value["source"]
            elif isinstance(value, dict | list):
                for item in value.values() if isinstance(value, dict) else value:
                    yield from within(item)

        return list(within(self.prompts[-1].body["messages"]))

    def _answer(self, prompt):
        self.prompts.append(prompt)
        step = self._step(prompt)
        step = step(prompt) if callable(step) else step
        return Answer([step]) if isinstance(step, str) else step

    def _step(self, prompt):
        # A message that was stopped before any answer comes again with the next one. Its scene is over.
        own = users_own(_since_the_last_stop(prompt.texts))
        if any("create a detailed summary" in text for text in own):
            return self.on_compaction
        if not (prompt.results or own):
            return self.on_notification
        if own and not _TAG.search(own[-1]):
            return self.fallback or f"echo: {own[-1][-2000:]}"
        replies = 0
        for message in reversed(prompt.body["messages"]):
            replies += message["role"] == "assistant"
            content = message["content"] if message["role"] != "assistant" else []
            texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
            if tags := _TAG.findall(" ".join(users_own(texts))):
                if replies < len(steps := self._scenes[tags[-1]]):
                    return steps[replies]
                break
        return self.fallback or f"tool said: {' '.join(prompt.results)[:2000]}"


def users_own(texts):
    """The CLI ends a block with a newline when it joins it to the next."""
    return [text.removesuffix("\n") for text in texts if text.strip() and not text.startswith(_ADDED_BY_THE_CLI)]


def _since_the_last_stop(texts):
    stops = [index for index, text in enumerate(texts) if text.startswith(_STOPPED)]
    return texts[max(stops, default=0) :]
