// The map. Bokeh draws, pans, zooms and fetches tiles; this decides what it draws at each zoom.
const byId = (id) => document.getElementById(id);
Bokeh.set_log_level("warn");
const PIXELS = 1.25; // To a point.
const RADIUS = 6378137, DEGREE = Math.PI / 180;
const {kind: PLANE, middle: MIDDLE, pole: POLE} = DATA.plane;
const fields = (...names) => Object.fromEntries(names.map((name) => [name, {field: name}]));
const columns = (rows, names) => Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));

function figure(options) {
  const made = Bokeh.Plotting.figure({tools: [], toolbar_location: null, sizing_mode: "stretch_both", outline_line_color: "#d5dbe0", ...options});
  for (const axis of [...made.xaxes, ...made.yaxes]) {
    axis.setv({axis_line_color: null, major_tick_line_color: "#d5dbe0", minor_tick_line_color: null, major_tick_in: 0,
      major_label_text_color: "#5d6a74", axis_label_text_color: "#5d6a74", axis_label_text_font_style: "normal"});
  }
  return made;
}

// Adds a glyph whose every named property is a column, and gives the function that sets its rows.
function glyph(plot, method, names, fixed = {}) {
  const source = new Bokeh.ColumnDataSource({data: columns([], names)});
  plot[method]({...fields(...names), ...fixed, source});
  return (rows) => { source.data = columns(rows, names); };
}

function setTicks(axis, pairs) {
  axis.ticker = new Bokeh.FixedTicker({ticks: pairs.map(([at]) => at)});
  axis.major_label_overrides = new Map(pairs);
}

const X = new Bokeh.Range1d({start: DATA.box[0], end: DATA.box[2]});
const Y = new Bokeh.Range1d({start: DATA.box[1], end: DATA.box[3]});
const wheel = new Bokeh.WheelZoomTool({modifiers: {ctrl: true}, zoom_on_axis: false});
const plot = figure({x_range: X, y_range: Y, tools: [new Bokeh.PanTool(), wheel], active_scroll: wheel, min_border: 1, min_border_left: 26, min_border_bottom: 26});
plot.yaxis.major_label_orientation = "vertical";
plot.xgrid.visible = plot.ygrid.visible = false;
if (PLANE === "polar") plot.xaxis.visible = plot.yaxis.visible = false;

const LINE = ["xs", "ys", "line_color", "line_width", "line_alpha"], FILL = ["fill_color", "fill_alpha"];
const ARROWHEAD = [[1.1, 0], [-0.9, 0.85], [-0.45, 0], [-0.9, -0.85]], DOT = [...Array(10).keys()].map((i) => [Math.cos(36 * i * DEGREE), Math.sin(36 * i * DEGREE)]);
for (const layer of DATA.layers) {
  layer.shapes = layer.tags.map((tags, i) => ({layer, tags: tags.split(" "), rings: [], box: [Infinity, Infinity, -Infinity, -Infinity],
    colour: layer.colour[i], width: layer.width[i] * PIXELS, alpha: layer.alpha[i], label: layer.label[i], aside: layer.aside[i] * PIXELS}));
  let [x, y] = DATA.box, at = 0;
  layer.counts.forEach((count, ring) => {
    const shape = layer.shapes[layer.owners[ring]], xs = new Float64Array(count), ys = new Float64Array(count), box = shape.box;
    for (let i = 0; i < count; i++) {
      xs[i] = x += layer.steps[at++] * DATA.step;
      ys[i] = y += layer.steps[at++] * DATA.step;
      box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
    }
    shape.rings.push({xs, ys});
  });
  layer.draw = layer.kind === "areas" ? glyph(plot, "multi_polygons", [...LINE, ...FILL])
    : glyph(plot, "multi_line", LINE, {line_join: "round", line_cap: layer.kind === "tracks" ? "butt" : "round"});
  layer.mark = glyph(plot, "patches", ["xs", "ys", ...FILL], {line_color: "white", line_width: 0.6, line_alpha: {field: "fill_alpha"}});
}
const SHAPES = DATA.layers.flatMap((layer) => layer.shapes);
const drawPointed = glyph(plot, "multi_line", ["xs", "ys"], {line_color: "#111", line_width: 2});
const drawLabels = glyph(plot, "text", ["x", "y", "text", "text_color", "background_fill_color", "background_fill_alpha"],
  {text_font_size: "11px", text_font_style: "bold", text_align: "center", text_baseline: "middle", padding: {x: 4, y: 1}, border_radius: 8});

let view, pixel = 0, picked = null; // `pixel` is a pixel's size on the map; `picked` a set of shapes.
const isLit = (shape) => !picked || picked.has(shape);
const isOn = (shape) => shape.layer.shown || (picked?.has(shape) && picked.tags.has(shape.tags[0]));
const isInView = (x, y, margin = 0) => x > X.start + margin && x < X.end - margin && y > Y.start + margin && y < Y.end - margin;
const meetsView = ({box}) => box[0] < X.end && box[2] > X.start && box[1] < Y.end && box[3] > Y.start;
const sizeOf = ({box}) => Math.max(box[2] - box[0], box[3] - box[1]) / pixel;
const centre = () => [(X.start + X.end) / 2, (Y.start + Y.end) / 2];

function look(x, y, size) {
  pixel = Math.min(Math.max(size, DATA.step / 4), DATA.step * 20000);
  const {width, height} = view.frame.bbox;
  X.setv({start: x - pixel * width / 2, end: x + pixel * width / 2});
  Y.setv({start: y - pixel * height / 2, end: y + pixel * height / 2});
}

function fit([west, south, east, north], margin = 0) {
  const {width, height} = view.frame.bbox, size = Math.max((east - west) / (width - margin), (north - south) / (height - margin));
  look((west + east) / 2, (south + north) / 2, Math.max(size, DATA.step * 20));
}

// A way's line moved to its right, without the vertices that are too close to show.
function keepRight({xs, ys}, aside) {
  const moved = {xs: [], ys: [], spots: []};
  for (let from = 0, to = 1, gone = 0; to < xs.length; to++) {
    const dx = xs[to] - xs[from], dy = ys[to] - ys[from], length = Math.hypot(dx, dy);
    if (!length || (length < (2 + aside) * pixel && to < xs.length - 1)) continue;
    const x = xs[from] + dy / length * aside * pixel, y = ys[from] - dx / length * aside * pixel;
    const trim = Math.min(0.4, aside * pixel / length); // Or inner corners would overshoot.
    for (const part of [from ? trim : 0, to < xs.length - 1 ? 1 - trim : 1]) { moved.xs.push(x + dx * part); moved.ys.push(y + dy * part); }
    const gap = Math.max(10 * pixel, length / 4000);
    for (; gone < length; gone += gap) {
      const spot = {x: x + dx * gone / length, y: y + dy * gone / length, angle: Math.atan2(dy, dx)};
      if (isInView(spot.x, spot.y, 10 * pixel)) moved.spots.push(spot);
    }
    gone -= length;
    from = to;
  }
  return moved;
}

function mark(outline, {x, y, angle}, size, fill_color, fill_alpha) {
  const cos = Math.cos(angle) * size * pixel, sin = Math.sin(angle) * size * pixel;
  return {xs: outline.map(([a, b]) => x + a * cos - b * sin), ys: outline.map(([a, b]) => y + a * sin + b * cos), fill_color, fill_alpha};
}

// The busiest routes in view get a colour each, and keep the one that they had if it is free.
function colourInView(routes) {
  const free = new Set(DATA.palette), busiest = routes.slice(0, free.size);
  for (const route of busiest.filter((route) => !free.delete(route.colour))) free.delete(route.colour = [...free][0]);
  const colours = new Map(routes.map((route) => [route.tags[0], route.colour]));
  for (const shape of SHAPES) {
    if (shape.layer.kind !== "lines") shape.colour = colours.get(shape.tags[1]) ?? shape.colour;
    if (shape.layer.name === "Routes") shape.row.style.setProperty("--colour", shape.colour);
  }
  routes.forEach((route, rank) => { route.isMinor = rank >= busiest.length; });
}

function redraw() {
  pixel = (X.end - X.start) / view.frame.bbox.width;
  const taken = [], labels = [], arrows = new Set();
  function label(shape, spots, looks) {
    const half = (3.4 * shape.label.length + 6) * pixel;
    const spot = spots.find(({x, y}) => isInView(x - half, y, 0) && isInView(x + half, y, 0) && isInView(x, y, 8 * pixel)
      && !taken.some((other) => Math.abs(other.x - x) < half + other.half && Math.abs(other.y - y) < 18 * pixel));
    if (spot) { taken.push({...spot, half}); labels.push({...spot, text: shape.label, ...looks}); }
  }
  for (const layer of DATA.layers.toReversed()) {
    let shapes = layer.shapes.filter((shape) => isOn(shape) && (layer.kind === "tracks" || meetsView(shape)));
    const isWay = layer.kind === "ways", marks = [], lines = [];
    for (const shape of shapes) shape.drawn = isWay ? [keepRight(shape.rings[0], shape.aside)] : shape.rings;
    if (layer.name === "Routes") colourInView(shapes.filter((shape) => shape.drawn[0].spots.length && isLit(shape)));
    const lit = shapes.filter(isLit), room = labels.length + DATA.palette.length;
    for (const shape of shapes) {
      const {colour, box} = shape, isPicked = picked?.has(shape);
      const strong = layer.kind === "tracks" ? Math.max(0.3, 2 / Math.sqrt(lit.length)) : layer.kind === "areas" ? 1.5 * shape.alpha : 1;
      const alpha = isPicked ? Math.min(1, strong) : shape.alpha * (picked ? 0.15 : shape.isMinor ? 0.6 : 1);
      const width = layer.kind === "tracks" ? (isPicked && lit.length < 4 ? 2.5 : 1) : shape.width * (shape.isMinor && !isPicked ? 0.6 : 1);
      const {xs, ys} = layer.kind !== "areas" ? shape.drawn[0] : {xs: [shape.rings.map((ring) => ring.xs)], ys: [shape.rings.map((ring) => ring.ys)]};
      lines.push({xs, ys, line_color: colour, line_width: width, line_alpha: layer.kind === "areas" ? 4 * alpha : alpha, fill_color: colour, fill_alpha: alpha, isPicked, isMinor: shape.isMinor});
      if (!isLit(shape) || layer.kind === "tracks") continue;
      const x = (box[0] + box[2]) / 2, y = (box[1] + box[3]) / 2, spots = shape.drawn[0].spots;
      if (!isWay && sizeOf(shape) < 6 && layer.name !== "Corridors") marks.push(mark(DOT, {x, y, angle: 0}, 3.5, colour, 0.8));
      for (let i = Math.min(7, spots?.length >> 1); isWay && sizeOf(shape) > 12 && i < spots.length; i += 15) {
        const spot = spots[i], cell = [spot.x / pixel / 60, spot.y / pixel / 60, spot.angle / DEGREE / 90].map(Math.round).join();
        if (!arrows.has(cell)) marks.push(mark(ARROWHEAD, spot, 3.5 + 0.9 * width, colour, alpha));
        arrows.add(cell);
      }
      if (!shape.label || labels.length >= room) continue;
      const rise = Math.min(40 * pixel, (box[3] - box[1]) / 2) + 11 * pixel;
      if (isWay) label(shape, [0.45, 0.3, 0.6, 0.15, 0.8].flatMap((part) => spots[Math.floor(part * spots.length)] ?? []), {text_color: "white", background_fill_color: colour, background_fill_alpha: 1});
      else label(shape, [{x, y: y + rise}, {x, y: y - rise}], {text_color: "#26323a", background_fill_color: "white", background_fill_alpha: 0.75});
    }
    const level = (line) => (line.isPicked ? 2 : 0) + (line.isMinor ? 0 : 1);
    const state = layer.kind === "tracks" && lines.map((line) => line.line_color + line.line_alpha).join();
    if (state === false || state !== layer.state) layer.draw(lines.sort((a, b) => level(a) - level(b))); // Tracks are slow to index.
    layer.state = state;
    layer.mark(marks);
  }
  drawLabels(labels);
  sayWhere();
}

function lonLat(x, y) {
  if (PLANE === "degrees") return [x / RADIUS / DEGREE, Math.atan(Math.sinh(y / RADIUS)) / DEGREE];
  return [MIDDLE + Math.atan2(x, -y * Math.sign(POLE)) / DEGREE, POLE - Math.sign(POLE) * Math.hypot(x, y) / 6371009 / DEGREE];
}

function degrees(angle, sides, digits) {
  angle = +(angle - 360 * Math.round(angle / 360)).toFixed(digits);
  return `${Math.abs(angle)}°${angle % 180 ? sides[+(angle < 0)] : ""}`;
}

function roundBelow(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return [5, 2, 1].map((step) => step * power).find((round) => round <= most * 1.000001);
}

function sayPosition(x, y, what = "") {
  const [lon, lat] = lonLat(x, y), digits = Math.max(1, Math.ceil(Math.log10(111000 / pixel)) - 1);
  byId("position").textContent = what + (PLANE === "own" ? [x, y].map((value) => +value.toPrecision(7)).join(", ") : `${degrees(lat, "NS", digits)} ${degrees(lon, "EW", digits)}`);
}

// The scale, north and the position at the middle of the view, and the degrees along its edges.
function sayWhere() {
  const [x, y] = centre(), metres = pixel * (PLANE === "degrees" ? Math.cos(lonLat(x, y)[1] * DEGREE) : DATA.unit ?? 1), round = roundBelow(140 * metres);
  byId("scale").style.width = `${round / metres}px`;
  byId("scale").textContent = !DATA.unit ? `${+round.toPrecision(1)} units` : round < 1000 ? `${+round.toPrecision(1)} m` : `${round / 1000} km`;
  byId("north").hidden = PLANE === "own";
  if (PLANE === "polar") byId("north").lastChild.style.rotate = `${Math.atan2(-x * POLE, -y * POLE)}rad`;
  sayPosition(x, y, "centre ");
  if (PLANE !== "degrees") return;
  const low = lonLat(X.start, Y.start), high = lonLat(X.end, Y.end), {width, height} = view.frame.bbox;
  const onMap = [(lon) => lon * DEGREE * RADIUS, (lat) => Math.asinh(Math.tan(lat * DEGREE)) * RADIUS];
  [plot.xaxes[0], plot.yaxes[0]].forEach((axis, i) => {
    const step = roundBelow((high[i] - low[i]) * 190 / [width, height][i]), ticks = [];
    for (let at = Math.ceil(low[i] / step) * step; at < high[i]; at += step) ticks.push([onMap[i](at), degrees(at, i ? "NS" : "EW", 7)]);
    setTicks(axis, ticks);
  });
}

// The shape under a position: the nearest within reach, where a wide or high one counts as nearer.
function shapeAt(x, y, reach) {
  let best = null, least = reach;
  for (const shape of SHAPES) {
    const {box} = shape, margin = (reach + shape.aside) * pixel, head = shape.layer.kind === "tracks" ? 0 : shape.width / 2 + 1;
    if (!isOn(shape) || x < box[0] - margin || x > box[2] + margin || y < box[1] - margin || y > box[3] + margin) continue;
    for (const {xs, ys} of shape.drawn ?? []) {
      for (let i = 0; i < xs.length; i++) {
        const dx = (xs[i + 1] ?? xs[i]) - xs[i], dy = (ys[i + 1] ?? ys[i]) - ys[i];
        const part = Math.min(1, Math.max(0, ((x - xs[i]) * dx + (y - ys[i]) * dy) / (dx * dx + dy * dy) || 0));
        const off = Math.sqrt((xs[i] + part * dx - x) ** 2 + (ys[i] + part * dy - y) ** 2) / pixel - head + (isLit(shape) ? 0 : reach / 2);
        if (off <= least) [best, least] = [shape, off];
      }
    }
  }
  return best;
}
