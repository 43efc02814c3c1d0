"""What the offline demo says to `ask_each`. It knows the bundled notebook's two questions and its reviews."""

import json
import re

from turnwise._offline.server import Prompt

_COMPLAINT, _EXTRACT = "Is this review a complaint?", "What is this review about, and does it ask for a refund?"
_REVIEWS = {  # what each is about, and whether it complains
    r"The \w+ came two weeks late\.": ("delivery", True),
    r"My \w+ broke on the second day\. I want my money back\.": ("quality", True),
    r"Lovely \w+, and well made\.": ("quality", False),
    r"Ordered the \w+ on Monday, and had it on Tuesday\.": ("delivery", False),
    r"Far too dear for such a plain \w+\.": ("price", True),
    r"A good \w+ for the money\.": ("price", False),
}


def answer(prompt: Prompt) -> str | None:
    """None for any other question or row."""
    system = "\n".join(block["text"] for block in prompt.body.get("system", ()))
    task, row = re.search(r"<task>\n(.*)\n</task>", system), re.search(r"<row>\n(.*)\n</row>", "\n".join(prompt.texts))
    if not (task and row):
        return None
    for review, (topic, complains) in _REVIEWS.items():
        if task[1] == _COMPLAINT and re.fullmatch(review, row[1]):
            return "yes" if complains else "no"
        if task[1] == _EXTRACT and re.fullmatch(rf'{{"product": "\w+", "review": "{review}"}}', row[1]):
            return json.dumps({"topic": topic, "wants_refund": "money back" in review}, separators=(",", ":"))
    return None
