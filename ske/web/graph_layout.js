// Cytoscape's force layout ignores edge labels, so these passes follow it and remove overlaps.
const AREA_PER_ELEMENT = 2600; // in square pixels, at the first attempt
const MAX_LAYOUT_ATTEMPTS = 24;
const LAYOUT_GROWTH = 1.07;
const SPIRAL_STEPS = 120;
// Positions along an edge, in order of preference: 0.5, 0.53, 0.47, ...
const LABEL_FRACTIONS = Array.from({ length: 27 }, (_, index) => 0.5 + 0.03 * Math.ceil(index / 2) * (index % 2 ? 1 : -1));

// A box is its centre (x, y) and its size (w, h).
const boxesOverlap = (a, b) => 2 * Math.abs(a.x - b.x) < a.w + b.w && 2 * Math.abs(a.y - b.y) < a.h + b.h;
const getNodeBox = (node, margin) => ({ ...node.position(), w: node.width() + 2 * margin, h: node.height() + 2 * margin });

// The separating axis test of a line segment and a box.
function segmentCrossesBox(start, end, box) {
  const dx = end.x - start.x, dy = end.y - start.y;
  const bounds = { x: start.x + dx / 2, y: start.y + dy / 2, w: Math.abs(dx), h: Math.abs(dy) };
  const distance = Math.abs(dx * (box.y - start.y) - dy * (box.x - start.x));
  return boxesOverlap(bounds, box) && 2 * distance < bounds.w * box.h + bounds.h * box.w;
}

// Moves each node to a free position on a spiral around its target. An edge that passes
// under a third node reads as two edges, so the position with the fewest of those wins.
function separateNodes(nodes, getTarget, gap) {
  const boxByNode = new Map(), segments = [];
  for (const node of nodes.sort((a, b) => b.degree() - a.degree())) {
    const target = getTarget(node), { w, h } = getNodeBox(node, 4), boxes = [...boxByNode.values()];
    const neighbours = node.neighborhood("node").map((neighbour) => boxByNode.get(neighbour)).filter(Boolean);
    let best, minCrossingCount = Infinity;
    for (let step = 0; !best || (minCrossingCount && step < SPIRAL_STEPS); step++) {
      const radius = 10 * Math.sqrt(step);
      const box = { x: target.x + radius * Math.cos(2.4 * step), y: target.y + radius * Math.sin(2.4 * step), w, h };
      const paddedBox = { x: box.x, y: box.y, w: w + gap, h: h + gap };
      if (boxes.some((other) => boxesOverlap(paddedBox, other))) continue;
      let crossingCount = segments.filter(([start, end]) => segmentCrossesBox(start, end, box)).length;
      for (const neighbour of neighbours) {
        crossingCount += boxes.filter((other) => other !== neighbour && segmentCrossesBox(box, neighbour, other)).length;
      }
      if (crossingCount < minCrossingCount) [best, minCrossingCount] = [box, crossingCount];
    }
    boxByNode.set(node, best);
    segments.push(...neighbours.map((neighbour) => [best, neighbour]));
    node.position({ x: best.x, y: best.y });
  }
}

function listLabelPositions(edge) {
  if (edge.isLoop()) return [edge.midpoint()];
  const start = edge.sourceEndpoint(), end = edge.targetEndpoint();
  const control = edge.controlPoints()?.[0] ?? { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 };
  const interpolate = (axis, t) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * end[axis];
  return LABEL_FRACTIONS.map((t) => ({ x: interpolate("x", t), y: interpolate("y", t) }));
}

// Slides each label along its edge to a free position. Returns false if any label has none.
function positionEdgeLabels(graph) {
  const boxes = graph.nodes().map((node) => getNodeBox(node, 3));
  const labels = graph.edges().map((edge) => {
    const positions = listLabelPositions(edge);
    const { w, h } = edge.boundingBox({ includeEdges: false, includeNodes: false, includeOverlays: false, includeUnderlays: false });
    const candidates = positions.map((position) => ({ ...position, w, h }));
    const freeCandidates = candidates.filter((box) => !boxes.some((other) => boxesOverlap(box, other)));
    return { edge, midpoint: edge.midpoint(), freeCandidates };
  });
  let isOverlapFree = true;
  graph.batch(() => {
    // The most constrained labels choose first.
    for (const { edge, midpoint, freeCandidates } of labels.sort((a, b) => a.freeCandidates.length - b.freeCandidates.length)) {
      const box = freeCandidates.find((candidate) => !boxes.some((other) => boxesOverlap(candidate, other)));
      if (box) boxes.push(box);
      else isOverlapFree = false;
      const { x, y } = box ?? midpoint;
      edge.style({ "text-margin-x": x - midpoint.x, "text-margin-y": y - midpoint.y });
    }
  });
  return isOverlapFree;
}

function layOutGraph(graph) {
  graph.layout({ name: "circle" }).run(); // a deterministic start
  graph.layout({ name: "cose", animate: false, numIter: 400, coolingFactor: 0.985, idealEdgeLength: 60, nodeRepulsion: 40000 }).run();
  const bounds = graph.nodes().boundingBox({ includeLabels: false });
  const origins = new Map(graph.nodes().map((node) => [node, { ...node.position() }]));
  const aspectRatio = graph.width() / graph.height();
  const height = Math.sqrt((AREA_PER_ELEMENT * graph.elements().length) / aspectRatio);
  for (let attempt = 0; attempt < MAX_LAYOUT_ATTEMPTS; attempt++) {
    const scale = LAYOUT_GROWTH ** attempt;
    const getTarget = (node) => ({
      x: ((origins.get(node).x - bounds.x1) / bounds.w) * height * aspectRatio * scale,
      y: ((origins.get(node).y - bounds.y1) / bounds.h) * height * scale,
    });
    graph.batch(() => separateNodes(graph.nodes(), getTarget, 28 + 4 * attempt));
    if (positionEdgeLabels(graph)) break;
  }
}
