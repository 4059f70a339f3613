// The answer rate over time, and the wordings that the grammar lacks.

import { createElement, formatPercent, getElement } from "./view.js";

const OUTCOMES = ["answered", "wrong", "abstained"];
const TIME_FORMATS = { hour: { weekday: "short", hour: "numeric" }, day: { month: "short", day: "numeric" } };

const countUtterances = (period) => period.answered + period.wrong + period.abstained;

export function renderAnswerRates({ unit, periods }) {
  const totals = Object.fromEntries(OUTCOMES.map((name) => [name, periods.reduce((sum, row) => sum + row[name], 0)]));
  const totalCount = countUtterances(totals);
  getElement("rate-figure").hidden = !totalCount;
  getElement("rate-value").textContent = totalCount ? formatPercent(totals.answered / totalCount) : "";
  getElement("rate-caption").textContent = totalCount
    ? `${totals.answered.toLocaleString()} of ${totalCount.toLocaleString()} utterances, by ${unit}`
    : "It appears after the first utterance.";
  if (!totalCount) return;
  const formatStart = (period) => new Date(period.start).toLocaleString([], TIME_FORMATS[unit]);
  getElement("rate-chart").replaceChildren(...periods.map((period) => createBar(period, formatStart(period))));
  getElement("rate-start").textContent = formatStart(periods[0]);
  getElement("rate-end").textContent = periods.length > 1 ? formatStart(periods.at(-1)) : "";
}

function createBar(period, name) {
  const title = `${name}: ${OUTCOMES.map((outcome) => `${period[outcome]} ${outcome}`).join(", ")}`;
  const segments = OUTCOMES.map((outcome) => {
    const segment = createElement("span", { className: outcome });
    segment.style.flexGrow = period[outcome];
    return segment;
  });
  return createElement("li", { title, ariaLabel: title }, ...segments);
}

export function renderWordings(wordings, hasGrammar, onSelect) {
  let caption = "Add the ones that are commands to your sentences.";
  if (!wordings.length) caption = hasGrammar ? "None so far." : "This model has no grammar.";
  getElement("wordings-caption").textContent = caption;
  const items = wordings.map(({ text, count }) => {
    const button = createElement(
      "button",
      { type: "button", title: "Show in the log", onclick: () => onSelect(text) },
      createElement("span", { dir: "auto" }, text),
      createElement("span", { className: "chip" }, `${count}×`),
    );
    return createElement("li", {}, button);
  });
  getElement("wordings").replaceChildren(...items);
}
