import re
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

    def tagged(self, what):
        return [
            row for row in self.all("tr") if re.fullmatch(rf"{what}\d+", row.get("data-tag", ""))
        ]


@pytest.mark.parametrize("name", SCENES)
def test_the_report_holds_the_account_and_refers_to_nothing_else(name):
    found = result(name)
    text = found.to_html()
    page = Page(text)
    assert found.summary().split("\n\n")[0] in page.texts
    assert {*found.steps.columns[1:], "min_tracks"} <= set(page.texts)
    assert len(page.tagged("route")) == len(found.routes)
    assert not any({"src", "href"} & set(given) for tag, given in page.elements if tag != "link")
    assert not any(re.search(r"\b(nan|NaT|NA)\b", words) for words in page.texts)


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


@pytest.mark.parametrize(("method", "scripts"), [("to_html", 2), ("_repr_html_", 0)])
def test_users_text_stays_text(method, scripts):
    page = Page(getattr(result("named"), method)())
    assert set(AWKWARD) <= set(page.texts)
    assert "x" not in page.texts
    assert len(page.all("script")) == scripts


def test_a_notebook_shows_the_busiest_routes_and_counts_the_rest():
    page = Page(result("many")._repr_html_())
    assert len(page.tagged("route")) == 25
    assert "and 175 more" in page.texts


def features(web):
    """The GeoJSON features of a folium map, by layer."""
    folium = pytest.importorskip("folium")
    groups = (child for child in web._children.values() if isinstance(child, folium.GeoJson))
    return {
        group.layer_name: [{**x, "style": group.style_function(x)} for x in group.data["features"]]
        for group in groups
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
        assert [bool(route["style"]["dashArray"]) for route in routes] == dashed


def test_unknown_tiles_are_refused():
    pytest.importorskip("folium")
    with pytest.raises(gt.GeotrajError, match="no tiles named"):
        result("degrees").explore(tiles="nowhere")


def test_explore_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "folium", None)
    with pytest.raises(gt.GeotrajError, match=r"geotraj\[explore\]"):
        result("degrees").explore()


def test_another_interface_can_word_the_options_but_not_the_users_text():
    def as_flags(text):
        return re.sub(r"\bmin_tracks=", "--min-tracks ", text).strip()

    texts = Page(result("no routes").to_html(reword=as_flags, source="min_tracks=.csv")).texts
    assert "--min-tracks" in texts
    assert [words for words in texts if "min_tracks" in words] == ["Routes in min_tracks=.csv"] * 2


def test_the_source_is_the_file_that_was_read_without_its_folder(tmp_path):
    gt.write(gt.datasets.ferries(), tmp_path / "strait.csv")
    text = gt.mine_routes(gt.build_tracks(gt.read(tmp_path / "strait.csv"))).to_html()
    assert "Routes in strait.csv" in Page(text).texts
    assert tmp_path.name not in text


def test_the_gazetteer_has_its_credit_only_where_its_names_are_shown():
    assert ["GeoNames" in result(name).to_html() for name in ("dover", "degrees", "named")] == [
        True, False, False
    ]  # fmt: skip
