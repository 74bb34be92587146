import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import geotraj as gt
from tests.view.scenes import AWKWARD, SCENES, result

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Page(HTMLParser):
    """The elements of some HTML, and its text outside scripts and styles."""

    def __init__(self, text):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(text)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.cdata_elem not in ("script", "style") and text.strip():
            self.texts.append(text.strip())

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]


@pytest.mark.parametrize("name", SCENES)
def test_the_report_holds_the_account_and_refers_to_nothing_else(name):
    found = result(name)
    text = found.to_html()
    page = Page(text)
    assert found.summary().splitlines()[0] in page.texts
    assert {*found.steps.columns[1:], "min_tracks"} <= set(page.texts)
    assert sum("data-route" in row for row in page.all("tr")) == len(found.routes)
    assert sum(group.get("class") == "route" for group in page.all("g")) == len(found.routes)
    assert not re.search(r"https?:|//\w|url\(|@import|\bsrc=|\bnan\b", text)


def test_the_report_is_saved_as_it_is_given(tmp_path):
    text = result("named").to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8") == text == result("named").to_html()
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    with pytest.raises(gt.GeotrajError, match="no folder"):
        result("named").to_html(tmp_path / "missing" / "report.html")


def test_the_report_does_not_replace_a_data_file(tmp_path):
    (tmp_path / "ais.csv").write_text("fixes")
    with pytest.raises(gt.GeotrajError, match=r"\.html"):
        result("degrees").to_html(tmp_path / "ais.csv")
    assert (tmp_path / "ais.csv").read_text() == "fixes"


@pytest.mark.parametrize(("method", "scripts"), [("to_html", 1), ("_repr_html_", 0)])
def test_users_text_stays_text(method, scripts):
    page = Page(getattr(result("named"), method)())
    assert set(AWKWARD) <= set(page.texts)
    assert not page.all("b")
    assert len(page.all("script")) == scripts


def test_a_notebook_shows_the_busiest_routes_and_counts_the_rest():
    page = Page(result("many")._repr_html_())
    assert sum("data-route" in row for row in page.all("tr")) == 25
    assert "and 175 more" in page.texts


USE = """<script>
const seen = {}, view = () => ground.getAttribute("viewBox").split(" ").map(Number);
const pointer = (type, clientX) =>
  ground.dispatchEvent(new PointerEvent(type, {clientX, bubbles: true}));
seen.whole = view();
seen.scale = byId("scale").textContent;
all("tr[data-route]")[ROUTE].click();
seen.picked = view();
seen.lit = all(".route").map((route) => getComputedStyle(route).opacity === "1");
byId("all").click();
byId("in").click();
seen.zoomed = view();
pointer("pointerdown", 200); pointer("pointermove", 150); pointer("pointerup", 150);
seen.dragged = view();
seen.fits = document.documentElement.scrollWidth <= innerWidth;
document.body.innerHTML = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_map_picks_zooms_and_pans_in_a_browser(tmp_path):
    found = result("ferry")
    ferry = int(found.routes["length"].argmin())
    path = tmp_path / "report.html"
    path.write_text(found.to_html() + USE.replace("ROUTE", str(ferry)), "utf-8")
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--window-size=500,900",
        f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom",
    ]  # fmt: skip
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    run = subprocess.run(["chromium", *flags, path.as_uri()], capture_output=True, timeout=120)
    seen = json.loads(Page(run.stdout.decode()).texts[-1])
    assert seen["scale"] in Page(found.to_html()).texts
    assert seen["lit"] == [route == ferry for route in range(2)]
    assert seen["picked"][2] < seen["whole"][2] / 10
    assert seen["zoomed"][2] == seen["whole"][2] / 2
    assert seen["dragged"][0] > seen["zoomed"][0]
    assert seen["fits"]


def features(web):
    """The GeoJSON features of a folium map, by layer."""
    folium = pytest.importorskip("folium")
    groups = (child for child in web._children.values() if isinstance(child, folium.FeatureGroup))
    return {
        group.layer_name: next(iter(group._children.values())).data["features"] for group in groups
    }


@pytest.mark.parametrize("name", SCENES)
def test_the_interactive_map_has_a_line_for_each_route(name):
    pytest.importorskip("folium")
    found = result(name)
    layers = features(found.explore())
    assert len(layers.get("Routes", [])) == len(found.routes)
    assert len(layers.get("Regions", [])) == len(found.regions) - 3 * (name == "far regions")


def test_the_interactive_map_is_in_longitude_and_latitude():
    pytest.importorskip("folium")
    found = result("feet")
    web = found.explore()
    start = features(web)["Routes"][0]["geometry"]["coordinates"][0]
    np.testing.assert_allclose(start, found.routes.to_crs(4326).geometry[0].coords[0], atol=1e-6)
    assert "tileLayer" in web.get_root().render()
    for layer in features(result("across 180").explore()).values():
        for feature in layer:
            assert np.ptp(np.reshape(feature["geometry"]["coordinates"], (-1, 2))[:, 0]) < 3


@pytest.mark.parametrize("name", ["classic", "over the pole"])
def test_what_no_web_map_can_place_has_no_background(name):
    pytest.importorskip("folium")
    text = result(name).explore().get_root().render()
    assert "L.CRS.Simple" in text
    assert "tileLayer" not in text


def test_users_text_stays_text_in_tooltips():
    pytest.importorskip("folium")
    web = result("named").explore()
    layers, text = features(web), web.get_root().render()
    for name in "Routes", "Regions", "Flows":
        shown = Page("<br>".join(feature["properties"]["tip"] for feature in layers[name]))
        assert set(AWKWARD) <= set(shown.texts)
    assert not any(part in text for part in ("${1}", "{{ 7", "<b>x"))


def test_a_route_on_a_busier_one_is_dashed():
    pytest.importorskip("folium")
    for name, dashed in ("degrees", [False, True]), ("ferry", [False, False]):
        routes = features(result(name).explore())["Routes"]
        assert [bool(route["properties"]["style"]["dashArray"]) for route in routes] == dashed


def test_unknown_tiles_are_refused():
    pytest.importorskip("folium")
    with pytest.raises(gt.GeotrajError, match="no tiles named"):
        result("degrees").explore(tiles="nowhere")


def test_explore_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "folium", None)
    monkeypatch.delitem(sys.modules, "geotraj.view.explore", raising=False)
    with pytest.raises(gt.GeotrajError, match=r"geotraj\[explore\]"):
        result("degrees").explore()
