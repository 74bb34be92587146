// The tables: fitted to their place, sorted, searched, and their rows picked by mouse or key.
const ROWS = new Map(
  [...document.querySelectorAll("tr[data-tag]")].map((row) => [row.dataset.tag, row]),
);
for (const shape of SHAPES) shape.row = ROWS.get(shape.tags[0]);
const UNITS = { "": 1, m: 1, km: 1000, s: 1, min: 60, h: 3600, days: 86400 };
const isPlain = (event) => !(event.ctrlKey || event.metaKey || event.altKey);

function amount(text) {
  const [, digits, unit = ""] = text.match(/^(-?[\d,]*\.?\d+)(?: (\w+))?$/) ?? [];
  return digits?.replaceAll(",", "") * UNITS[unit];
}

// The rows that hold all the words. A whole figure, as in "12" or "mover 12", comes before parts.
function matching(rows, query) {
  const has = (row, test) =>
    [...row.cells].some((cell) => test(cell.textContent.toLowerCase(), cell.dataset.name));
  const exact = rows.filter((row) =>
    has(row, (text, name) => [text, `${name} ${text}`].includes(query)),
  );
  if (exact.length && /\d/.test(query)) return exact;
  return rows.filter((row) =>
    query.split(" ").every((word) => has(row, (text) => text.includes(word))),
  );
}

function setUpTable(section) {
  const table = section.querySelector("table"),
    search = section.querySelector("input");
  const body = table.tBodies[0],
    rows = [...body.rows],
    heads = [...table.rows[0].cells],
    isPickable = rows[0].dataset.tag;
  const shown = () => rows.filter((row) => !row.hidden);
  const tabTo = (row) =>
    isPickable && rows.forEach((other) => (other.tabIndex = other === row ? 0 : -1));
  const choose = (row) => pick(row.ariaCurrent ? null : [row.dataset.tag], true);

  heads.forEach((head, i) => {
    const name = head.textContent,
      text = (row) => row.cells[i].textContent;
    const isFigure = rows.every((row) => text(row) === "-" || !isNaN(amount(text(row))));
    for (const { cells } of table.rows) {
      cells[i].dataset.name = name;
      cells[i].className = isFigure ? "figure" : "";
    }
    function sort() {
      const way = head.ariaSort === "ascending" ? -1 : 1;
      const keys = new Map(rows.map((row) => [row, isFigure ? amount(text(row)) || 0 : text(row)]));
      const compare = isFigure
        ? (a, b) => a - b
        : new Intl.Collator("en", { numeric: true }).compare;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = way > 0 ? "ascending" : "descending";
      body.append(...rows.sort((a, b) => way * compare(keys.get(a), keys.get(b))));
      tabTo(shown()[0]);
    }
    if (isPickable) head.replaceChildren(element("button", { textContent: name, onclick: sort }));
  });
  tabTo(rows[0]);

  body.onclick = ({ target }) => {
    if (!isPickable || !target.closest("tr")) return;
    tabTo(target.closest("tr"));
    choose(target.closest("tr"));
    byId("map").scrollIntoView({ block: "nearest" });
  };
  body.onkeydown = (event) => {
    const listed = shown(),
      at = listed.indexOf(event.target);
    const next = {
      ArrowDown: listed[at + 1],
      ArrowUp: listed[at - 1],
      Home: listed[0],
      End: listed.at(-1),
    }[event.key];
    if (!isPlain(event) || !(next || ["Enter", " "].includes(event.key))) return;
    event.preventDefault();
    if (!next) return choose(event.target);
    tabTo(next);
    next.focus();
  };
  search?.addEventListener("input", () => {
    const query = search.value.toLowerCase().trim().replace(/\s+/g, " "),
      found = new Set(matching(rows, query));
    for (const row of rows) row.hidden = !found.has(row);
    section.querySelector("output").value = query && `${found.size} of ${rows.length}`;
    tabTo(shown()[0]);
    pick(query ? shown().map((row) => row.dataset.tag) : null);
  });
}

// A table too wide for its place wraps each row, with the name before each value.
function fitTable(section) {
  const table = section.querySelector("table");
  if (!section.open) return;
  if (!table.className) setUpTable(section);
  table.className = "whole";
  if (table.offsetWidth > table.parentNode.clientWidth) table.className = "wrapped";
}

for (const section of document.querySelectorAll("details[data-name]")) {
  fitTable(section);
  section.ontoggle = () => fitTable(section);
  addEventListener("resize", section.ontoggle);
}
