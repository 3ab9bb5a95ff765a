// The result of one request: its graph, its table and the sentences of the selection.
const SENTENCE_TERMINATORS = "。！？\n";
const MAX_CONTEXT_CHARACTERS = 150; // on each side of a triple

let resultRows = []; // one for each triple, in the order of the text

// Names that differ only in width or spacing are one node. A space between digits is significant.
const getNodeId = (name) => "node " + name
  .replace(/[\uff00-\uffef]+/g, (variants) => variants.normalize("NFKC"))
  .replace(/\s+/g, " ").replace(/(?<!\d) | (?!\d)/g, "");
const formatObject = (triple) => [triple.object, ...(triple.slots ?? []).map((slot) => `${slot.name}: ${slot.value}`)].join(", ");
const formatSource = ({ path, ...position }) => [path, ...Object.entries(position).map((entry) => entry.join(" "))].join(", ");

function findSentenceSpan(characters, spans) {
  let start = Math.min(...spans.flat()), end = Math.max(...spans.flat());
  const minStart = Math.max(start - MAX_CONTEXT_CHARACTERS, 0), maxEnd = Math.min(end + MAX_CONTEXT_CHARACTERS, characters.length);
  while (start > minStart && !SENTENCE_TERMINATORS.includes(characters[start - 1])) start--;
  while (end < maxEnd && !SENTENCE_TERMINATORS.includes(characters[end - 1])) end++;
  return [start, end];
}

function buildRows({ text, spo_list: triples, source }, textIndex) {
  const characters = Array.from(text);
  const rows = triples.map((triple) => {
    const knownSpans = [triple.subject_span, triple.object_span].filter(Boolean);
    const spans = knownSpans.length ? knownSpans : [[0, characters.length]];
    const starts = spans.map(([start]) => start);
    const subjectId = getNodeId(triple.subject), objectId = getNodeId(triple.object);
    return {
      triple, characters, source, textIndex, subjectId, objectId,
      edgeId: JSON.stringify([subjectId, triple.predicate, objectId]),
      sentenceSpan: findSentenceSpan(characters, spans),
      firstStart: Math.min(...starts),
      lastStart: Math.max(...starts),
    };
  });
  return rows.sort((a, b) => a.firstStart - b.firstStart || a.lastStart - b.lastStart);
}

function createSentenceElement(rows) {
  const { characters, source, sentenceSpan: [start, end] } = rows[0];
  const shiftSpan = (span) => span?.map((index) => index - start);
  const triples = rows.map(({ triple }) => ({ subject_span: shiftSpan(triple.subject_span), object_span: shiftSpan(triple.object_span) }));
  const sentence = highlightEntities(characters.slice(start, end).join("").trimEnd(), triples);
  return createHtml("div", { class: "sentence" }, sentence, source ? createHtml("div", { class: "muted" }, formatSource(source)) : []);
}

function selectRows(title, isSelected) {
  const rows = resultRows.filter(isSelected);
  for (const row of resultRows) row.element.classList.toggle("selected", isSelected(row));
  highlightEdges(new Set(rows.map((row) => row.edgeId)));
  const rowsBySentence = Map.groupBy(rows, (row) => `${row.textIndex} ${row.sentenceSpan}`);
  getElement("evidence-title").textContent = title;
  setChildren("evidence-sentences", [...rowsBySentence.values()].map(createSentenceElement));
  getElement("evidence").hidden = !rows.length;
}

const clearSelection = () => selectRows("", () => false);

function selectEdge(edgeId) {
  const edge = graph.getElementById(edgeId);
  selectRows(`${edge.source().data("name")} · ${edge.data("label")} · ${edge.target().data("name")}`, (row) => row.edgeId === edgeId);
}

function revealRow(row) {
  if (graph.getElementById(row.edgeId).empty()) {
    const index = resultRows.indexOf(row);
    drawGraph([...resultRows.slice(index), ...resultRows.slice(0, index)]);
  }
  graph.center(graph.getElementById(row.edgeId));
  selectEdge(row.edgeId);
}

function createRowElement(row) {
  const { triple } = row;
  const createCell = (value, attributes = {}) => createHtml("td", attributes, String(value ?? ""));
  const element = createHtml("tr", { tabindex: 0 },
    [triple.subject, triple.predicate, formatObject(triple)].map((value) => createCell(value)),
    [triple.votes, triple.probability].map((value) => createCell(value, { class: "optional" })),
    createCell(triple.confidence));
  element.onclick = () => revealRow(row);
  element.onkeydown = (event) => { if (event.key === "Enter") revealRow(row); };
  return element;
}

function downloadResult(sentences, fileName) {
  const blob = new Blob(sentences.map((sentence) => JSON.stringify(sentence) + "\n"), { type: "application/json" });
  const url = URL.createObjectURL(blob);
  createHtml("a", { href: url, download: fileName }).click();
  URL.revokeObjectURL(url);
}

// Returns the number of triples.
function showResult(sentences, downloadName) {
  resultRows = sentences.flatMap(buildRows);
  for (const row of resultRows) row.element = createRowElement(row);
  setChildren("triples", resultRows.map((row) => row.element));
  setChildren("marked", sentences.map((sentence) => highlightEntities(sentence.text, sentence.spo_list)));
  getElement("download").onclick = () => downloadResult(sentences, downloadName);
  getElement("result").hidden = false;
  getElement("graph-section").hidden = !resultRows.length;
  drawGraph(resultRows);
  clearSelection();
  return resultRows.length;
}

graph.on("tap", ({ target }) => {
  if (target === graph) clearSelection();
  else if (target.isEdge()) selectEdge(target.id());
  else selectRows(target.data("name"), (row) => [row.subjectId, row.objectId].includes(target.id()));
});
getElement("close").onclick = clearSelection;
