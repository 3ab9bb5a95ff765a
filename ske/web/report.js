const COLOURS = { precision: "#2e6fd8", recall: "#e08a00", f1: "#1c2430", trunk: "#e08a00", members: "#2e6fd8" };

function drawChart({ xLabel, currentX, series }) {
  const points = Object.values(series).flat();
  const createScale = (index, from, to) => {
    const values = points.map((point) => point[index]);
    const low = Math.min(...values), size = Math.max(...values) - low || 1;
    const step = [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(size / 5))).find((s) => size / s <= 5);
    const ticks = [];
    for (let k = Math.ceil(low / step); k * step <= low + size + 1e-9; k++) ticks.push(Number((k * step).toPrecision(6)));
    return Object.assign((value) => from + ((value - low) / size) * (to - from), { ticks });
  };
  const x = createScale(0, 46, 325), y = createScale(1, 165, 28);
  const createLine = (x1, y1, x2, y2, attributes) => createSvg("line", { x1, y1, x2, y2, stroke: "var(--line)", ...attributes });
  // "trunk 1" and "member 2" share a colour and a legend entry with the rest of their group.
  const getGroup = (name) => Object.keys(COLOURS).find((group) => name.startsWith(group)) ?? "members";
  const groups = [...new Set(Object.keys(series).map(getGroup))];
  return createSvg("svg", { viewBox: "0 0 340 205", role: "img" },
    y.ticks.flatMap((tick) => [createLine(46, y(tick), 325, y(tick)), createSvg("text", { x: 22, y: y(tick) + 4 }, tick)]),
    x.ticks.map((tick) => createSvg("text", { x: x(tick), y: 183 }, tick)),
    currentX === undefined ? [] : createLine(x(currentX), 24, x(currentX), 168, { stroke: "var(--muted)", "stroke-dasharray": 3 }),
    createSvg("text", { x: 185, y: 200 }, xLabel),
    groups.map((group, index) => createSvg("text", { x: 120 + 70 * index, y: 14, style: `fill: ${COLOURS[group]}` }, group.replace("f1", "F1"))),
    Object.entries(series).map(([name, seriesPoints]) => createSvg("polyline", {
      points: seriesPoints.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), fill: "none", stroke: COLOURS[getGroup(name)],
      "stroke-width": getGroup(name) === "members" ? 0.6 : 2,
    }, createSvg("title", {}, name))));
}

// The first click on a column sorts it in ascending order, and the next reverses it.
function sortTable(heading) {
  const { cellIndex } = heading, [body] = heading.closest("table").tBodies;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const cell of heading.parentElement.cells) cell.ariaSort = null;
  heading.ariaSort = sign === 1 ? "ascending" : "descending";
  const compareValues = cellIndex ? (a, b) => a - b : new Intl.Collator("zh").compare;
  body.append(...[...body.rows].sort((a, b) => sign * compareValues(a.cells[cellIndex].textContent, b.cells[cellIndex].textContent)));
}

for (const [id, chart] of Object.entries(CHARTS)) getElement(id).append(drawChart(chart));
for (const heading of document.querySelectorAll("#predicates th")) heading.onclick = () => sortTable(heading);
