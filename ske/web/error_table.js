// The report's errors. The filters are stored in the URL's fragment only, so Back restores them.
const PAGE_SIZE = 20;
const FILTER_NAMES = ["kind", "predicate"];

const matchesFilters = (error, { kind, predicate }) =>
  (!kind || error.kind === kind) && (!predicate || [error.predicted?.predicate, error.gold?.predicate].includes(predicate));
const getFilters = () => Object.fromEntries(FILTER_NAMES.map((name) => [name, getElement(name).value]));

function createTripleCell(error, side) {
  if (!error[side]) return createHtml("td", {});
  const { triple, votes, mean_score: meanScore, rule } = error[side];
  const voteCaption = formatCount(votes, "vote") + (meanScore === null ? "" : `, mean score ${meanScore.toFixed(2)}`);
  const ruleCaption = rule ? `, then ${side === "gold" ? "removed by " : ""}the rule “${rule}”` : "";
  return createHtml("td", { "data-side": side }, triple, createHtml("div", { class: "muted" }, voteCaption + ruleCaption));
}

function createTextCell(error) {
  if (error.kind !== "boundary") return createHtml("td", {}, highlightEntities(error.text, [error.predicted ?? error.gold]));
  return createHtml("td", {}, ["predicted", "gold"].flatMap((side) =>
    [createHtml("div", { class: "muted" }, side), highlightEntities(error.text, [error[side]])]));
}

function showErrors(count) {
  const filters = getFilters(), matching = ERRORS.filter((error) => matchesFilters(error, filters));
  setChildren("error-rows", matching.slice(0, count).map((error) => createHtml("tr", {},
    createHtml("td", {}, error.kind), createTextCell(error), createTripleCell(error, "predicted"), createTripleCell(error, "gold"))));
  getElement("count").textContent = `${Math.min(count, matching.length)} of ${matching.length}`;
  getElement("more").hidden = count >= matching.length;
  getElement("more").onclick = () => showErrors(count + 5 * PAGE_SIZE);
}

function applyFilters() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const name of FILTER_NAMES) {
    const menu = getElement(name);
    menu.value = parameters.get(name) ?? "";
    if (menu.selectedIndex < 0) menu.value = ""; // a link into another run's report
  }
  for (const name of FILTER_NAMES) {
    for (const option of getElement(name).options) {
      const filters = { ...getFilters(), [name]: option.value };
      option.text = `${option.value || `every ${name}`} (${ERRORS.filter((error) => matchesFilters(error, filters)).length})`;
    }
  }
  showErrors(PAGE_SIZE);
}

function setFragment(fragment) {
  history.pushState(null, "", fragment);
  applyFilters();
}

for (const name of FILTER_NAMES) getElement(name).onchange = () => setFragment(`#${new URLSearchParams(getFilters())}`);
for (const link of document.querySelectorAll("#predicates a")) {
  link.onclick = (event) => {
    event.preventDefault();
    setFragment(link.hash);
    getElement("errors").scrollIntoView();
  };
}
window.onpopstate = window.onpageshow = applyFilters;
