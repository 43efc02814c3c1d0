"""How soon an answer is sent on, and at what cost in bytes."""

import json
import re
import time

from playwright.sync_api import expect

from bench.rig import ms, ratio, report
from support import lab as jupyter
from turnwise._offline.server import Answer

SHAPES = {
    "prose": ("", lambda n: f"word{n}" + ("\n\n" if n % 60 == 59 else " "), ""),
    "one code block": ("```python\n", lambda n: f"word{n}" + ("\n" if n % 8 == 7 else " "), "```"),
    "one table": ("| a | b | c | d |\n|-|-|-|-|\n", lambda n: f"| word{n} " + ("|\n" if n % 4 == 3 else ""), ""),
}


def stream(pieces, seconds, sent=None):
    def words():
        start = time.perf_counter()
        for index, piece in enumerate(pieces):
            time.sleep(max(0, start + index * seconds - time.perf_counter()))
            if sent is not None:
                sent.append(time.perf_counter())
            yield piece

    return lambda prompt: Answer(words())


def words_of(shape, count):
    opening, word, closing = SHAPES[shape]
    return [opening + word(0), *map(word, range(1, count)), closing or "."]


def bytes_sent(cell):
    parts = ("header", "parent_header", "metadata", "content")
    return sum(len(json.dumps(message[part], default=str)) for message in cell.messages for part in parts)


def delay(rig):
    first, bare, later = [], [], []
    with rig.kernel() as kernel, rig.bare_cli() as cli:
        for _ in range(12):
            cell, seen = kernel.start(rig.model.scene(stream(words_of("prose", 40), 0.02, sent := []))), []
            for number in range(40):
                kernel.until(lambda number=number, cell=cell: re.search(rf"word{number}\b", cell.text))
                seen.append(time.perf_counter() - sent[number])
            kernel.finish(cell)
            first.append(seen[0])
            later += seen[1:]
            cli.turn(rig.model.scene(stream(words_of("prose", 5), 0.02, sent := [])))
            bare.append(cli.first_delta_at - sent[0])
    report(
        "the first word",
        ms(first),
        f"bare CLI: {ms(bare)}",
        f"{ratio(first, bare):.1f} ×",
        "no timer",
        max(first) < 0.05,
    )
    report("later words", ms(later), "", f"at worst {1000 * max(later):.0f} ms", "≤ 100 ms", max(later) <= 0.1)


def traffic(rig):
    with rig.kernel() as kernel:
        kernel.run("hi")
        for shape in SHAPES:
            costs = []
            for count in (2000, 20_000):
                pieces = words_of(shape, count)
                cell = kernel.run(rig.model.scene(stream(pieces, 0.001)))
                costs.append(bytes_sent(cell) / len("".join(pieces)))
            result = f"{costs[0]:.1f} and {costs[1]:.1f} per byte"
            report(f"bytes sent: {shape}", "2,000 and 20,000 words", "", result, "≤ 10", max(costs) <= 10)


def through_a_server(rig):
    home, env = rig.home()
    with jupyter.lab(home, env) as lab:
        lab.create("hi", rig.model.scene(stream(words_of("prose", 20_000), 0.0005, sent := [])))
        lab.run(0)
        lab.start(1)
        # Polled by hand: a locator would search the whole page, which would be most of what we measured.
        outputs = "[...document.querySelectorAll('.jp-CodeCell')][1].querySelectorAll('.jp-OutputArea-child')"
        lab.page.wait_for_function(f"[...{outputs}].at(-1)?.textContent.includes('tokens in')", polling=50)
        lag = time.perf_counter() - sent[-1]
        expect(lab.output(1)).to_contain_text("word19999")
        complete = re.findall(r"word\d+", lab.output(1).text_content()) == [f"word{n}" for n in range(20_000)]
        quiet = "rate exceeded" not in lab.log.read_text()
    ours = f"{'complete' if complete else 'INCOMPLETE'}, {'no' if quiet else 'a'} rate warning"
    result = f"ends {lag:.2f} s after the model"
    report("20,000 deltas in JupyterLab", ours, "", result, "≤ 1 s", complete and quiet and lag <= 1)
