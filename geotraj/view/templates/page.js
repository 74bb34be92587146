// The tables, charts and controls about the map, and the pick that joins them.
const ROWS = new Map([...document.querySelectorAll("tr[data-tag]")].map((row) => [row.dataset.tag, row]));
for (const shape of SHAPES) shape.row = ROWS.get(shape.tags[0]);
const UNITS = {"": 1, m: 1, km: 1000, s: 1, min: 60, h: 3600, days: 86400};
const element = (name, properties) => Object.assign(document.createElement(name), properties);

function amount(text) {
  const [, digits, unit = ""] = text.match(/^(-?[\d,]*\.?\d+)(?: (m|km|s|min|h|days))?$/) ?? [];
  return digits?.replaceAll(",", "") * UNITS[unit];
}

// Picks out the shapes that have one of the tags, or nothing.
function pick(tags, goThere) {
  for (const tag of picked?.tags ?? []) ROWS.get(tag).ariaSelected = null;
  picked = tags && Object.assign(new Set(), {tags: new Set(tags)});
  for (const shape of picked ? SHAPES : []) if (shape.tags.some((tag) => picked.tags.has(tag))) picked.add(shape);
  if (tags?.length === 1) ROWS.get(tags[0]).ariaSelected = "true";
  for (const draw of CHARTS) draw(tags?.length === 1 ? tags[0] : "");
  const lit = [...picked ?? []].filter((shape) => shape.rings.length), own = lit.filter((shape) => picked.tags.has(shape.tags[0]));
  const boxes = (own.length ? own : lit).map((shape) => shape.box);
  if (goThere && boxes.length) fit([Math.min, Math.min, Math.max, Math.max].map((most, i) => most(...boxes.map((box) => box[i]))), 90);
  soon();
}

function showAll() {
  for (const input of document.querySelectorAll("input[type=search]")) if (input.value) { input.value = ""; input.oninput(); }
  pick(null);
  fit(DATA.box);
}

for (const section of document.querySelectorAll("details[data-name]")) {
  const table = section.querySelector("table"), body = table.tBodies[0], rows = [...body.rows], heads = [...table.rows[0].cells];
  const search = section.querySelector("input"), isPickable = rows[0].dataset.tag;
  const stopAt = (row) => { for (const other of isPickable ? rows : []) other.tabIndex = other === row ? 0 : -1; };
  // A table too wide for its place wraps each row, with the name before each value.
  function fitTable() {
    if (!section.open) return;
    if (!table.dataset.ready) heads.forEach(prepare);
    table.dataset.ready = table.className = "ready";
    if (table.offsetWidth > table.parentNode.clientWidth) table.className = "wrapped";
  }
  function prepare(head, i) {
    const name = head.textContent, texts = new Map(rows.map((row) => [row, row.cells[i].textContent]));
    const isFigure = [...texts.values()].every((text) => text === "-" || !isNaN(amount(text)));
    for (const {cells} of [table.rows[0], ...rows]) { cells[i].dataset.name = name; cells[i].classList.toggle("figure", isFigure); }
    if (!isPickable) return;
    const keys = new Map(rows.map((row) => [row, isFigure ? amount(texts.get(row)) || 0 : texts.get(row)]));
    const compare = isFigure ? (a, b) => a - b : new Intl.Collator("en", {numeric: true}).compare;
    head.replaceChildren(element("button", {textContent: name, onclick() {
      const way = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = other !== head ? null : way > 0 ? "ascending" : "descending";
      body.append(...rows.sort((a, b) => way * compare(keys.get(a), keys.get(b))));
      stopAt(rows.find((row) => !row.hidden));
    }}));
  }
  section.ontoggle = fitTable;
  for (const event of ["resize", "afterprint"]) addEventListener(event, fitTable);
  fitTable();
  stopAt(rows[0]);
  const choose = (row) => pick(row.ariaSelected ? null : [row.dataset.tag], true);
  body.onclick = ({target}) => {
    const row = target.closest("tr[data-tag]");
    if (row) { stopAt(row); choose(row); byId("map").scrollIntoView({block: "nearest"}); }
  };
  body.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const shown = rows.filter((row) => !row.hidden), at = shown.indexOf(event.target);
    const next = {ArrowDown: shown[at + 1], ArrowUp: shown[at - 1], Home: shown[0], End: shown.at(-1)}[event.key];
    if (next) { stopAt(next); next.focus(); } else if (event.key === "Enter" || event.key === " ") choose(event.target);
    else return;
    event.preventDefault();
  };
  if (search) search.oninput = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) row.hidden = !words.every((word) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(word)));
    const found = rows.filter((row) => !row.hidden);
    section.querySelector("output").value = words.length ? `${found.length} of ${rows.length}` : "";
    stopAt(found[0]);
    pick(words.length && isPickable ? found.map((row) => row.dataset.tag) : null);
  };
}

const CHARTS = DATA.charts.map(({views, x_label, y_label, ticks, n_periods}) => {
  const [box, heading, place, keys] = [["div", "chart"], ["h2", ""], ["div", "plot"], ["div", "keys"]].map(([name, className]) => element(name, {className}));
  box.append(heading, place, keys);
  byId("charts").append(box);
  const chart = figure({x_axis_label: x_label, y_axis_label: y_label, outline_line_color: null, ...ticks && {x_range: [-1, n_periods], y_range: new Bokeh.DataRange1d({start: 0})}});
  chart.xgrid.visible = false;
  if (ticks) setTicks(chart.xaxes[0], Object.entries(ticks).map(([at, name]) => [+at, name]).filter((_, i) => place.clientWidth > 500 || i % 2 === 0));
  if (ticks) chart.yaxes[0].ticker.min_interval = 1;
  const drawBars = glyph(chart, "vbar", ["x", "bottom", "top", "fill_color"], {width: 0.85, line_color: null});
  const drawBands = glyph(chart, "patches", ["xs", "ys", "fill_color"], {fill_alpha: 0.15, line_color: null});
  const drawLines = glyph(chart, "multi_line", ["xs", "ys", "line_color"], {line_width: 2});
  Bokeh.Plotting.show(chart, place);
  return (tag) => {
    const [title, curves] = views[tag] ?? views[""];
    heading.textContent = title;
    keys.replaceChildren(...curves.map(([label, colour]) => { const key = element("span"); key.append(element("i", {style: `color:${colour}`}), label); return key; }));
    if (ticks) return drawBars(curves.flatMap(([, fill_color, xs, low, high]) => xs.map((x, i) => ({x, bottom: low[i], top: high[i], fill_color}))));
    drawLines(curves.map(([, line_color, xs, , , ys]) => ({xs, ys, line_color})));
    drawBands(curves.map(([, fill_color, xs, low, high]) => {
      const known = [...xs.keys()].filter((i) => !isNaN(low[i])), back = known.toReversed();
      return {xs: [...known, ...back].map((i) => xs[i]), ys: [...known.map((i) => low[i]), ...back.map((i) => high[i])], fill_color};
    }));
  };
});

let timer;
function soon() {
  clearTimeout(timer);
  byId("map").ariaBusy = "true";
  timer = setTimeout(() => { redraw(); byId("map").ariaBusy = "false"; }, 60);
}

// Says what lies under the pointer, and gives it.
function point(event) {
  const map = byId("map").getBoundingClientRect(), left = event.clientX - map.left, top = event.clientY - map.top, tip = byId("tip");
  const x = view.frame.x_scale.invert(left), y = view.frame.y_scale.invert(top);
  const shape = isInView(x, y) && shapeAt(x, y, event.pointerType === "touch" ? 16 : 7);
  sayPosition(x, y);
  tip.hidden = !shape;
  if (tip.shape !== shape) drawPointed(shape ? shape.drawn : []);
  if (!(tip.shape = shape)) return null;
  const names = [...shape.row.closest("table").rows[0].cells].map((cell) => cell.textContent);
  tip.textContent = names.map((name, i) => `${name} ${shape.row.cells[i].textContent}`).filter((line) => !line.endsWith(" -")).join("\n");
  tip.style.left = `${Math.max(0, left + 14 + tip.offsetWidth < map.width ? left + 14 : left - 14 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(top + 14, map.height - tip.offsetHeight))}px`;
  return shape;
}

function unpoint() {
  byId("tip").hidden = true;
  if (byId("tip").shape) drawPointed([]);
  byId("tip").shape = null;
}

Bokeh.Plotting.show(plot, byId("map")).then(async (shown) => {
  await (view = shown).ready;
  const map = byId("map"), move = (right, up, zoom = 1) => look(centre()[0] + right * pixel, centre()[1] + up * pixel, zoom * pixel);
  const keys = {ArrowLeft: [-80, 0], ArrowRight: [80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80], "+": [0, 0, 0.5], "=": [0, 0, 0.5], "-": [0, 0, 2]};
  for (const range of [X, Y]) range.change.connect(() => { unpoint(); soon(); });
  let size = view.frame.bbox.width;
  for (const side of [plot.properties.inner_width, plot.properties.inner_height]) {
    side.change.connect(() => { move(0, 0, size / view.frame.bbox.width); size = view.frame.bbox.width; });
  }
  map.onkeydown = (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(...keys[event.key]);
  };
  addEventListener("keydown", ({key}) => key === "Escape" && showAll());
  let pressed;
  map.addEventListener("pointerdown", (event) => { pressed = event; }, true);
  map.addEventListener("pointermove", (event) => event.buttons || point(event), true);
  map.addEventListener("pointerleave", (event) => { if (event.pointerType !== "touch") { unpoint(); sayPosition(...centre(), "centre "); } });
  map.addEventListener("pointerup", (event) => {
    if (!pressed || Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 6) return;
    const shape = point(event), rows = shape?.row?.closest(".rows");
    pick(shape ? [shape.tags[0]] : null);
    if (rows) rows.scrollTop = shape.row.offsetTop - rows.clientHeight / 2;
  }, true);
  byId("in").onclick = () => move(...keys["+"]);
  byId("out").onclick = () => move(...keys["-"]);
  byId("all").onclick = showAll;
  byId("switches").onchange = ({target}) => { DATA.layers.find((layer) => layer.name === target.value).shown = target.checked; soon(); };
  let tiles;
  byId("tiles")?.addEventListener("click", ({target}) => {
    if (tiles) tiles.visible = !tiles.visible;
    else {
      const tile_source = new Bokeh.WMTSTileSource({url: target.dataset.url.replace(/\{[xyz]\}/g, (name) => name.toUpperCase()), max_zoom: +target.dataset.zoom});
      plot.renderers = [tiles = new Bokeh.TileRenderer({tile_source, alpha: 0.6}), ...plot.renderers];
    }
    byId("credit").hidden = !(target.ariaPressed = tiles.visible);
  });
  showAll();
});
