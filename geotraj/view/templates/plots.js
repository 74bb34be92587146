// What the map and the charts share.
const byId = (id) => document.getElementById(id);
const element = (name, properties) => Object.assign(document.createElement(name), properties);

function figure(options) {
  const { RULE, MUTED } = DATA.colours;
  const bare = { tools: [], toolbar_location: null, sizing_mode: "stretch_both" };
  const made = Bokeh.Plotting.figure({ ...bare, outline_line_color: RULE, ...options });
  for (const axis of [...made.xaxes, ...made.yaxes]) {
    axis.axis_line_color = axis.minor_tick_line_color = null;
    axis.major_label_text_color = axis.axis_label_text_color = MUTED;
    axis.setv({ major_tick_line_color: RULE, axis_label_text_font_style: "normal" });
  }
  made.xgrid.visible = false;
  return made;
}

// Adds a glyph whose named properties vary by row, and gives the function that sets its rows.
function glyph(plot, method, names, fixed) {
  const each = (value) => Object.fromEntries(names.map((name) => [name, value(name)]));
  const source = new Bokeh.ColumnDataSource({ data: each(() => []) });
  plot[method]({ ...each((field) => ({ field })), ...fixed, source });
  return (rows) => (source.data = each((name) => rows.map((row) => row[name])));
}

function setTicks(axis, labelled) {
  axis.ticker = new Bokeh.FixedTicker({ ticks: labelled.map(([at]) => at) });
  axis.major_label_overrides = new Map(labelled);
}

// For each chart, the function that draws it for a route's or lane's tag, or else for all.
const CHARTS = DATA.charts.map(({ views, x_label, y_label, ticks, n_periods }) => {
  const [box, place, keys] = ["chart", "plot", "keys"].map((x) => element("div", { className: x }));
  box.append(element("h2"), place, keys);
  byId("charts").append(box);
  const ranges = ticks && {
    x_range: [-1, n_periods],
    y_range: new Bokeh.DataRange1d({ start: 0 }),
  };
  const chart = figure({ x_axis_label: x_label, y_axis_label: y_label, ...ranges });
  if (ticks) {
    const fitting = Object.entries(ticks).filter((_, i) => place.clientWidth > 500 || i % 2 === 0);
    setTicks(
      chart.xaxes[0],
      fitting.map(([at, name]) => [+at, name]),
    );
    chart.yaxes[0].ticker.min_interval = 1;
  }
  const bars = glyph(chart, "vbar", ["x", "bottom", "top", "fill_color"], {
    width: 0.85,
    line_width: 0,
  });
  const bands = glyph(chart, "patches", ["xs", "ys", "fill_color"], {
    fill_alpha: 0.15,
    line_width: 0,
  });
  const lines = glyph(chart, "multi_line", ["xs", "ys", "line_color"], { line_width: 2 });
  function draw(tag) {
    const [title, curves] = views[tag] ?? views[""];
    box.firstChild.textContent = title;
    keys.replaceChildren(...curves.map(([label]) => element("span", { textContent: label })));
    curves.forEach(([, colour], i) =>
      keys.children[i].prepend(element("i", { style: `color:${colour}` })),
    );
    if (ticks) {
      return bars(
        curves.flatMap(([, fill_color, xs, low, high]) =>
          xs.map((x, i) => ({ x, bottom: low[i], top: high[i], fill_color })),
        ),
      );
    }
    lines(curves.map(([, line_color, xs, , , ys]) => ({ xs, ys, line_color })));
    bands(
      curves.map(([, fill_color, xs, low, high]) => {
        const known = (values) => values.filter((_, i) => !isNaN(low[i]));
        const around = (there, back) => [...known(there), ...known(back).reverse()];
        return { xs: around(xs, xs), ys: around(low, high), fill_color };
      }),
    );
  }
  draw("");
  Bokeh.Plotting.show(chart, place);
  return draw;
});
