"""What the offline demo says. It knows the bundled notebooks' prompts. It chooses the tools, which then really run."""

import itertools
import re
from collections.abc import Callable

from turnwise._driver.events import Json
from turnwise._offline import demo_rows
from turnwise._offline.server import Answer, Prompt, paced

_Scene = Callable[[Prompt], Answer]
_WORD_SECONDS = 0.02
_UNKNOWN = (
    "This is the **scripted model**, which only knows the prompts in the bundled notebooks. "
    "To talk to Claude, run `turnwise cli auth login` and start the demo again without `--offline`."
)
_Z_SCORE = """A **z-score** says how many standard deviations a value lies from the mean:

$$z = \\frac{x - \\mu}{\\sigma}$$

If orders average $50 with a spread of $10, then an order of $75 has $z = 2.5$.

| z | share of a normal distribution within it |
|---|--:|
| 1 | 68% |
| 2 | 95% |
| 3 | 99.7% |"""
_TIPS = (
    "# Tidy data\n\n- Give each variable a column.\n- Give each observation a row.\n- Keep units out of the cells.\n"
)
_STEPS = ("Frame the question", "Collect the data", "Clean it", "Explore it", "Model it", "Check the model", "Report")
_PLOT = """\
sales = df["units"] * df["price"]
by_region = sales.groupby(df["region"]).sum().round().sort_values()
by_region.plot.barh(title="Revenue by region", figsize=(6, 2.2))
print(by_region.idxmax())"""
_BEST = """\
import json
shares = (by_region / by_region.sum()).round(2)
print(json.dumps({"region": shares.idxmax(), "share": shares.max()}))"""
_FIX = 'df["revenue"] = df["units"] * df["price"]\nprint(round(df["revenue"].mean(), 2))'
_REPAIR = [
    {
        "op": "replace",
        "id": "repair-clean",
        "source": 'orders = raw.drop_duplicates("order").copy()\n'
        'orders["price"] = orders["price"].str.lstrip("$").astype(float)',
    },
    {
        "op": "insert",
        "after": "repair-load",
        "type": "markdown",
        "source": "## Cleaning\n\nThe export repeats order 102, and gives prices as text. Both are put right here.",
    },
]
_TYPO = {"op": "patch", "id": "handover-revenue", "old": "prise", "new": "price"}
_NOT_IN_PLACE = {
    "op": "patch",
    "id": "handover-scale",
    "old": "by_region /= 1000\nby_region",
    "new": "in_thousands = by_region / 1000\nin_thousands",
}
_BUSIEST = """\
query = "SELECT town FROM orders JOIN shops ON shops.id = shop GROUP BY town ORDER BY count(*) DESC"
print(con.execute(query).fetchone()[0])"""
_CHART = {
    "question": "Which chart should we start with?",
    "header": "Chart",
    "multiSelect": False,
    "options": [
        {"label": "Histogram", "description": "The spread of one column"},
        {"label": "Scatter plot", "description": "Two columns against each other"},
    ],
}


def script(prompt: Prompt) -> Answer:
    if (label := demo_rows.answer(prompt)) is not None:
        return _say(label, 15 * _WORD_SECONDS)  # slowly enough to watch the bar
    newest = "\n".join(prompt.texts)
    if "<task-notification>" in newest and not prompt.results:
        return _say("The background command has finished.")
    if "<summary>" in newest:
        return _say(f"<summary>We tried Turnwise offline. {_favourite(prompt)}</summary>")
    for text in reversed(prompt.earlier if prompt.results else prompt.texts):
        for known, scene in _SCENES.items():
            if _words(text) == _words(known):  # a prompt that is only like it would get a wrong answer that looks right
                return scene(prompt)
    return _say(_UNKNOWN)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text[:300].casefold())


def _say(text: str, seconds: float = _WORD_SECONDS, thinking: str = "") -> Answer:
    return Answer(paced(text, seconds), thinking=thinking)


def _using(tool: str, arguments: Json, then: str) -> _Scene:
    return _calling([("", tool, arguments)], then)


def _calling(steps: list[tuple[str, str, Json]], then: str) -> _Scene:
    """At each step, say something and call a tool. `{}` in the last words stands for the last result's first line."""

    def scene(prompt: Prompt) -> Answer:
        if _has_failed(prompt):
            return _say("That did not go through, so I have stopped.")
        if (done := _calls_so_far(prompt)) < len(steps):
            said, tool, arguments = steps[done]
            return Answer(paced(said, _WORD_SECONDS) if said else [], [(tool, arguments)])
        return _say(then.replace("{}", prompt.results[0].strip().partition("\n")[0].strip("'")))

    return scene


def _blocks(message: Json, kind: str) -> list[Json]:
    return [it for it in message["content"] if isinstance(it, dict) and it["type"] == kind]


def _has_failed(prompt: Prompt) -> bool:
    results = [it for message in prompt.body.get("messages", ()) for it in _blocks(message, "tool_result")]
    return bool(prompt.results and results[-1].get("is_error"))


def _calls_so_far(prompt: Prompt) -> int:
    """In this turn."""
    if not prompt.results:
        return 0
    replies = (it for it in reversed(prompt.body["messages"]) if it["role"] == "assistant")
    return len(list(itertools.takewhile(lambda reply: _blocks(reply, "tool_use"), replies)))


def _favourite(prompt: Prompt) -> str:
    told = re.findall(r"(?i)favourite plotting library is (\w+)", "\n".join([*prompt.earlier, *prompt.texts]))
    return f"Your favourite plotting library is {told[-1]}." if told else "You have not told me in this conversation."


def _first_look(prompt: Prompt) -> Answer:
    size = re.search(r"[\d,]+ rows × \d+ columns", "\n".join(prompt.texts))
    gaps = re.findall(r"^  (\w+): \S+, ([1-9][\d,]*)$", "\n".join(prompt.texts), re.MULTILINE)
    missing = ", ".join(f"`{name}` lacks {number} values" for name, number in gaps) or "nothing is missing"
    return _say(f"It has {size[0]}, and {missing}." if size else "No frame was attached. Run the cell above first.")


def _fix(prompt: Prompt) -> Answer:
    for text in reversed(prompt.earlier if prompt.results else prompt.texts):
        for failure, scene in _FIXES.items():
            if re.search(failure, text, re.DOTALL):
                return scene(prompt)
    return _say(_UNKNOWN)


_FIXES = {
    r"df\.revenue\.mean\(\)\n.*AttributeError": _using(
        "run_python", {"code": _FIX}, "There was no `revenue` column, so I added it. Its mean is {}."
    ),
    r'orders\["prise"\].*KeyError': _using(
        "edit_cells", {"edits": [_TYPO], "run": True}, "The column is called `price`. The cell now runs."
    ),
}
_SCENES: dict[str, _Scene] = {
    "What is a z-score? Give the formula, an example in dollars and a small table.": lambda _: _say(
        _Z_SCORE, thinking="A formula, one example and a small table will do."
    ),
    "Remember that my favourite plotting library is Altair.": lambda _: _say("Noted."),
    "No, my favourite plotting library is Plotly.": lambda _: _say("Noted."),
    "Once more, which plotting library do I like best?": lambda prompt: _say(_favourite(prompt)),
    "Which plotting library do I like best?": lambda prompt: _say(_favourite(prompt)),
    "Create a file called notes.md with three tips for tidy data.": _using(
        "Write", {"file_path": "notes.md", "content": _TIPS}, "I wrote three tips to `notes.md`."
    ),
    "Use the shell to count the words in notes.md.": _using("Bash", {"command": "wc -w notes.md"}, "`wc` says: {}"),
    "Ask me which of two charts we should start with.": _using(
        "AskUserQuestion", {"questions": [_CHART]}, "Good, we will start with that."
    ),
    "Describe the steps of a data analysis, a short paragraph each.": lambda _: _say(
        "\n\n".join(f"**{step}.** Take your time here, and write down what you decide." for step in _STEPS), 0.06
    ),
    "Run `sleep 3` in the background, and tell me when it has finished.": _using(
        "Bash", {"command": "sleep 3", "run_in_background": True}, "It is running. I will say when it ends."
    ),
    "Work out the mean of @heights in Python.": _using(
        "run_python", {"code": "print(sum(heights) / len(heights))"}, "The mean is **{}**."
    ),
    "Name three Python plotting libraries.": lambda _: _say('["matplotlib", "Altair", "Plotly"]'),
    "In one sentence, how should I choose column names?": lambda _: _say(
        "Use short, lower-case names with underscores, and put the unit at the end."
    ),
    "What is in @df, and is anything missing?": _first_look,
    "Plot revenue by region, and keep the totals in `by_region`.": _using(
        "run_python", {"code": _PLOT}, "The **{}** region leads. The totals are in `by_region`."
    ),
    "The attached cell failed. Say why, and fix it.": _fix,
    "These totals are wrong. Repair this analysis, and document it.": _calling(
        [
            ("", "read_cells", {"ids": ["repair-clean", "repair-total"]}),
            (
                "`units * price` repeats the text of each price, and one order is counted twice.",
                "edit_cells",
                {"edits": _REPAIR, "run": True, "from": "repair-clean", "to": "repair-total"},
            ),
        ],
        "Revenue is now a number, each order counts once, and a note says why.",
    ),
    "Make this run from the top.": _calling(
        [
            (
                "The last cell divides in place, so each run shrinks the totals again.",
                "edit_cells",
                {"edits": [_NOT_IN_PLACE], "run": True, "from": "handover-revenue"},
            ),
            ("", "check_notebook", {}),
        ],
        "{}",
    ),
    "Which town has the most orders in @con?": _using("run_python", {"code": _BUSIEST}, "**{}** has the most orders."),
    "What was our revenue in 2024?": _using("revenue", {"year": 2024}, "It was €{}, without refunded orders."),
    "Refund order 3.": _using("refund", {"order": 3}, "{}"),
    "Which region earns most, and what share of revenue, from 0 to 1?": _using("run_python", {"code": _BEST}, "{}"),
}
