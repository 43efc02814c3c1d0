"""Reading Jupyter's outputs for Claude, with the real libraries and no kernel."""

import base64
import http.server
import io
import threading

import altair as alt
import ipywidgets
import numpy as np
import pandas as pd
import PIL.Image
import PIL.ImageCms
import plotly.express as px
import plotly.graph_objects as go
import polars as pl
import psutil
import pytest
from IPython import display
from IPython.core.formatters import DisplayFormatter
from matplotlib.figure import Figure

from turnwise._namespace.describe import describe
from turnwise._namespace.outputs import drawing, plotly_chart, values
from turnwise._namespace.outputs.kept import Display, KeptOutputs
from turnwise._namespace.outputs.reader import Reader
from turnwise._record import output_history

SALES = pd.DataFrame({"region": ["north", "south"], "revenue": [18.25, 7.5]})
SVG = '<svg xmlns="http://www.w3.org/2000/svg" {}><rect width="100%" height="100%" fill="red"/>{}</svg>'
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


@pytest.fixture
def only(monkeypatch):
    """Says which of the libraries that can draw are installed."""
    return lambda *names: monkeypatch.setattr(drawing, "_is_installed", lambda name: name in names)


def read(value):
    data = value if isinstance(value, dict) else DisplayFormatter().format(value)[0]
    return (reader := Reader(6)).bundle(data), [pixels(image) for image in reader.images]


def pixels(image):
    return PIL.Image.open(io.BytesIO(base64.b64decode(image.base64))).convert("RGB")


def saved(image, format, **options):
    image.save(out := io.BytesIO(), format, **options)
    return {f"image/{format}": base64.b64encode(out.getvalue()).decode()}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            SALES.style.format("${:.1f}", subset="revenue").hide().set_caption("Q1"),
            "Q1\nregion | revenue\nnorth | $18.2",
        ),
        (display.HTML("<h1>R&amp;D</h1><ul><li>m<sup>2</sup><li>two  <b>words</b></ul>"), "R&D\n- m^2\n- two words"),
        (display.HTML("<style>a{}</style><p hidden>x</p><i style='DISPLAY: none'>y</i>seen"), "seen"),
        (display.HTML("<details><summary>More</summary>x</details><pre> a\n  b</pre>"), "More [folded]\n a\n  b"),
        (display.HTML("<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>1<td><td>3"), "a | b |  | c\n | 1 |  | 3"),
        (display.HTML("<script>draw()</script>"), "[HTML that a script draws, which was not run]"),
        (display.IFrame("report.html", 1, 1), "[iframe of report.html, which cannot be read]"),
        (display.Math(r"\frac{a}{b}"), r"$\displaystyle \frac{a}{b}$"),
        (display.Markdown("**bold**"), "**bold**"),
        (display.Markdown("<b>If</b> a <b &#38; `<i>`:\n```\n<p>\n```"), "If a <b & `<i>`:\n```\n<p>\n```"),
        (display.JSON({"größe": [1, None]}), '{"größe": [1, null]}'),
        (
            ipywidgets.HBox([ipywidgets.IntSlider(7, description="n"), ipywidgets.HTML("<b>hi</b>")]),
            "[IntSlider n = 7]\nhi",
        ),
        (ipywidgets.Password("hunter2"), "[Password = [masked]]"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_rich_output_and_its_variable_both_give_the_content(value, text):
    assert read(value)[0].startswith(text)
    assert describe("it", value).text.partition("\n")[2].startswith(text)


def test_a_table_has_every_column_that_the_user_saw():
    assert read(SALES)[0] == repr(SALES)
    wide = pl.DataFrame({f"c{n}": [n] for n in range(12)})
    assert "c5" not in repr(wide)
    assert " | ".join(map(str, range(12))) in read(wide)[0]


def plotly_forms(figure):
    return [values.of_library(figure), {"text/html": figure.to_html(include_plotlyjs=True)}]


def test_a_chart_that_cannot_be_drawn_gives_its_kind_labels_and_data(only):
    only()
    figure = px.bar(SALES, x="region", y="revenue", title="Sales", log_y=True)
    for text, images in map(read, plotly_forms(figure)):
        assert "title: Sales\nxaxis: region\nyaxis: revenue (log scale)\nbar:\n  x: ['north', 'south']" in text
        assert ("y: [18.25, 7.5]" in text, images) == (True, [])
    many = describe("it", go.Figure(go.Scatter(y=np.arange(100_000)))).text
    assert "y: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, … 99,990 more]" in many
    base = alt.Chart(SALES, title="Sales").encode(x="region", y="sum(revenue)")
    chart = base.mark_bar() | base.mark_line()
    with alt.renderers.enable("mimetype"):
        as_json = read(chart)[0]
    for text in (read(chart)[0], as_json, describe("it", chart).text):
        parts = ("title: Sales", "bar:", "line:", "'aggregate': 'sum'", "2 rows", "'north', 'revenue': 18.25")
        assert [part for part in parts if part not in text] == []


def test_an_svg_that_cannot_be_drawn_gives_its_labels(only):
    only()
    (figure := Figure()).gca().set(title="Loss by epoch", xticks=[], yticks=[])
    figure.savefig(out := io.StringIO(), format="svg")
    assert read(display.SVG(out.getvalue()))[0].endswith("with the labels: Loss by epoch")


@pytest.mark.parametrize("library", ["resvg_py", "vl_convert"])
def test_an_svg_is_drawn_at_a_size_that_claude_can_take(only, library):
    only(library)
    text, (image,) = read({"image/svg+xml": SVG.format('width="2000in" height="1000in"', "")})
    assert (text, image.size, image.getpixel((700, 700))) == ("[image 1]", (2576, 1288), RED)


def test_charts_are_drawn_by_the_libraries_that_are_installed():
    bars = alt.Chart(SALES).mark_bar(color="red").encode(x="region", y="revenue")
    figure = px.bar(SALES, x="region", y="revenue", color_discrete_sequence=["red"])
    for output in (bars, plotly_forms(figure)[0]):
        text, (image,) = read(output)
        assert text.startswith("[image 1]\nA ")
        assert (np.array(image) == RED).all(axis=2).mean() > 0.1


def test_a_drawing_that_takes_too_long_is_ended(monkeypatch):
    monkeypatch.setattr(drawing, "MAX_SECONDS", 0.2)
    before = psutil.Process().children()
    text, images = read(alt.Chart(alt.sequence(0, 10**7, as_="x")).mark_point().encode(x="x:Q"))
    assert ("could not be drawn" in text, "point:" in text, images) == (True, True, [])
    assert psutil.Process().children() == before


def test_nothing_is_fetched(tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    asked = []
    PIL.Image.new("RGB", (9, 9)).save(file := tmp_path / "private.png")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/a.png"
        outputs = [
            display.Image(url=url),
            display.HTML(f"<link href={url}><script src={url}></script><iframe src={url}></iframe>"),
            *({"image/svg+xml": SVG.format("", f'<image href="{it}"/>')} for it in (url, file)),
            {"image/svg+xml": f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{url}">]>' + SVG.format("", "<text>&e;</text>")},
            alt.Chart(url).mark_point(),
            alt.Chart(pd.DataFrame({"at": [url]})).mark_image().encode(url="at"),
            values.of_library(go.Figure(layout={"images": [{"source": url}]})),
            values.of_library(go.Figure(go.Image(source=url))),
        ]
        try:
            results = list(map(read, outputs))
        finally:
            server.shutdown()
    assert (asked, [images for _, images in results if images]) == ([], [])
    assert all(text for text, _ in results)
    kinds = {"scattergeo": False, "choropleth": False, "scattermap": False, "heatmap": True, "treemap": True}
    assert {kind: plotly_chart.is_self_contained({"data": [{"type": kind}]}) for kind in kinds} == kinds


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"text/html": "<table>" + "<tr><td>1</td></tr>" * 10**6}, "the rest of this HTML is cut"),
        ({"text/html": "<div>" * 10**6}, "the rest of this HTML is cut"),
        ({"text/html": "start" + "<a " * 10**5}, "start"),
        ({"application/json": list(range(10**6))}, "the rest of this JSON is cut"),
        ({"image/png": "AAAA", "text/plain": "<Figure>"}, "could not be read: UnidentifiedImageError]\n<Figure>"),
        ({plotly_chart.TYPE: None}, "too large to read"),
        ({"application/pdf": "AAAA"}, "nothing that can be read, in application/pdf"),
        ({values.WIDGET: {"model_id": "gone"}, "text/plain": "0%"}, "a widget that has been closed"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_huge_or_broken_output_is_short_and_says_so(data, said):
    text = read(data)[0]
    assert (said in text, len(text) < 150_000) == (True, True)


def halves(mode="RGB", left=RED, right=BLUE):
    image = PIL.Image.new(mode, (32, 16), left)
    image.paste(PIL.Image.new(mode, (16, 16), right), (16, 0))
    return image


def turned():
    (exif := PIL.Image.Exif())[0x0112] = 3
    return saved(halves(), "jpeg", exif=exif, quality=100)


def with_red_and_blue_swapped():
    profile = PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


PICTURES = {
    "EXIF": (turned(), BLUE, RED),
    "a colour profile": (saved(halves(), "png", icc_profile=with_red_and_blue_swapped()), BLUE, RED),
    "black on nothing": (saved(halves("RGBA", (0, 0, 0, 255), (0, 0, 0, 0)), "png"), (0, 0, 0), WHITE),
    "white on nothing": (halves("LA", (255, 255), (0, 0)), WHITE, (17, 17, 17)),
    "a colour key": (saved(halves(), "png", transparency=BLUE), RED, WHITE),
    "16 bits": (saved(halves("I;16", 0x4000, 0xC000), "png"), (64,) * 3, (192,) * 3),
    "big-endian": (PIL.Image.fromarray(np.array(halves("I;16", 0x4000, 0xC000)).astype(">u2")), (64,) * 3, (192,) * 3),
    "32 bits": (halves("I", -500, 10**6), (0, 0, 0), WHITE),
    "floats": (halves("F", 0.25, 0.75), (64,) * 3, (191,) * 3),
    "CMYK": (saved(halves().convert("CMYK"), "jpeg", quality=100), RED, BLUE),
    "HSV": (halves().convert("HSV"), RED, BLUE),
    "GIF": (saved(halves(), "gif", save_all=True, append_images=[halves(left=WHITE)]), RED, BLUE),
    "WebP": (saved(halves(), "webp", lossless=True), RED, BLUE),
    "in Markdown": ({"text/markdown": f"![](data:image/png;base64,{saved(halves(), 'png')['image/png']})"}, RED, BLUE),
    "in HTML": ({"text/html": f"<img src='data:image/bmp;base64,{saved(halves(), 'bmp')['image/bmp']}'>"}, RED, BLUE),
}


@pytest.mark.parametrize(("picture", "left", "right"), PICTURES.values(), ids=PICTURES)
def test_a_picture_arrives_as_the_user_sees_it(picture, left, right):
    image = read(picture)[1][0] if isinstance(picture, dict) else pixels(describe("it", picture).image)
    assert [*image.getpixel((4, 8)), *image.getpixel((28, 8))] == pytest.approx([*left, *right], abs=3)


def test_thin_lines_of_a_large_palette_image_survive_scaling():
    lines = np.full((8, 2 * 2576), 255, "uint8")
    lines[:, ::2] = 0
    for mode in "P1":
        image = pixels(describe("it", PIL.Image.fromarray(lines).convert(mode)).image)
        assert image.getpixel((500, 2)) == pytest.approx((128,) * 3, abs=3)


def test_what_a_picture_does_not_show_is_said():
    assert read(PICTURES["GIF"][0])[0] == "[image 1, the first frame of an animation]"
    assert "with -500 as black and 1e+06 as white" in describe("it", PICTURES["32 bits"][0]).text
    photo = PIL.Image.open(io.BytesIO(data := base64.b64decode(turned()["image/jpeg"])))
    assert "EXIF orientation 3" in describe("it", photo).text
    as_shown = [
        read(photo)[1][0],
        pixels(describe("it", photo).image),
        pixels(describe("it", display.Image(data)).image),
    ]
    assert [image.getpixel((4, 8))[0] > 200 for image in as_shown] == [True, True, False]


def final(*writes):
    kept = KeptOutputs()
    for name, text in writes:
        list(kept.write(name, text))
    return Reader(0).outputs(output.as_json() for output in kept)


def test_printed_text_is_read_as_it_ends_up():
    assert final(("stdout", "\x1b[31mlong line\x1b[0m\r\x1b[2Kab\bc\r\n12345\rx")) == "ac\nx2345"
    bar = [it for n in range(999) for it in (("stderr", f"\r{n}%"), ("stdout", "tick\n" * (n % 500 == 0)))]
    assert final(*bar, ("stderr", "\n"), ("stdout", "done")) == "998%\ntick\ntick\ndone"
    assert final(("stdout", "a"), ("stderr", "b\n"), ("stdout", "c \ud800")) == "a\nb\nc ?"


def test_a_flood_keeps_both_its_ends():
    kept = KeptOutputs()
    list(kept.write("stdout", "first" + "." * 10**7))
    for number in range(1000):
        kept.display(Display({"text/plain": str(number)}))
    text = Reader(0).outputs(output.as_json() for output in kept)
    assert (text[:5], text[-4:], len(text) < 110_000) == ("first", "999\n", True)
    assert "9,900,005 characters and 800 displays cut" in text


def test_the_history_forgets_the_oldest_outputs_and_says_so(monkeypatch):
    monkeypatch.setattr(output_history, "MAX_BYTES", 2500)
    history = output_history.OutputHistory(lambda number: [])
    for number in range(1, 6):
        history.observe("execute_input", {"execution_count": number, "code": ""}, request := {"msg_id": str(number)})
        history.observe("display_data", {"data": {"application/json": ["x" * 1000]}}, request)
    texts = [Reader(0).outputs(history.outputs(number)) for number in range(1, 6)]
    assert ["not in this history" in text for text in texts] == [True, True, False, False, False]


def test_the_history_counts_a_display_that_grows_later_and_keeps_only_so_many_cells(monkeypatch):
    monkeypatch.setattr(output_history, "MAX_BYTES", 2500)
    monkeypatch.setattr(output_history, "MAX_CELLS", 3)
    history, shown = output_history.OutputHistory(lambda number: []), {"transient": {"display_id": "d"}}

    def kept_after(*numbers):
        for number in numbers:
            history.observe("execute_input", {"execution_count": number, "code": ""}, {"msg_id": str(number)})
        return [number for number in range(1, 9) if history.outputs_if_kept(number) is not None]

    assert kept_after(1, 2, 3, 4) == [2, 3, 4]
    history.observe("display_data", shown | {"data": {"text/plain": "small"}}, {"msg_id": "4"})
    assert kept_after(5) == [3, 4, 5]
    history.observe("update_display_data", shown | {"data": {"text/plain": "x" * 3000}}, {"msg_id": "5"})
    assert (kept_after(6), kept_after(7)) == ([5, 6], [5, 6, 7])
