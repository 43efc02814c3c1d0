"""Answers, and how each must read. ⟦⟧ stands for a typeset formula."""

import json
from pathlib import Path

_CASES = json.loads((Path(__file__).parents[1] / "fixtures/answers.json").read_text(encoding="utf-8"))
_AS_WRITTEN = [
    "Rated $, $$ or $$$, and mostly $$-$$$.",
    "Between $5-$10, or $5k/$8k, in [$] or [k$].",
    "Use ${HOME}/${USER}, $HOME$PATH or $(pwd)/$(date).",
    "Try f(x)$coef and m[1]$fit.",
    'Strip "$" from "5$".',
    "It was $5 and is now 8$.",
    "价格是$5，折后4$。",
    "It is 2*3*4, or x**2 + y**2, or (a+b)*(c+d)*(e+f).",
    "Compare price*qty with cost*qty**2 and a***b***c.",
    "Read data/*.csv and logs/*.txt, or a_*.csv and b_*.csv, from __init__.py.",
    "Write <br> for a new line.",
    "It is $5 each + 2$ for postage, or $5,$ or so.",
    "Pass $first,$second or $a;$(b), and run echo $out > $log.",
    "It costs $4.50/unit; df$a holds it.",
    r"Read C:\data\_raw\*.csv, D:\*.txt and \\server\share\[old], with ^\d+\.\d+$.",
]
ANSWERS = {
    **{case["answer"]: case["reads"] for case in _CASES},
    **{answer: answer for answer in _AS_WRITTEN},
    "Both ($x$) and $[0, 1)$, $a + b$, $p < 0.05$, $f'$ and $x^*$.": "Both (⟦⟧) and ⟦⟧, ⟦⟧, ⟦⟧, ⟦⟧ and ⟦⟧.",
    "It is 5$\\pm$2 m$^2$, with $ \\alpha $ fixed.": "It is 5⟦⟧2 m⟦⟧, with ⟦⟧ fixed.",
    "Fit $mx + b$ if $np > 5$ and $nq > 5$, for $x_1, x_2, x_3,$ and so on.": "Fit ⟦⟧ if ⟦⟧ and ⟦⟧, for ⟦⟧ and so on.",
    "Take $ad - bc$, $a + bx$, \\(np > 5\\), $2x + by$ and $SSE / df$ for $i:$": "Take ⟦⟧, ⟦⟧, ⟦⟧, ⟦⟧ and ⟦⟧ for ⟦⟧",
    "均值$\\mu$很大": "均值⟦⟧很大",
    "Pay $x \\$$ or `$y`.": "Pay ⟦⟧ or $y.",
    "See \\[1\\] and \\(not a formula\\).": "See [1] and (not a formula).",
    "2019. Sales fell\n2020. Sales rose": "2019. Sales fell 2020. Sales rose",
    "Ranks:\n\n1) a\n1) b\n3) c\n   - tied\n4) ```\n   d\n   ```": "Ranks: 1) a 1) b 3) c tied 4) d",
    "$$ is dear.\n\nSo is $$": "$$ is dear. So is $$",
    "- First\n  \\[\n  a = 1 \\\\[2pt]\n  b = 2\n  \\]\n- Second": "First ⟦⟧ Second",
}
