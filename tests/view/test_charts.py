from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import geotraj as gt
from geotraj.view.pictures import offscreen
from tests.view.scenes import AWKWARD, ferries, result
from tests.view.test_layers import keys


def table(what="route", n=3, periods=4, freq="D", **by):
    times = pd.date_range("2024-05-01", periods=periods, freq=freq, tz="Europe/Oslo")
    levels = {what: range(n), "period": times, **by}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    return frame.assign(n_tracks=np.random.default_rng(0).integers(0, 9, len(frame)))


def bars(ax):
    """The height of each series in each period."""
    return {
        series.get_label(): {round(bar.get_center()[0]): bar.get_height() for bar in series}
        for series in ax.containers
    }


def plain_count(frame, by):
    sums = frame.assign(at=frame["period"].factorize()[0]).groupby([by, "at"])["n_tracks"].sum()
    return {key: sums[key][sums[key] > 0].to_dict() for key in sums.index.levels[0]}


def test_bars_hold_each_routes_trips_and_stack_to_the_total():
    frame = table()
    ax = gt.plot_traffic(frame.sample(frac=1, random_state=0), ax=offscreen())
    assert bars(ax) == {f"route {n}": x for n, x in plain_count(frame, "route").items()}
    assert ax.dataLim.y1 == frame.groupby("period")["n_tracks"].sum().max()
    assert ax.get_title("left") == "Trips each day on 3 routes"
    assert ax.get_xticklabels()[1].get_text() == "02 May 2024"
    assert ax.get_xlabel() == "Europe/Oslo"


def test_bars_are_stacked_by_a_column_whose_values_stay_text():
    frame = table(kind=[AWKWARD[0], "_tug", None])
    ax = gt.plot_traffic(frame, ax=offscreen())
    ax.figure.draw_without_rendering()
    assert bars(ax) == plain_count(frame.fillna({"kind": "no value"}), "kind")
    assert set(keys(ax)) == {AWKWARD[0], "_tug", "no value"}


def test_the_quieter_routes_are_summed_but_lanes_are_not():
    routes, lanes = (gt.plot_traffic(table(what, 30), ax=offscreen()) for what in ("route", "lane"))
    assert keys(routes)[-1] == "22 others"
    assert sum(sum(x.values()) for x in bars(routes).values()) == table(n=30)["n_tracks"].sum()
    assert len(keys(lanes)) == 8
    assert "the 8 busiest lanes" in lanes.get_title("left")


@pytest.mark.parametrize(
    ("periods", "first"), [(1, "01 May 2024"), (9, "01 May 00:00"), (100, "01 May 2024")]
)
def test_ticks_fall_on_round_times(periods, first):
    ticks = gt.plot_traffic(table(periods=periods, freq="h"), ax=offscreen()).get_xticklabels()
    assert ticks[0].get_text() == first
    assert len(ticks) <= 6


def test_a_result_draws_its_own_traffic_if_it_has_times():
    found = result("dover")
    ax = found.plot("traffic", ax=offscreen())
    assert [sum(x.values()) for x in bars(ax).values()] == found.routes["n_tracks"].tolist()
    with pytest.raises(gt.GeotrajError, match="needs tracks with times"):
        result("degrees").plot("traffic", ax=offscreen())
    assert "no traffic" in gt.plot_traffic(table().iloc[:0], ax=offscreen()).get_title("left")


def test_with_no_routes_the_traffic_is_that_of_the_lanes():
    found = replace(result("dover"), routes=result("dover").routes.iloc[:0])
    drawn = bars(found.plot("traffic", ax=offscreen()))
    assert sum(sum(x.values()) for x in drawn.values()) == found.lanes["n_tracks"].sum() > 0


def test_a_profile_is_drawn_as_medians_against_kilometres():
    steps = ferries()[1]["profile"]
    ax = gt.plot_profile(steps, ax=offscreen())
    assert len(ax.lines) == steps["route"].nunique()
    for line in ax.lines:
        own = steps[steps["route"] == int(line.get_label().split()[1])]
        np.testing.assert_allclose(line.get_xydata(), own[["along", "speed"]] / [1000, 1])
    one = steps[steps["route"] == 0]
    band = gt.plot_profile(one, ax=offscreen()).collections[0].get_paths()[0].vertices[:, 1]
    assert [band.min(), band.max()] == [one["speed_10"].min(), one["speed_90"].max()]


def test_the_busiest_line_is_not_the_one_with_most_steps():
    steps = pd.DataFrame({"lane": [0, 1, 1, 1], "hour": 7, "along": [5.0, 5, 15, 25]})
    steps = steps.assign(n_tracks=[9, 5, 5, 5], speed=1.0, speed_10=0, speed_90=2)
    assert "along lane 0, the busiest" in gt.plot_profile(steps, ax=offscreen()).get_title("left")


def test_a_profile_by_a_column_has_a_curve_for_each_value_along_the_busiest_line():
    levels = {"lane": [0, 1], "hour": [7, 8], "along": [50.0, 150.0]}
    steps = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    height = np.arange(8.0)
    steps = steps.assign(n_tracks=5 + steps["lane"], altitude=height, altitud_10=0, altitud_90=9)
    ax = gt.plot_profile(steps, "altitude", ax=offscreen())
    assert {x.get_label(): x.get_ydata().tolist() for x in ax.lines} == {
        "hour 7": [4, 5],
        "hour 8": [6, 7],
    }
    assert "along lane 1, the busiest of 2, by hour" in ax.get_title("left")
    with pytest.raises(gt.GeotrajError, match="no 'speed'; it has altitude"):
        gt.plot_profile(steps, ax=offscreen())
