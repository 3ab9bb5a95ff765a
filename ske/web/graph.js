const MAX_GRAPH_EDGES = 200; // the force layout is quadratic
const MIN_READABLE_ZOOM = 0.85, MAX_INITIAL_ZOOM = 1.2, ZOOM_STEP = 1.4;
const NODE_FONT_SIZE = 14, NODE_LINE_CHARACTERS = 10, MAX_NODE_CHARACTERS = 40;

const graph = cytoscape({
  container: getElement("graph"),
  minZoom: 0.05,
  maxZoom: 3,
  autounselectify: true,
  boxSelectionEnabled: false,
  style: [
    { selector: "node, edge", style: { label: "data(label)", color: "#1c2430", "font-family": "sans-serif" } },
    { selector: "node", style: {
      shape: "round-rectangle", width: "data(width)", height: "data(height)", "background-color": "#ffe6b8",
      "font-size": NODE_FONT_SIZE, "text-valign": "center", "text-wrap": "wrap", "line-height": 1.2,
    } },
    { selector: "node[[outdegree > 0]]", style: { "background-color": "#d5e6ff" } },
    { selector: "edge", style: {
      width: 1.2, "curve-style": "bezier", "line-color": "#b4bcc9", "target-arrow-color": "#7d8899", "target-arrow-shape": "triangle",
      color: "#475467", "font-size": 13, "text-background-color": "#fff", "text-background-opacity": 1, "text-events": "yes",
    } },
    { selector: "edge.highlighted", style: { width: 2, "line-color": "#2e6fd8", "target-arrow-color": "#2e6fd8", "z-index": 1 } },
    { selector: ".dimmed", style: { opacity: 0.25 } },
  ],
});

const textMeasurer = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font: `${NODE_FONT_SIZE}px sans-serif` });

function createNodeData(id, name) {
  const characters = Array.from(name.replace(/\s+/g, " "));
  if (characters.length > MAX_NODE_CHARACTERS) characters.splice(MAX_NODE_CHARACTERS - 1, Infinity, "…");
  const lines = [""];
  // Lines break between words, and anywhere in Chinese.
  for (const word of characters.join("").match(/[!-~]+|./gu) ?? []) {
    if (lines.at(-1) && textMeasurer.measureText(lines.at(-1) + word).width > NODE_LINE_CHARACTERS * NODE_FONT_SIZE) lines.push("");
    lines[lines.length - 1] += word;
  }
  const width = Math.max(...lines.map((line) => textMeasurer.measureText(line).width)) + 14;
  return { id, name, label: lines.join("\n"), width, height: lines.length * NODE_FONT_SIZE * 1.2 + 8 };
}

// Draws the first MAX_GRAPH_EDGES distinct edges of `rows`.
function drawGraph(rows) {
  const nodes = new Map(), edges = new Map();
  for (const { triple, subjectId, objectId, edgeId } of rows) {
    if (edges.size === MAX_GRAPH_EDGES) break;
    if (!nodes.has(subjectId)) nodes.set(subjectId, createNodeData(subjectId, triple.subject));
    if (!nodes.has(objectId)) nodes.set(objectId, createNodeData(objectId, triple.object));
    edges.set(edgeId, { id: edgeId, source: subjectId, target: objectId, label: triple.predicate });
  }
  const edgeCount = new Set(rows.map((row) => row.edgeId)).size;
  getElement("graph-limit").textContent =
    edgeCount > edges.size ? `${edges.size} of ${edgeCount} edges are drawn; click a row of the table to draw its part.` : "";
  getElement("graph").classList.toggle("large", edges.size > 15);
  graph.elements().remove();
  graph.resize().add([...nodes.values(), ...edges.values()].map((data) => ({ data })));
  if (!edges.size) return;
  layOutGraph(graph);
  resetViewport();
}

// A graph that does not fit at a readable size is cropped instead of shrunk.
function resetViewport() {
  graph.fit(undefined, 8);
  const isCropped = graph.zoom() < MIN_READABLE_ZOOM;
  graph.zoom(Math.min(Math.max(graph.zoom(), MIN_READABLE_ZOOM), MAX_INITIAL_ZOOM));
  const { x1, y1, w, h } = graph.elements().boundingBox();
  const getDistance = (node) => Math.hypot(node.position("x") - x1 - w / 2, node.position("y") - y1 - h / 2);
  graph.center(isCropped ? graph.nodes().min(getDistance).ele : undefined);
}

function highlightEdges(edgeIds) {
  const edges = graph.edges().filter((edge) => edgeIds.has(edge.id()));
  graph.elements().removeClass("highlighted dimmed");
  if (edges.length) graph.elements().not(edges.addClass("highlighted").union(edges.connectedNodes())).addClass("dimmed");
}

function zoomGraph(factor) {
  graph.zoom({ level: graph.zoom() * factor, renderedPosition: { x: graph.width() / 2, y: graph.height() / 2 } });
}

graph.on("dragfree", "node", () => positionEdgeLabels(graph));
getElement("zoom-in").onclick = () => zoomGraph(ZOOM_STEP);
getElement("zoom-out").onclick = () => zoomGraph(1 / ZOOM_STEP);
getElement("fit").onclick = () => graph.fit(undefined, 8);
