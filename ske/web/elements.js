// Strings are appended as text nodes, so they are never parsed as markup.
function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}
const createHtml = (tag, attributes, ...children) => populateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const getElement = (id) => document.getElementById(id);
const setChildren = (id, children) => getElement(id).replaceChildren(populateElement(new DocumentFragment(), {}, children));
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Wraps the entities in <mark> elements. Spans index code points, not UTF-16 units.
function highlightEntities(text, triples) {
  const characters = Array.from(text);
  const roles = characters.map(() => "");
  for (const role of ["subject", "object"]) {
    for (const triple of triples) {
      const [start, end] = triple[role + "_span"] ?? [0, 0];
      for (let index = start; index < Math.min(end, roles.length); index++) if (!roles[index].includes(role)) roles[index] += " " + role;
    }
  }
  const parts = [];
  for (let start = 0, end = 1; start < characters.length; end++) {
    if (roles[end] === roles[start]) continue;
    const part = characters.slice(start, end).join("");
    parts.push(roles[start] ? createHtml("mark", { class: roles[start].trim() }, part) : part);
    start = end;
  }
  return createHtml("div", { class: "text", lang: "zh" }, parts);
}
