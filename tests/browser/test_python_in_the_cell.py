import re

from playwright.sync_api import expect

from support.model import python
from turnwise._offline.server import Answer

TRAINING = """
from IPython.display import HTML, clear_output
import matplotlib.pyplot as plt
print("warming" + " up")
display("named" + " display", display_id=True)
for n in range(4):
    clear_output(wait=True)
    print("epoch", n)
    display(HTML(f"<b>loss {n}</b>"))
    plt.figure(figsize=(3, 1)).gca().plot([n]); plt.show()
clear_output(wait=True)
"""

IN_A_WIDGET = """
import ipywidgets
print("out" + "side")
display(out := ipywidgets.Output())
for n in range(3):
    with out:
        clear_output()
        print("inside", n)
"""

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="9"><rect width="99" height="9" fill="teal"/></svg>'


def test_in_jupyterlab_a_clear_takes_only_its_own_call_and_svg_plots_all_stay(lab, model):
    first = Answer(["Training now."], [("run_python", {"code": "print('ke' + 'pt')"})])
    training = model.scene(first, python(TRAINING), python(IN_A_WIDGET), "The answer.")
    plots = [python(f"display({{'image/svg+xml': {SVG.format(100 + n)!r}}}, raw=True)") for n in range(30)]
    allow = "%config Turnwise.allowed_tools = ['run_python']"
    lab.create(allow, training, model.scene(*plots, "All drawn."))
    lab.run(0)
    expect(output := lab.run(1)).to_contain_text("The answer.")
    said = re.findall(
        r"Training now|kept|warming up|named display|epoch \d|loss \d|outside|inside \d", output.inner_text()
    )
    assert said == ["Training now", "kept", "epoch 3", "loss 3", "outside", "inside 2"]
    expect(output.locator("img")).to_have_count(1)
    assert set(re.findall(r"outside|inside \d", model.result())) == {"outside", "inside 2"}

    expect(output := lab.run(2)).to_contain_text("All drawn.")
    expect(output.locator("img")).to_have_count(30)
    assert output.locator("img").evaluate_all("all => all.map(it => it.naturalWidth)") == list(range(100, 130))
