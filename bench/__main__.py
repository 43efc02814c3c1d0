"""Measures Turnwise's own overhead against the scripted model, and prints a Markdown table."""

import argparse
import compileall
import os
import sys
import tempfile

from bench import calls, cells, check, databases, endurance, latency, overhead, page, peers, rows, streaming, text, undo
from bench.rig import Rig
from support import machine
from support.model import Model

MEASURES = [
    *(latency.start_up, latency.warm_cell, overhead.first_cell_by_part, overhead.warm_cell_by_part),
    *(streaming.delay, streaming.traffic, streaming.through_a_server),
    *(endurance.long_conversation, latency.replay, latency.digesting, latency.description),
    *(page.warm_cell_with_a_page, page.reading_cells, page.first_word_in_the_box, cells.small_changes),
    *(check.beside_nbclient, calls.many_calls, text.awkward_text),
    *(undo.large_frame, undo.many_dicts, undo.bookkeeping, rows.many_rows, databases.many_tables),
]

parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
parser.add_argument("--peers", action="store_true", help="also install and run two other notebook tools, and chatlas")
parser.add_argument(
    "only", nargs="*", help=f"any of: {' '.join(it.__name__ for it in MEASURES)} beside_peers beside_chatlas"
)
options = parser.parse_args()
if "beside_peers" in options.only or (options.peers and not options.only):
    peers.install()
    MEASURES.append(peers.beside_peers)
if "beside_chatlas" in options.only or (options.peers and not options.only):
    peers.install_in("chatlas", sys.executable, *rows.CHATLAS)
    MEASURES.append(rows.beside_chatlas)
for source in ("kernel", "magics"):  # as pip does for an installed copy
    compileall.compile_dir(machine.ROOT / source, quiet=1)
with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, Model(remember=1) as model:
    os.environ.clear()
    os.environ.update(machine.environment(scratch, model))
    print("| measure | Turnwise | beside | result | target | met |\n|---|---|---|---|---|---|")
    for measure in MEASURES:
        if measure.__name__ in options.only or not options.only:
            measure(Rig(model, scratch))
