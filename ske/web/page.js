// The page's inputs and its one pending request.
const SIZE_MESSAGE = `The server takes up to ${MAX_BODY_BYTES / 2 ** 20} MiB; split it, or use the command “ske extract”.`;

let requestController = new AbortController();

function setStatus(message, { isError = false } = {}) {
  getElement("status").textContent = message;
  getElement("status").className = isError ? "error" : "muted";
}

// Any change of input calls this, so a reply is only ever shown under the input that it is for.
function discardResult() {
  requestController.abort();
  requestController = new AbortController();
  getElement("result").hidden = true;
  setStatus("");
}

async function postBody(url, body, signal) {
  let response;
  try {
    response = await fetch(url, { method: "POST", body, signal });
  } catch {
    throw new Error("The server cannot be reached. Check that “ske serve” is running, and try again.");
  }
  const content = await response.json().catch(() => null);
  if (response.ok && content) return content;
  if (response.status === 503) throw new Error("The server is busy or shutting down. Try again in a few seconds.");
  if (typeof content?.detail === "string") throw new Error(`Nothing was extracted: ${content.detail}`);
  throw new Error(`The server sent no result (HTTP status ${response.status}). Check its log, and try again.`);
}

async function requestExtraction(url, body, fileName) {
  discardResult();
  const { signal } = requestController;
  setStatus(fileName ? `Extracting from ${fileName}…` : "Extracting…");
  try {
    if (body.size > MAX_BODY_BYTES) throw new Error(`${fileName ? `${fileName} is too large` : "The text is too long"}. ${SIZE_MESSAGE}`);
    const content = await postBody(url, body, signal);
    signal.throwIfAborted();
    const { texts, warnings } = fileName ? content : { texts: [content], warnings: [] };
    const tripleCount = showResult(texts, fileName ? `${fileName}.triples.json` : "triples.json");
    const summary = formatCount(tripleCount, "triple") + (fileName ? ` in ${fileName}` : "");
    const message = tripleCount ? summary : `${summary}. The model finds only the predicates below.`;
    setStatus([message, ...warnings].join("\n"), { isError: warnings.length > 0 });
    if (!tripleCount) getElement("schema").open = true;
  } catch (error) {
    if (!signal.aborted) setStatus(error.message, { isError: true });
  }
}

function extractText() {
  const json = JSON.stringify({ text: getElement("text").value.toWellFormed() });
  requestExtraction("extract", new Blob([json], { type: "application/json" }));
}

function extractDocument(file) {
  getElement("text").value = "";
  requestExtraction(`extract/document?${new URLSearchParams({ name: file.name })}`, file, file.name);
}

getElement("text").oninput = discardResult;
getElement("form").onsubmit = (event) => {
  event.preventDefault();
  extractText();
};
getElement("example").onclick = () => {
  getElement("text").value = EXAMPLE_TEXT;
  extractText();
};
getElement("open").onclick = () => getElement("file").click();
getElement("file").onchange = ({ target }) => {
  if (target.files.length) extractDocument(target.files[0]);
  target.value = ""; // or choosing the same file again would fire no event
};
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  const { files, items } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory) return extractDocument(files[0]);
  discardResult();
  setStatus("Drop one document at a time. The command “ske extract” takes several, and directories.", { isError: true });
};
