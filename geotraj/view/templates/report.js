"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const numbers = (text) => text.split(" ").map(Number);
const map = byId("map"), ground = byId("ground");
const { width, height } = ground.viewBox.baseVal;
const MOST_ZOOM = 500;

// The view: its upper left corner as shares of the whole map, and how far it is zoomed in.
let left = 0, upper = 0, zoom = 1;

const pins = all("#pins > svg").map((pin) => ({
  pin,
  x: parseFloat(pin.getAttribute("x")) / 100,
  y: parseFloat(pin.getAttribute("y")) / 100,
}));
const routes = all(".route").map((group) => ({
  lines: all("polyline", group),
  exact: numbers(group.dataset.true),
  aside: numbers(group.lastElementChild.getAttribute("points")),
}));

function draw() {
  ground.setAttribute("viewBox", [left * width, upper * height, width / zoom, height / zoom].join(" "));
  map.classList.toggle("zoomed", zoom > 1);
  for (const { pin, x, y } of pins) {
    pin.setAttribute("x", `${100 * (x - left) * zoom}%`);
    pin.setAttribute("y", `${100 * (y - upper) * zoom}%`);
  }
  // A route is drawn just right of its path: by as many pixels whatever the zoom.
  const point = getComputedStyle(map).getPropertyValue("--point");
  const share = (point * width) / map.dataset.grid / (map.clientWidth || 1) / zoom;
  for (const { lines, exact, aside } of routes) {
    const points = exact.map((value, i) => value + (aside[i] - value) * share).join(" ");
    for (const line of lines) line.setAttribute("points", points);
  }
  drawScale(map.dataset.across / zoom);
}

function drawScale(across) {
  const power = 10 ** Math.floor(Math.log10(across / 5));
  const length = power * ([5, 2].find((step) => step * power <= across / 5) || 1);
  const [value, unit] = !("metres" in map.dataset) ? [length, "units"]
    : length >= 1000 ? [length / 1000, "km"] : [length, "m"];
  const scale = byId("scale"), figure = value.toLocaleString("en", { maximumSignificantDigits: 1 });
  scale.style.width = `${(100 * length) / across}%`;
  scale.textContent = scale.textContent.replace(/^\S+ \S+/, `${figure} ${unit}`);
}

// Zoom about a place given as shares of the view.
function zoomBy(factor, x = 0.5, y = 0.5) {
  const next = Math.min(MOST_ZOOM, Math.max(0.25, zoom * factor));
  left += x / zoom - x / next;
  upper += y / zoom - y / next;
  zoom = next;
  draw();
}

function showAll() {
  [left, upper, zoom] = [0, 0, 1];
  draw();
}

function showRoute(route) {
  const box = ground.querySelector(`.route[data-route="${route}"]`).getBBox();
  zoom = Math.min(MOST_ZOOM, Math.max(1, 0.7 / Math.max(box.width / width, box.height / height)));
  if (zoom < 2) return showAll();
  left = (box.x + box.width / 2) / width - 0.5 / zoom;
  upper = (box.y + box.height / 2) / height - 0.5 / zoom;
  draw();
}

function place(event) {
  const box = map.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
}

// The picked route stays lit; another is lit while the pointer or the focus is on its row.
let picked;
function light(route = picked) {
  map.classList.toggle("picking", route !== undefined);
  for (const part of all("[data-route]")) part.classList.toggle("lit", part.dataset.route === route);
}

function pick(route) {
  picked = route === picked ? undefined : route;
  light();
}

for (const row of all(".routes tbody tr")) {
  const { route } = row.dataset;
  row.tabIndex = 0;
  row.onmouseenter = row.onfocus = () => light(route);
  row.onmouseleave = row.onblur = () => light();
  row.onkeydown = (event) => event.key === "Enter" && row.click();
  row.onclick = () => {
    pick(route);
    if (picked) showRoute(route); else showAll();
    map.scrollIntoView({ block: "nearest" });
  };
}

const pointers = new Map();
let dragged = 0;
map.onpointerdown = (event) => {
  pointers.set(event.pointerId, event);
  dragged = 0;
};
window.onpointerup = window.onpointercancel = (event) => pointers.delete(event.pointerId);
window.onpointermove = (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  pointers.set(event.pointerId, event);
  dragged += apart(event, before);
  if (other) return zoomBy(apart(event, other) / apart(before, other) || 1, ...place(other));
  const [from, to] = [place(before), place(event)];
  left -= (to[0] - from[0]) / zoom;
  upper -= (to[1] - from[1]) / zoom;
  draw();
};
map.onclick = ({ target }) => {
  if (dragged < 4 && !target.closest("button")) pick(target.closest("[data-route]")?.dataset.route);
};
ground.ondblclick = (event) => zoomBy(2, ...place(event));
map.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150), ...place(event));
}, { passive: false });

byId("in").onclick = () => zoomBy(2);
byId("out").onclick = () => zoomBy(0.5);
byId("all").onclick = showAll;
byId("buttons").hidden = byId("hint").hidden = false;
window.onresize = draw;
draw();
