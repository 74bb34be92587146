"""The report in Chromium, used by mouse, finger and keyboard."""

import io

import numpy as np
import pytest
from PIL import Image
from pyproj import Geod, Transformer

from geotraj.core.defaults import PALETTE
from tests.view.scenes import AWKWARD, ferries, result

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 700}
TO_MERCATOR = Transformer.from_crs(4326, 3857, always_xy=True).transform
PAINTED = """async () => {
    await new Promise((done) => setTimeout(done, 40));  // Bokeh paints at most every 17 ms.
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
}"""
OVERFLOWS = """[document.documentElement, ...document.querySelectorAll(".rows")]
    .filter((box) => box.scrollWidth > box.clientWidth).length"""


class Report:
    """An open report. Requests go nowhere but to 127.0.0.1."""

    def __init__(self, browser, path, viewport, **options):
        self.page = browser.new_page(viewport=viewport, **options)
        self.page.set_default_timeout(60_000)
        self.requests, self.errors = [], []
        self.page.route("http*://**/*", self._request)
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.on("console", lambda x: x.type == "error" and self.errors.append(x.text))
        self.page.goto(path.as_uri())
        self.settle()

    def _request(self, route):
        self.requests.append(route.request.url)
        return route.continue_() if "//127.0.0.1:" in route.request.url else route.abort()

    def settle(self):
        self.page.wait_for_selector("#map[aria-busy=false]")
        self.page.evaluate(PAINTED)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def text(self, selector):
        return self.page.inner_text(selector)

    @property
    def box(self):
        return np.array(self.page.evaluate("[X.start, Y.start, X.end, Y.end]"))

    @property
    def span(self):
        return self.box[2] - self.box[0]

    @property
    def picked(self):
        return self.page.evaluate("[...picked ?? []].map((shape) => shape.tags[0])")

    def pixel(self, lon, lat):
        """Where a position is in the window."""
        corner, scale = self.page.locator("#map").bounding_box(), "view.frame.{}_scale.compute({})"
        xy = zip("xy", TO_MERCATOR(lon, lat), strict=True)
        return [corner[axis] + self.page.evaluate(scale.format(axis, at)) for axis, at in xy]

    def image(self):
        shot = self.page.locator("#map").screenshot()
        return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)

    def column(self, section, number):
        cells = f"[data-name='{section}'] tbody tr:not([hidden]) td:nth-child({number})"
        return self.page.locator(cells).all_text_contents()


@pytest.fixture
def opened(browser, tmp_path):
    reports = []

    def open_report(found, viewport=LAPTOP, *, touch=False, **options):
        found.to_html(tmp_path / "report.html", **options)
        reports.append(Report(browser, tmp_path / "report.html", viewport, has_touch=touch))
        return reports[-1]

    yield open_report
    for report in reports:
        report.page.close()
        assert not report.errors


def test_it_says_where_and_when_and_fetches_tiles_only_after_a_click(opened, tile_server):
    report = opened(result("dover"), source="strait.csv", tiles=tile_server.url)
    assert "strait.csv" in report.text("h1")
    assert "01 May 2024 00:00 to 01 May 2024 03:00 UTC" in report.text("header")
    assert {"Dover", "Calais"} <= set(report.text("[data-name=Routes]").split())
    assert "GeoNames" in report.text("footer")
    assert report.page.is_visible("#north")
    report.page.mouse.move(*report.pixel(1.6, 51.05))
    lat, lon = report.text("#position").split()
    assert (lat[-1], lon[-1]) == ("N", "E")
    assert [float(lat[:-2]), float(lon[:-2])] == pytest.approx([51.05, 1.6], abs=0.002)
    report.click("#in")
    report.click("#all")
    report.page.wait_for_timeout(600)  # Bokeh would fetch ahead after half a second.
    assert not report.requests

    with report.page.expect_response(lambda response: response.ok):
        report.click("#tiles")
    report.page.wait_for_function(
        "() => plot.renderers[0].tile_source.tiles.values().every(t => t.finished)"
    )
    report.settle()
    zoom = max(z for z, _, _ in tile_server.asked)
    x, y = (np.array(TO_MERCATOR(1.6, 51.05)) * [1, -1] / 40_075_016.69 + 0.5) * 2**zoom
    assert (zoom, int(x), int(y)) in tile_server.asked
    red, green, _ = np.median(report.image(), axis=(0, 1))
    assert green > red + 100
    assert "127.0.0.1" in report.text("#credit")


def test_any_track_can_be_identified_and_a_fate_picks_out_its_tracks(opened):
    found = result("dover")
    report, stray = opened(found), found.tracks.iloc[-1]
    report.page.mouse.move(*report.pixel(1.45, 50.97))
    times = "start 2024-05-01 02:00", "end 2024-05-01 03:00"
    facts = {f"mover {AWKWARD[1]}", *times, f"fate {stray.fate}"}
    assert facts <= set(report.text("#tip").splitlines())
    report.page.mouse.move(*report.pixel(1.8, 51.1))
    assert report.page.is_hidden("#tip")

    x, y = np.subtract(
        report.pixel(1.45, 50.97), list(report.page.locator("#map").bounding_box().values())[:2]
    ).astype(int)
    assert report.image()[y - 2 : y + 3, x - 2 : x + 3].min() < 210  # It can be seen.

    report.click(f"[data-tag=fate{stray.fate}]")
    assert report.picked == ["track12"]
    report.click("#all")
    assert not report.picked
    assert not report.page.locator("[aria-current=true]").count()

    report.page.mouse.click(*report.pixel(*found.tracks.geometry[0].coords[1]))
    facts = dict(line.split(" ", 1) for line in report.text("#tip div:last-child").splitlines())
    track = found.tracks.iloc[int(facts["track"])]
    assert (facts["mover"], facts["fate"]) == (track.mover, track.fate)
    assert int(facts["route"]) == track.route == found.tracks.route[0]
    assert report.picked


def test_all_can_be_done_by_keyboard_and_no_key_is_swallowed(opened):
    report = opened(result("dover"))
    page, whole, focus = report.page, report.box, "document.activeElement"
    page.evaluate(
        "addEventListener('keydown', (event) => { window.taken = event.defaultPrevented; })"
    )
    report.press(*["Tab"] * 5)
    assert page.evaluate(f"{focus}.id") == "map"
    report.press("ArrowRight", "ArrowUp")
    assert (report.box > whole).all()
    report.press("+")
    assert report.span == pytest.approx((whole[2] - whole[0]) / 2)

    while not page.evaluate(f"{focus}.dataset.tag"):
        report.press("Tab")
    report.press("ArrowDown", "Enter")
    on_route = np.flatnonzero(result("dover").tracks["route"] == 1)
    assert {"route1", *(f"track{row}" for row in on_route)} <= set(report.picked)
    assert "route0" not in report.picked
    assert "on route 1" in report.text("#charts h2")
    for key in "Control+f", "a", "PageDown", "Tab":
        report.press(key)
        assert not page.evaluate("taken")
    assert not page.evaluate(f"{focus}.matches('[data-tag^=route]')")
    report.press("Escape")
    assert not report.picked
    np.testing.assert_allclose(report.box, whole)

    page.evaluate("scrollTo(0, 0)")
    page.mouse.move(*report.pixel(1.6, 51.05))
    page.mouse.wheel(0, 200)
    page.wait_for_function("() => scrollY > 0")
    np.testing.assert_allclose(report.box, whole)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"() => X.end - X.start < {0.99 * (whole[2] - whole[0])}")


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_every_layer_shows_and_nothing_is_cut_off_or_covered(opened, viewport):
    found, more = ferries()
    report = opened(found, viewport, touch=True, **more)
    page, the_map = report.page, report.page.locator("#map").bounding_box()
    names = set(report.text("#switches").split())
    assert names >= {"Routes", "Lanes", "Corridors", "Places", "Deviations", "Gates", "Crossings"}
    assert [text.split()[:2] for text in page.locator("#charts h2").all_inner_texts()] == [
        ["Trips", "each"], ["Median", "speed"]
    ]  # fmt: skip
    for button in page.locator("#controls button").all():
        assert button.bounding_box()["y"] + button.bounding_box()["height"] <= the_map["y"]
    middle = found.routes.geometry[0].interpolate(0.3, normalized=True)
    # From afar, a corridor is no wider than its route's line.
    page.evaluate("([x, y]) => look(x, y, 20)", TO_MERCATOR(middle.x, middle.y))
    report.settle()
    before = report.image()
    page.tap("#switches [value=Corridors]")
    report.settle()
    assert (report.image() != before).any(axis=2).mean() > 0.005

    report.click("#all")
    page.touchscreen.tap(*report.pixel(middle.x, middle.y))
    assert page.is_visible("#tip")
    assert report.picked

    for summary in page.locator("details:not([open]) summary").element_handles():
        summary.click()
    page.wait_for_function("() => !document.querySelector('table:not([class])')")
    assert not page.evaluate(OVERFLOWS)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert not page.evaluate(OVERFLOWS)
    assert page.evaluate(
        "[...document.querySelectorAll('.rows')].every((x) => x.scrollHeight <= x.clientHeight + 1)"
    )


def test_five_hundred_routes_can_be_sorted_searched_and_told_apart(opened):
    found = result("five hundred")
    report, routes = opened(found), found.routes
    assert len(routes) == len(report.column("Routes", 1)) == 500
    report.click("[data-name=Routes] th:has-text('length') button")
    report.press("Enter")
    lengths = routes["length"][list(map(int, report.column("Routes", 1)))].to_numpy()
    assert (lengths[1:] < 1.01 * lengths[:-1]).all()
    assert lengths[0] > 1.5 * lengths[-1]

    report.page.fill("[data-name=Routes] input", "437")
    report.settle()
    assert report.column("Routes", 1) == ["437"]
    assert "route437" in report.picked
    report.press("Escape")
    for _ in "pick", "let go":
        report.click("[data-tag=route437]")
    start = routes.geometry[437].coords[0]
    bar, label = report.page.locator("#scale").bounding_box()["width"], report.text("#scale")
    east = Geod(ellps="WGS84").fwd(*start, 90, float(label.removesuffix(" km")) * 1000)[:2]
    assert report.pixel(*east)[0] - report.pixel(*start)[0] == pytest.approx(bar, rel=0.02)

    for _ in range(3):
        report.click("#out")
    west, south, east, north = report.box
    in_view = routes.to_crs(3857).cx[west:east, south:north]["route"]
    colours = {tuple(bytes.fromhex(colour[1:])) for colour in PALETTE}
    seen = colours & set(map(tuple, report.image().reshape(-1, 3).tolist()))
    assert 6 <= len(in_view) <= 20
    assert len(seen) >= len(in_view) - 2  # One that barely enters the view keeps its colour.


@pytest.mark.parametrize(
    ("name", "position"), [("across 180", "°S 1"), ("near the pole", "°S"), ("classic", ", ")]
)
def test_the_map_works_on_any_ground(opened, name, position):
    report = opened(result(name))
    assert position in report.text("#position")
    assert report.page.is_visible("#tiles") == (name == "across 180")
    blue = np.array(list(bytes.fromhex(PALETTE[0][1:])))
    assert np.ptp(np.argwhere((report.image() == blue).all(axis=2)), axis=0).max() > 300
