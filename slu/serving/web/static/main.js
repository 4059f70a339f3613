// Keeps the page in step with the server.

import { fetchJson } from "./api.js";
import { renderAnswerRates, renderWordings } from "./insights.js";
import { renderExamples, setUpSpeaking } from "./speak.js";
import { renderUtterances } from "./utterances.js";
import { getElement, setAlert } from "./view.js";

const PAGE_SIZE = 20;
const POLL_INTERVAL_MS = 5000;

const filter = getElement("filter");
const search = getElement("search");
const list = getElement("utterances");
let model;
let offset = 0;
let summaryJson;
let lastRequestId = 0;

async function refreshModel() {
  model = await fetchJson("model");
  getElement("model-version").textContent = model.version;
  getElement("no-log").hidden = model.has_log;
  renderExamples(model);
}

async function refreshSummary() {
  const summary = await fetchJson("log/summary", { utc_offset_minutes: -new Date().getTimezoneOffset() });
  getElement("insights").hidden = getElement("log").hidden = false;
  if (JSON.stringify(summary) === summaryJson) return;
  summaryJson = JSON.stringify(summary);
  renderAnswerRates(summary.answer_rates);
  renderWordings(summary.missing_wordings, model.has_grammar, showWording);
  getElement("log-size").textContent =
    `${summary.reviewed_count.toLocaleString()} of ${summary.utterance_count.toLocaleString()} reviewed · ` +
    `${summary.megabytes.toFixed(1)} of ${summary.max_megabytes.toLocaleString()} MB`;
  getElement("speakers").replaceChildren(...summary.speakers.map((name) => new Option(name)));
  setAlert("log-failure", summary.failure && `New utterances are not being logged: ${summary.failure}.`);
}

async function refreshUtterances() {
  const requestId = ++lastRequestId;
  const query = { show: filter.value, search: search.value, offset, limit: PAGE_SIZE };
  const { total_count: totalCount, utterances } = await fetchJson("log/utterances", query);
  if (requestId !== lastRequestId) return;
  if (offset && !utterances.length) {
    offset = Math.max(0, Math.ceil(totalCount / PAGE_SIZE) - 1) * PAGE_SIZE;
    return refreshUtterances();
  }
  renderUtterances(utterances, () => model, refreshPage);
  const isFiltered = filter.value !== "all" || search.value;
  getElement("log-empty").hidden = totalCount > 0;
  getElement("log-empty").textContent = isFiltered ? "No utterance matches." : "The log is empty. Say something above.";
  getElement("pages").hidden = totalCount <= PAGE_SIZE;
  getElement("page-range").textContent = `${offset + 1}–${offset + utterances.length} of ${totalCount.toLocaleString()}`;
  getElement("newer").disabled = !offset;
  getElement("older").disabled = offset + PAGE_SIZE >= totalCount;
}

async function refreshPage(includeUtterances = true) {
  try {
    await refreshModel();
    if (model.has_log) await Promise.all([refreshSummary(), includeUtterances && refreshUtterances()]);
    setAlert("page-error", null);
  } catch (error) {
    setAlert("page-error", error.message);
  }
}

/** Leave the rows alone during a review: a new one would move another under the pointer, just before a click. */
function refreshInBackground() {
  const isReviewing = list.matches(":hover, :focus-within") || getElement("correction").open;
  return refreshPage(!isReviewing);
}

async function pollServer() {
  if (!document.hidden) await refreshInBackground();
  setTimeout(pollServer, POLL_INTERVAL_MS);
}

function showPage(newOffset) {
  offset = newOffset;
  refreshUtterances().catch((error) => setAlert("page-error", error.message));
}

function turnPage(step) {
  showPage(Math.max(0, offset + step * PAGE_SIZE));
  getElement("log-title").focus();
}

function showWording(text) {
  filter.value = "all";
  search.value = text;
  showPage(0);
  getElement("log-title").focus();
}

filter.addEventListener("change", () => showPage(0));
search.addEventListener("input", () => showPage(0));
getElement("newer").addEventListener("click", () => turnPage(-1));
getElement("older").addEventListener("click", () => turnPage(1));
setUpSpeaking(refreshInBackground);
refreshPage().then(() => setTimeout(pollServer, POLL_INTERVAL_MS));
