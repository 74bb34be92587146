// The map. Bokeh draws, pans, zooms and fetches tiles; this decides what it draws at each zoom.
const POINT = 1.25; // In pixels, as are the other lengths.
const SPOT_SPACING = 10; // Of the spots along a way at which an arrow or a number may stand.
const ARROW_SPACING = 150;
const ARROW_ROOM = 60; // Within this, one arrow is enough for all that go the same way.
const BOLD = 3.5; // The least width of the busiest way in view.
const MOST_LABELS = 20; // In a layer.
const MOST_COVERED = 12; // Spots of ways under a name.
const DOT_SIZE = 7; // What is smaller is marked by a dot.
const ARROWHEAD = [
  [1.1, 0],
  [-0.9, 0.85],
  [-0.45, 0],
  [-0.9, -0.85],
];
const DOT = [...Array(12).keys()].map((i) => [Math.cos, Math.sin].map((f) => f((i * Math.PI) / 6)));

const X = new Bokeh.Range1d({ start: DATA.box[0], end: DATA.box[2] });
const Y = new Bokeh.Range1d({ start: DATA.box[1], end: DATA.box[3] });
const wheel = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true }, zoom_on_axis: false });
const plot = figure({
  x_range: X,
  y_range: Y,
  tools: [new Bokeh.PanTool(), wheel],
  active_scroll: wheel,
});
plot.setv({ min_border: 1, min_border_left: 26, min_border_bottom: 26 });
plot.yaxis.major_label_orientation = "vertical";
plot.ygrid.visible = false;

const LINE = ["xs", "ys", "line_color", "line_width", "line_alpha"];
const FILL = ["fill_color", "fill_alpha"];
for (const layer of DATA.layers) {
  layer.shapes = layer.looks.map(([colour, width, alpha, aside, label, tags]) => {
    const looks = { colour, alpha, label, width: width * POINT, aside: aside * POINT };
    return { ...looks, layer, tags: tags.split(" "), rings: [], box: around([]) };
  });
  let [x, y] = DATA.box,
    at = 0;
  layer.counts.forEach((count, ring) => {
    const shape = layer.shapes[layer.owners[ring]],
      xs = new Float64Array(count),
      ys = xs.slice();
    for (let i = 0; i < count; i++) {
      xs[i] = x += layer.steps[at++] * DATA.step;
      ys[i] = y += layer.steps[at++] * DATA.step;
    }
    shape.rings.push({ xs, ys });
    shape.box = around([
      shape.box,
      [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)],
    ]);
  });
  layer.draw =
    layer.kind === "areas"
      ? glyph(plot, "multi_polygons", [...LINE, ...FILL])
      : glyph(plot, "multi_line", LINE, {
          line_join: "round",
          line_cap: "round",
          line_dash: layer.name === "Deviations" ? "dashed" : "solid",
        });
  layer.mark = glyph(plot, "patches", ["xs", "ys", "fill_color"], {
    line_color: "white",
    line_width: 0.6,
  });
}
const SHAPES = DATA.layers.flatMap((layer) => layer.shapes);
const drawPointed = glyph(plot, "multi_line", ["xs", "ys"], {
  line_color: "black",
  line_width: 1.5,
});
const drawLabels = glyph(plot, "text", ["x", "y", "text", "text_color", "background_fill_color"], {
  text_font_size: "11px",
  text_font_style: "bold",
  text_align: "center",
  text_baseline: "middle",
  padding: [2, 4],
  border_radius: 6,
});

let view; // Bokeh's view of the plot.
let pixel; // The size of a pixel on the map.
let boost; // By how much ways are widened, so that the busiest in view is plain to see.
let picked = null; // A set of shapes, with the `tags` that picked them.
const isLit = (shape) => !picked || picked.has(shape);
const isWay = (shape) => shape.layer.kind === "ways";
// Ways make room for picked tracks, and a shape that is picked by name shows in a hidden layer.
const isOn = (shape) =>
  (shape.layer.shown && (!picked || picked.hasWay || !isWay(shape))) ||
  picked?.tags.has(shape.tags[0]);
const isInView = (x, y, across = 0, up = across) =>
  x > X.start + across && x < X.end - across && y > Y.start + up && y < Y.end - up;
const meetsView = ({ box }) =>
  box[0] < X.end && box[2] > X.start && box[1] < Y.end && box[3] > Y.start;
const centre = () => [(X.start + X.end) / 2, (Y.start + Y.end) / 2];

function around(boxes) {
  return [Math.min, Math.min, Math.max, Math.max].map((most, i) =>
    most(...boxes.map((box) => box[i])),
  );
}

function look(x, y, pixelSize) {
  const { width, height } = view.frame.bbox;
  pixel = Math.min(Math.max(pixelSize, DATA.step / 4), DATA.step * 20000);
  X.setv({ start: x - (pixel * width) / 2, end: x + (pixel * width) / 2 });
  Y.setv({ start: y - (pixel * height) / 2, end: y + (pixel * height) / 2 });
}

function fit([west, south, east, north], margin) {
  const { width, height } = view.frame.bbox;
  const sizes = [(east - west) / (width - margin), (north - south) / (height - margin)];
  look((west + east) / 2, (south + north) / 2, Math.max(...sizes, DATA.step * 2));
}

// A way's line moved to its right, without the vertices too close to show, and its spots in view.
function keepRight(way) {
  const [{ xs, ys }] = way.rings;
  const aside = way.aside * boost;
  const moved = { xs: [], ys: [], spots: [] },
    last = xs.length - 1;
  for (let from = 0, to = 1, gone = 0; to <= last; to++) {
    const dx = xs[to] - xs[from],
      dy = ys[to] - ys[from],
      length = Math.hypot(dx, dy) / pixel;
    if (!length || (length < 2 + aside && to < last)) continue;
    const at = (part) => ({
      x: xs[from] + dx * part + (dy * aside) / length,
      y: ys[from] + dy * part - (dx * aside) / length,
      angle: Math.atan2(dy, dx),
    });
    const trim = Math.min(0.4, aside / length); // Or inner corners would overshoot.
    for (const { x, y } of [at(from ? trim : 0), at(to < last ? 1 - trim : 1)]) {
      moved.xs.push(x);
      moved.ys.push(y);
    }
    for (; gone < length; gone += Math.max(SPOT_SPACING, length / 4000)) {
      const spot = at(gone / length);
      if (isInView(spot.x, spot.y)) moved.spots.push(spot);
    }
    [from, gone] = [to, gone - length];
  }
  return moved;
}

// The busiest routes in view get a colour each, and keep the one that they had if it is free.
function colourInView(routes) {
  const free = new Set(DATA.colours.PALETTE),
    busiest = routes.slice(0, free.size);
  for (const route of busiest.filter((route) => !free.delete(route.colour)))
    free.delete((route.colour = [...free][0]));
  routes.forEach((route, rank) => (route.isMinor = rank >= busiest.length));
  const colours = new Map(routes.map((route) => [route.tags[0], route.colour]));
  for (const shape of SHAPES) {
    if (shape.layer.kind !== "lines") shape.colour = colours.get(shape.tags[1]) ?? shape.colour;
    if (shape.layer.name === "Routes") shape.row.style.setProperty("--colour", shape.colour);
  }
}

// How a shape is drawn. What is not picked is grey; picked tracks are the stronger the fewer.
function looksOf(shape, nLit) {
  const {
    layer: { kind },
    colour,
    width,
    alpha,
    isMinor,
  } = shape;
  if (!isLit(shape)) return [DATA.colours.RULE, 1, kind === "areas" ? 0.1 : 0.5, 0];
  if (kind === "ways") return [colour, width * boost, picked ? 1 : alpha, isMinor ? 1 : 2];
  if (kind !== "tracks") return [colour, width, alpha, 1];
  if (!picked) return [colour, 1, alpha, 1];
  const strong = shape.tags[1]?.startsWith("route") ? colour : DATA.colours.INK;
  return [strong, nLit < 4 ? 2.5 : 1, Math.max(0.3, Math.min(1, 3 / Math.sqrt(nLit))), 1];
}

function rowOf(shape, nLit) {
  const [line_color, line_width, line_alpha, level] = looksOf(shape, nLit);
  const row = { line_color, line_width, line_alpha, level, ...shape.drawn[0] };
  if (shape.layer.kind !== "areas") return row;
  const [xs, ys] = ["xs", "ys"].map((axis) => [shape.drawn.map((ring) => ring[axis])]);
  return { ...row, xs, ys, line_alpha: 0.8, fill_color: line_color, fill_alpha: line_alpha };
}

// A way's arrows, in the `cells` that have none yet, or a dot for any other shape that is tiny.
function marksOf({ layer, box, colour, width, drawn: [{ spots }] }, cells) {
  const size = Math.max(box[2] - box[0], box[3] - box[1]) / pixel;
  function mark(outline, { x, y, angle = 0 }, radius) {
    const cos = Math.cos(angle) * radius * pixel,
      sin = Math.sin(angle) * radius * pixel;
    return {
      xs: outline.map(([a, b]) => x + a * cos - b * sin),
      ys: outline.map(([a, b]) => y + a * sin + b * cos),
      fill_color: colour,
    };
  }
  if (!spots)
    return size < DOT_SIZE && layer.name !== "Corridors"
      ? [mark(DOT, middleOf(box), DOT_SIZE / 2)]
      : [];
  const every = ARROW_SPACING / SPOT_SPACING,
    first = Math.min(every, spots.length) >> 1;
  return spots.flatMap((spot, i) => {
    if (i % every !== first || size < 2 * DOT_SIZE) return [];
    const cell = [
      spot.x / pixel / ARROW_ROOM,
      spot.y / pixel / ARROW_ROOM,
      (2 * spot.angle) / Math.PI,
    ]
      .map(Math.round)
      .join();
    return !cells.has(cell) && cells.add(cell)
      ? [mark(ARROWHEAD, spot, 3.5 + 0.9 * width * boost)]
      : [];
  });
}

const middleOf = (box) => ({ x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2 });

// Adds a number on a way, or a name beside another shape where it covers fewest spots of ways.
function addLabel({ label: text, colour, box, drawn: [{ spots }] }, labels, busy) {
  const half = (3.4 * text.length + 6) * pixel;
  const line = 18 * pixel;
  const hits = (a, b) => Math.abs(a.x - b.x) < half + (b.half ?? 0) && Math.abs(a.y - b.y) < line;
  const isFree = (at) => isInView(at.x, at.y, half, line / 2) && !labels.some((b) => hits(at, b));
  if (spots) {
    const tries = [0.45, 0.3, 0.6, 0.15, 0.8].map((part) => spots[Math.floor(part * spots.length)]);
    const spot = tries.find((at) => at && isFree(at));
    return (
      spot &&
      labels.push({ ...spot, half, text, text_color: "white", background_fill_color: colour })
    );
  }
  const { x, y } = middleOf(box);
  const across = Math.min(2 * line, box[2] - x) + half + 0.4 * line;
  const up = Math.min(2 * line, box[3] - y) + 0.6 * line;
  const [spot] = [
    [0, up],
    [0, -up],
    [across, 0],
    [-across, 0],
  ]
    .map(([dx, dy]) => ({ x: x + dx, y: y + dy }))
    .filter(isFree)
    .map((at) => ({ ...at, covered: busy.filter((other) => hits(at, other)).length }))
    .sort((a, b) => a.covered - b.covered);
  const looks = { text_color: DATA.colours.INK, background_fill_color: "#ffffffc0" };
  if (spot?.covered <= MOST_COVERED) labels.push({ ...spot, half, text, ...looks });
}

function drawLayer(layer, shapes) {
  const lit = shapes.filter(isLit);
  // Bokeh is slow to take in many tracks, so it gets them again only if their looks change.
  const state = layer.kind === "tracks" && shapes.map((x) => looksOf(x, lit.length)).join();
  if (state && state === layer.state) return;
  layer.state = state;
  const rows = shapes.map((shape) => rowOf(shape, lit.length)).sort((a, b) => a.level - b.level);
  const edge = (row) => ({ ...row, line_color: "white", line_width: row.line_width + 1 });
  layer.draw(
    layer.kind === "ways" ? [...rows.filter((row) => row.level).map(edge), ...rows] : rows,
  );
  const cells = new Set();
  if (layer.kind !== "tracks") layer.mark(lit.flatMap((shape) => marksOf(shape, cells)));
}

function redraw() {
  pixel = (X.end - X.start) / view.frame.bbox.width;
  const shapes = SHAPES.filter((x) => isOn(x) && (x.layer.kind === "tracks" || meetsView(x)));
  const ways = shapes.filter((shape) => isWay(shape) && isLit(shape));
  boost = Math.max(1, BOLD / ways.reduce((most, way) => Math.max(most, way.width), 1));
  for (const shape of shapes) shape.drawn = isWay(shape) ? [keepRight(shape)] : shape.rings;
  colourInView(ways.filter((way) => way.layer.name === "Routes" && way.drawn[0].spots.length));
  const labels = [];
  const busy = ways.flatMap((way) => way.drawn[0].spots);
  const isFirst = (layer) => layer.kind === "ways";
  for (const layer of [...DATA.layers].sort((a, b) => isFirst(a) - isFirst(b)).reverse()) {
    const own = shapes.filter((shape) => shape.layer === layer);
    drawLayer(layer, own);
    const labelled = own.filter((shape) => shape.label && isLit(shape));
    for (const shape of labelled.slice(0, MOST_LABELS)) addLabel(shape, labels, busy);
  }
  drawLabels(labels);
}

// The nearest of the shapes within so many pixels of a position. Wide and picked ones win.
function nearest(shapes, x, y, reach) {
  let best = null,
    least = reach;
  for (const shape of shapes) {
    const { box } = shape,
      margin = (reach + shape.aside * boost) * pixel;
    if (x < box[0] - margin || x > box[2] + margin || y < box[1] - margin || y > box[3] + margin)
      continue;
    const start =
      (shape.layer.kind === "tracks" ? 0 : (shape.width * boost) / 2 + 1) -
      (isLit(shape) ? 0 : reach / 2);
    for (const { xs, ys } of shape.drawn ?? []) {
      for (let i = 0; i < xs.length; i++) {
        const dx = (xs[i + 1] ?? xs[i]) - xs[i],
          dy = (ys[i + 1] ?? ys[i]) - ys[i];
        const along = ((x - xs[i]) * dx + (y - ys[i]) * dy) / (dx * dx + dy * dy) || 0,
          part = Math.min(1, Math.max(0, along));
        const off = Math.hypot(xs[i] + part * dx - x, ys[i] + part * dy - y) / pixel - start;
        if (off <= least) [best, least] = [shape, off];
      }
    }
  }
  return best;
}
