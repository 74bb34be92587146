// Where on Earth the map is: the scale, north, the position and the degrees along its edges.
const { kind: PLANE, middle: MIDDLE, pole: POLE, radius: RADIUS, unit: UNIT } = DATA.plane;
const DEGREE = Math.PI / 180;
const TO_MERCATOR = [
  (lon) => lon * DEGREE * RADIUS,
  (lat) => Math.asinh(Math.tan(lat * DEGREE)) * RADIUS,
];
plot.xaxis.visible = plot.yaxis.visible = PLANE !== "polar";
byId("north").hidden = PLANE === "own";

function lonLat(x, y) {
  if (PLANE === "degrees") return [x / RADIUS / DEGREE, Math.atan(Math.sinh(y / RADIUS)) / DEGREE];
  const side = Math.sign(POLE),
    fromPole = Math.hypot(x, y) / RADIUS / DEGREE;
  return [MIDDLE + Math.atan2(x, -y * side) / DEGREE, POLE - side * fromPole];
}

function degrees(angle, sides, digits) {
  angle = +(angle - 360 * Math.round(angle / 360)).toFixed(digits);
  return `${Math.abs(angle)}°${angle % 180 ? sides[+(angle < 0)] : ""}`;
}

function roundBelow(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return +([5, 2].find((step) => step * power <= most) * power || power).toPrecision(1);
}

function sayPosition(x, y, what = "") {
  const [lon, lat] = lonLat(x, y),
    digits = Math.max(1, Math.ceil(Math.log10((RADIUS * DEGREE) / pixel)));
  const own = `${+x.toPrecision(7)}, ${+y.toPrecision(7)}`,
    placed = `${degrees(lat, "NS", digits)} ${degrees(lon, "EW", digits)}`;
  byId("position").textContent = what + (PLANE === "own" ? own : placed);
}

function sayWhere() {
  const [x, y] = centre(),
    { width, height } = view.frame.bbox;
  const metres = pixel * (PLANE === "degrees" ? Math.cos(lonLat(x, y)[1] * DEGREE) : (UNIT ?? 1)),
    round = roundBelow(140 * metres);
  byId("scale").style.width = `${round / metres}px`;
  byId("scale").textContent = !UNIT
    ? `${round} units`
    : round < 1000
      ? `${round} m`
      : `${round / 1000} km`;
  sayPosition(x, y, "centre ");
  if (PLANE === "polar")
    byId("north").lastChild.style.rotate = `${Math.atan2(-x * POLE, -y * POLE)}rad`;
  if (PLANE !== "degrees") return;
  const low = lonLat(X.start, Y.start),
    high = lonLat(X.end, Y.end);
  [plot.xaxes[0], plot.yaxes[0]].forEach((axis, i) => {
    const step = roundBelow(((high[i] - low[i]) * 190) / [width, height][i]),
      ticks = [];
    for (let at = Math.ceil(low[i] / step) * step; at < high[i]; at += step)
      ticks.push([TO_MERCATOR[i](at), degrees(at, ["EW", "NS"][i], 7)]);
    setTicks(axis, ticks);
  });
}
