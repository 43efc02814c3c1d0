"""How an answer reads in a real JupyterLab, whether it came whole or in small pieces."""

import time

from playwright.sync_api import expect

from support.answers import ANSWERS
from turnwise._offline.server import Answer

CODE = 'if a < b and "$x$" != `y`:\n    print("<img src=x> &amp; $5")'
INDENTED = "\n".join(f"   {line}" for line in f"```python\n{CODE}\n```".split("\n"))
LIST = f"3. Filter:\n{INDENTED}\n4. Then $x$.\n\n> ```python\n> if a < b: pass\n> ```\n\n```python\n{CODE}\n```"
READ = """area => {
    const answer = document.body.appendChild(document.createElement('div'));
    for (const piece of area.querySelectorAll('.jp-RenderedMarkdown')) answer.append(piece.cloneNode(true));
    for (const formula of answer.querySelectorAll('mjx-container')) {
        formula.replaceWith(formula.querySelector('mjx-merror, [mathcolor=red]') ? '⟦error⟧' : '⟦⟧');
    }
    const text = answer.innerText;
    answer.remove();
    return text;
}"""


def in_pieces(text):
    for start in range(0, len(text), 3):
        yield text[start : start + 3]
        time.sleep(0.004)  # a model's pace, so that half-written formulas are painted and sealed


def test_money_formulas_and_nested_code_read_as_written(lab, model):
    text = "\n\n§\n\n".join(["Start", *ANSWERS, LIST, "The end."])
    lab.create(model.scene(text), model.scene(Answer(in_pieces(text))))
    formulas = sum(reads.count("⟦⟧") for reads in ANSWERS.values()) + 1
    for index in (0, 1):
        answer = lab.run(index)
        expect(answer).to_contain_text("The end.")
        expect(answer.locator("mjx-container")).to_have_count(formulas)
        assert [" ".join(it.split()) for it in answer.evaluate(READ).split("§")[1:-2]] == list(ANSWERS.values())

        nested, alone = answer.locator("ol[start='3'] > li:first-child pre code"), answer.locator("pre code").last
        assert nested.text_content().rstrip("\n") == CODE
        assert nested.inner_html() == alone.inner_html()
        expect(nested.locator("span").first).to_have_text("if")
        expect(answer.locator("ol > li")).to_have_count(2)
        expect(answer.locator("blockquote pre code span").first).to_have_text("if")
