"""Drawing a chart or an SVG with a library that the user happens to have. Each method gives None if it cannot.

The library runs in a process of its own. That can be ended when it takes too long, and its browser or JavaScript
engine is never loaded into the kernel.
"""

import contextlib
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from turnwise._driver import fields
from turnwise._driver.events import Json
from turnwise._images import LONGEST_EDGE
from turnwise._namespace.outputs import plotly_chart, vega_chart
from turnwise._namespace.outputs.svg import MAX_CHARACTERS, Svg

MAX_SECONDS = 30
_PROGRAM = """
import json, pathlib, sys, {library}
it = json.loads(pathlib.Path(sys.argv[1]).read_bytes())
pathlib.Path(sys.argv[2]).write_bytes({expression})
"""
_SVG = {"resvg_py": "bytes(resvg_py.svg_to_bytes(it))", "vl_convert": "vl_convert.svg_to_png(it)"}
_PLOTLY = "kaleido.calc_fig_sync(it['figure'], opts=it['options'], kopts={'mathjax': False})"  # MathJax is on a CDN
_PLOTLY_SIZE = {"width": 900, "height": 500}


class Drawing:
    """All its pictures share one allowance of time."""

    def __init__(self) -> None:
        self.seconds_left: float = MAX_SECONDS

    def svg(self, picture: Svg) -> bytes | None:
        library = next(filter(_is_installed, _SVG), None)
        return self._run(library, _SVG[library], source) if library and (source := picture.drawable()) else None

    def vega(self, spec: Json) -> bytes | None:
        """By way of SVG, whose size can be limited."""
        if not (_is_installed("vl_convert") and vega_chart.is_self_contained(spec)):
            return None
        function = "vegalite_to_svg" if vega_chart.is_lite(spec) else "vega_to_svg"
        source = self._run("vl_convert", f"vl_convert.{function}(it, allowed_base_urls=[]).encode()", spec)
        return self.svg(Svg(source.decode())) if source and len(source) <= MAX_CHARACTERS else None

    def plotly(self, figure: Json) -> bytes | None:
        """Without plotly beside it, kaleido would load plotly.js from a CDN."""
        if not (_is_installed("kaleido") and _is_installed("plotly") and plotly_chart.is_self_contained(figure)):
            return None
        layout = fields.mapping(figure, "layout")
        size = {edge: min(fields.number(layout, edge) or usual, LONGEST_EDGE) for edge, usual in _PLOTLY_SIZE.items()}
        figure = {"data": fields.objects(figure, "data"), "layout": layout}
        return self._run("kaleido", _PLOTLY, {"figure": figure, "options": {"format": "png", **size}})

    def _run(self, library: str, expression: str, argument: object) -> bytes | None:
        if self.seconds_left <= 0 or len(encoded := json.dumps(argument)) > MAX_CHARACTERS:
            return None
        with tempfile.TemporaryDirectory(prefix="turnwise-", ignore_cleanup_errors=True) as folder:
            given, drawn = Path(folder, "given"), Path(folder, "drawn")
            given.write_text(encoded)
            program = _PROGRAM.format(library=library, expression=expression)
            process = _start([sys.executable, "-c", program, str(given), str(drawn)], folder)
            started = time.monotonic()
            try:
                return drawn.read_bytes() if process.wait(self.seconds_left) == 0 else None
            except subprocess.TimeoutExpired:
                return None
            finally:
                self.seconds_left -= time.monotonic() - started
                _end(process)


def _is_installed(library: str) -> bool:
    return importlib.util.find_spec(library) is not None


def _start(command: list[str], folder: str) -> subprocess.Popen[bytes]:
    """From a thread of ours, or `%undo` would list it among the programs that Claude ran."""
    nowhere = subprocess.DEVNULL
    with ThreadPoolExecutor(1, "turnwise-drawing") as thread:
        return thread.submit(
            lambda: subprocess.Popen(command, cwd=folder, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        ).result()


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.kill()
        process.kill()
        process.wait()
