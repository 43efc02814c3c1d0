"""Whether the time for awkward text grows only as the text does."""

import random
import time

from bench.rig import report
from turnwise._secrets import learn, mask
from turnwise._views import markdown

GROWTH, AT_MOST = 10, 20  # quadratic time would give 100


def streamed(text):
    """As `Prose` does on each paint: seal what is finished, and render the rest."""
    rest = ""
    for start in range(0, len(text), 200):
        rest += text[start : start + 200]
        rest = rest[markdown.last_seam(rest) :]
        markdown.safe(rest)


def cpu_seconds(action, text):
    start = time.process_time()
    action(text)
    return time.process_time() - start


def rows_with_known_secrets():
    """Learns 100,000 passwords, and returns 40 kB of a table that shows some."""
    seeded = random.Random(0)
    learn(passwords := [f"pw-{seeded.getrandbits(48):012x}" for _ in range(100_000)])
    return "".join(f"{row:>6}  user{row:06}  {it}  pw-unknown\n" for row, it in enumerate(passwords[:1000]))[:40_000]


def awkward_text(rig):
    for measure, action, unit, size in [
        ("masking token=a1…", mask, "token=a1|", 40_000),
        ("masking, with 100,000 known values", mask, rows_with_known_secrets(), 2_000_000),
        ("unclosed $$ paragraphs, whole", markdown.safe, "$$ a\n\n", 20_000),
        ("unclosed $$ paragraphs, streamed", streamed, "$$ a\n\n", 20_000),
    ]:
        texts = (unit * (length // len(unit)) for length in (size // GROWTH, size))
        small, large = (min(cpu_seconds(action, text) for _ in range(5)) for text in texts)
        ours, beside = f"{size // 1000} kB: {1000 * large:.0f} ms", f"a tenth of it: {1000 * small:.1f} ms"
        report(measure, ours, beside, f"{large / small:.1f} ×", f"≤ {AT_MOST} ×", large / small <= AT_MOST)
