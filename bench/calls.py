"""What a turn with many calls of Claude's Python costs the kernel, and the connection to the page."""

from bench.rig import report
from bench.streaming import bytes_sent
from support.model import python

FEW, MANY = 20, 200
CALLS = {
    "prints": "print('step', {n}, 'of a long analysis')",
    "plots": "plt.figure(figsize=(4, 3)).gca().plot([0, {n} % 7, 3]);",
}


def many_calls(rig):
    def cost(code, calls):
        kernel.run("%clear")
        before = float(kernel.value("__import__('time').process_time()"))
        steps = (python(code.format(n=n)) for n in range(calls))
        rig.model.fallback = lambda prompt: next(steps, "Done.")  # a scene would lose its place at a compaction
        cell = kernel.start("Go.")
        kernel.until(lambda: cell.reply and cell.idle, seconds=900)
        rig.model.fallback = None
        assert cell.ok and len(cell.outputs) < 50 and cell.text.count("run_python (done)") == calls
        return bytes_sent(cell) / 1000, float(kernel.value("__import__('time').process_time()")) - before

    home, env = rig.home()
    with rig.kernel(place=(home, env | {"TURNWISE_ALLOWED_TOOLS": "run_python"})) as kernel:
        kernel.run("%%python\nimport matplotlib.pyplot as plt")
        for name, code in CALLS.items():
            cost(code, 2)  # for the imports
            few, many = cost(code, FEW), cost(code, MANY)
            for index, (measure, unit) in enumerate([("bytes sent", "{:,.0f} kB"), ("kernel CPU", "{:.2f} s")]):
                times = many[index] / few[index]
                ours, beside = unit.format(many[index]), f"{FEW} calls: {unit.format(few[index])}"
                report(f"{measure}: {MANY} calls with {name}", ours, beside, f"{times:.1f} ×", "≤ 12 ×", times <= 12)
