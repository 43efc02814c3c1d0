"""What the offline demo says. It knows the bundled notebooks' prompts. It chooses the tools, which then really run."""

import re
from collections.abc import Callable

from turnwise._driver.events import Json
from turnwise._offline import demo_rows
from turnwise._offline.server import Answer, Prompt, paced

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


def _using(tool: str, arguments: Json, then: str) -> Callable[[Prompt], Answer]:
    """Call a tool, and then report. `{}` in the report stands for the first line of its result."""

    def scene(prompt: Prompt) -> Answer:
        if not prompt.results:
            return Answer(calls=[(tool, arguments)])
        result = prompt.results[0].strip()
        if re.search(r"(?i)denied|nobody|traceback|exit code|tool_use_error", result):
            return _say("That did not go through, so I have left things as they were.")
        return _say(then.replace("{}", result.partition("\n")[0]))

    return scene


def _favourite(prompt: Prompt) -> str:
    told = re.findall(r"(?i)favourite plotting library is (\w+)", "\n".join([*prompt.earlier, *prompt.texts]))
    return f"Your favourite plotting library is {told[-1]}." if told else "You have not told me in this conversation."


def _first_look(prompt: Prompt) -> Answer:
    size = re.search(r"[\d,]+ rows × \d+ columns", "\n".join(prompt.texts))
    gaps = re.findall(r"^  (\w+): \S+, ([1-9][\d,]*)$", "\n".join(prompt.texts), re.MULTILINE)
    missing = ", ".join(f"`{name}` lacks {number} values" for name, number in gaps) or "nothing is missing"
    return _say(f"It has {size[0]}, and {missing}." if size else "No frame was attached. Run the cell above first.")


def _fix(prompt: Prompt) -> Answer:
    if not prompt.results and not re.search(r"(?s)df\.revenue\.mean\(\)\n.*AttributeError", "\n".join(prompt.texts)):
        return _say(_UNKNOWN)
    said = "There was no `revenue` column, so I added it. Its mean is {}."
    return _using("run_python", {"code": _FIX}, said)(prompt)


def _repair(prompt: Prompt) -> Answer:
    if prompt.results and re.search(r"(?i)no notebook page|denied|nothing was|traceback", prompt.results[0][:300]):
        return _say("I could not work on the cells, which needs JupyterLab or Notebook 7, and your approval.")
    contents = (message["content"] for message in prompt.body["messages"] if message["role"] == "assistant")
    calls = [block["name"] for content in contents for block in content if isinstance(block, dict) and "name" in block]
    ids = {"ids": ["repair-clean", "repair-total"]}
    match calls[-1].rpartition("__")[2] if prompt.results else None:
        case None:
            return Answer(calls=[("read_cells", ids)])
        case "read_cells":
            said = "`units * price` repeats the text of each price, and one order is counted twice."
            return Answer(paced(said, _WORD_SECONDS), [("edit_cells", {"edits": _REPAIR})])
        case "edit_cells":
            return Answer(calls=[("run_cells", ids)])
    return _say("Revenue is now a number, each order counts once, and a note says why.")


_SCENES: dict[str, Callable[[Prompt], Answer]] = {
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
    "These totals are wrong. Repair this analysis, and document it.": _repair,
    "Which region earns most, and what share of revenue, from 0 to 1?": _using("run_python", {"code": _BEST}, "{}"),
}
