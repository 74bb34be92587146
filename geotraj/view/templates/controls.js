// What the reader does to the map, and the pick that joins it to the tables and charts.
const map = byId("map"),
  tip = byId("tip");
const MOVES = {
  ArrowLeft: [-80, 0],
  ArrowRight: [80, 0],
  ArrowUp: [0, 80],
  ArrowDown: [0, -80],
  "+": [0, 0, 0.5],
  "=": [0, 0, 0.5],
  "-": [0, 0, 2],
};
let timer, pressed, pointed, tiles;

function redrawSoon() {
  clearTimeout(timer);
  map.ariaBusy = true;
  timer = setTimeout(() => {
    redraw();
    sayWhere();
    map.ariaBusy = false;
  }, 50);
}

function move(right, up, zoom = 1) {
  const [x, y] = centre();
  look(x + right * pixel, y + up * pixel, zoom * pixel);
}

// Picks out the shapes that have one of the tags, or with null nothing.
function pick(tags, goThere) {
  const only = tags?.length === 1 ? tags[0] : "",
    chosen = new Set(tags);
  for (const tag of picked?.tags ?? []) ROWS.get(tag).ariaCurrent = null;
  if (only) ROWS.get(only).ariaCurrent = true;
  const shapes = SHAPES.filter(
    (shape) => shape.rings.length && shape.tags.some((tag) => chosen.has(tag)),
  );
  const own = shapes.filter((shape) => chosen.has(shape.tags[0]));
  const left = only && own[0]?.layer.name === "Deviations" && own[0].tags[1]; // The route it left.
  shapes.push(...SHAPES.filter((shape) => shape.tags[0] === left));
  picked = tags && Object.assign(new Set(shapes), { tags: chosen, hasWay: shapes.some(isWay) });
  for (const draw of CHARTS) draw(only);
  if (goThere && shapes.length) fit(around((own.length ? own : shapes).map((x) => x.box)), 90);
  redrawSoon();
}

function showAll() {
  for (const search of document.querySelectorAll("input[type=search]")) {
    if (!search.value) continue;
    search.value = "";
    search.dispatchEvent(new Event("input"));
  }
  pick(null);
  fit(DATA.box, 0);
}

function factsOf({ row }) {
  const names = row.closest("table").rows[0].cells;
  const facts = [...row.cells].map((cell, i) => `${names[i].textContent} ${cell.textContent}`);
  return element("div", { textContent: facts.filter((fact) => !fact.endsWith(" -")).join("\n") });
}

// Says what lies under a pointer, and which track lies under that. With no pointer, says nothing.
function point(event) {
  const box = map.getBoundingClientRect();
  const [left, top] = [event?.clientX - box.left, event?.clientY - box.top];
  const [x, y] = [view.frame.x_scale.invert(left), view.frame.y_scale.invert(top)];
  const shapes = isInView(x, y) ? SHAPES.filter(isOn) : [];
  const reach = event?.pointerType === "touch" ? 16 : 7;
  const shape = nearest(shapes, x, y, reach);
  const track = nearest(
    shapes.filter((other) => other.layer.kind === "tracks"),
    x,
    y,
    reach,
  );
  if (shape !== pointed) drawPointed(shape?.drawn ?? []);
  sayPosition(...(event ? [x, y] : [...centre(), "centre "]));
  tip.hidden = !(pointed = shape);
  if (!shape) return;
  tip.replaceChildren(...[...new Set([shape, track ?? shape])].map(factsOf));
  tip.style.left = 0;
  const isRoom = left + 14 + tip.offsetWidth < box.width;
  tip.style.left = `${Math.max(0, isRoom ? left + 14 : left - 14 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(top + 14, box.height - tip.offsetHeight))}px`;
}

function pickPointed(event) {
  if (!pressed || Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) > 6)
    return;
  point(event);
  pick(pointed && [pointed.tags[0]]);
  const rows = pointed?.row.closest(".rows");
  if (rows) rows.scrollTop = pointed.row.offsetTop - rows.clientHeight / 2;
}

// Bokeh fetches tiles only while it draws them, so these make no request until they are shown.
function addHiddenTiles({ url, zoom }) {
  url = url.replace(/\{[xyz]\}/g, (name) => name.toUpperCase());
  const tile_source = new Bokeh.WMTSTileSource({ url, max_zoom: +zoom });
  tiles = new Bokeh.TileRenderer({ tile_source, alpha: 0.6, visible: false });
  plot.renderers = [tiles, ...plot.renderers];
}

function switchTiles({ target }) {
  target.ariaPressed = tiles.visible = target.ariaPressed === "false";
  byId("credit").hidden = !tiles.visible;
}

// A canvas is not drawn again for print, so each keeps its size and shrinks to the paper.
const CANVASES = [map.parentNode, byId("charts")],
  PAPER_WIDTH = 680;
addEventListener("beforeprint", () => {
  for (const box of CANVASES)
    box.style = `width:${box.offsetWidth}px;zoom:${Math.min(1, PAPER_WIDTH / box.offsetWidth)}`;
  map.style.height = `${view.bbox.height}px`;
});
addEventListener("afterprint", () => [map, ...CANVASES].forEach((box) => (box.style = "")));

// Never await `view.ready`: on a busy machine Bokeh can drop a paint's promise for good.
Bokeh.Plotting.show(plot, map).then((shown) => {
  view = shown;
  showAll();
  for (const range of [X, Y]) range.change.connect(() => [point(), redrawSoon()]);
  for (const side of [plot.properties.inner_width, plot.properties.inner_height]) {
    side.change.connect(() => look(...centre(), (X.end - X.start) / view.frame.bbox.width));
  }
  map.onkeydown = (event) => {
    if (!(event.key in MOVES && isPlain(event))) return;
    event.preventDefault();
    move(...MOVES[event.key]);
  };
  addEventListener("keydown", ({ key }) => key === "Escape" && showAll());
  map.addEventListener("pointerdown", (event) => (pressed = event), true);
  map.addEventListener("pointermove", (event) => event.buttons || point(event), true);
  map.addEventListener("pointerup", pickPointed, true);
  map.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point());
  byId("in").onclick = () => move(...MOVES["+"]);
  byId("out").onclick = () => move(...MOVES["-"]);
  byId("all").onclick = showAll;
  byId("tiles")?.addEventListener("click", switchTiles);
  byId("switches").onchange = ({ target }) => {
    DATA.layers.find((layer) => layer.name === target.value).shown = target.checked;
    redrawSoon();
  };
  if (byId("tiles")) addHiddenTiles(byId("tiles").dataset); // Any sooner, and it is never shown.
});
