// The rows of the log, and their actions.

import { saveLabel, sendRequest } from "./api.js";
import { openCorrection } from "./correction.js";
import { togglePlayback } from "./player.js";
import { createAnswerRow, createBadge, createChipRow, createCommandChips, createDetail, createNote } from "./view.js";
import { createTranscript, getElement, OUT_OF_SCOPE, showToast } from "./view.js";

const list = getElement("utterances");
const getSpeaker = (utterance) => getElement("speaker").value.trim() || utterance.speaker;

// Each resolves to a message if it changed the log.
const ACTIONS = {
  play: (utterance, button) => togglePlayback(utterance, button),
  async confirm(utterance) {
    await saveLabel(utterance, { action: "confirm", speaker: getSpeaker(utterance) });
    return "Confirmed.";
  },
  async correct(utterance, _, model) {
    return (await openCorrection(utterance, model, getSpeaker(utterance))) && "Saved.";
  },
  async reject(utterance) {
    await saveLabel(utterance, { action: "correct", intent: OUT_OF_SCOPE, speaker: getSpeaker(utterance) });
    return "Marked as not a command.";
  },
  async clear(utterance) {
    await saveLabel(utterance, { action: "clear" });
    return "The label was removed.";
  },
  async delete(utterance) {
    if (!confirm("Delete this recording and its label? This cannot be undone.")) return null;
    await sendRequest(`log/utterances/${utterance.id}`, { method: "DELETE" });
    return "Deleted.";
  },
};

/** Show `utterances`. A row that has not changed keeps its element, and so its focus and playback state. */
export function renderUtterances(utterances, getModel, onChange) {
  const focusedIndex = [...list.children].findIndex((item) => item.contains(document.activeElement));
  const oldItems = new Map([...list.children].map((item) => [item.dataset.key, item]));
  const items = utterances.map((row) => oldItems.get(JSON.stringify(row)) ?? createItem(row, getModel, onChange));
  for (const item of oldItems.values()) if (!items.includes(item)) item.remove();
  items.forEach((item, index) => {
    if (list.children[index] !== item) list.insertBefore(item, list.children[index] ?? null);
  });
  if (focusedIndex >= 0 && !list.contains(document.activeElement)) {
    const nextItem = items[Math.min(focusedIndex, items.length - 1)];
    (nextItem?.querySelector("button") ?? getElement("log-title")).focus({ preventScroll: true });
  }
}

function createItem(utterance, getModel, onChange) {
  const { answer, label } = utterance;
  const item = getElement("utterance-template").content.firstElementChild.cloneNode(true);
  item.dataset.key = JSON.stringify(utterance);
  item.querySelector(".content").append(...createContent(utterance).filter(Boolean));
  item.querySelector(".content").id = utterance.id;
  const isHidden = { confirm: !answer || label, reject: label, clear: !label };
  for (const button of item.querySelectorAll("button")) {
    button.hidden = Boolean(isHidden[button.dataset.action]);
    button.setAttribute("aria-describedby", utterance.id);
    button.addEventListener("click", async () => {
      const action = ACTIONS[button.dataset.action](utterance, button, getModel());
      const message = await action.catch((error) => error.message);
      if (!message) return;
      showToast(message);
      onChange();
    });
  }
  return item;
}

function createContent({ answer, label, ...row }) {
  const text = row.transcript || answer?.text;
  const isCorrected = row.label_source === "corrected";
  const answerRow = createAnswerRow(answer, row.confidence);
  answerRow.classList.toggle("superseded", isCorrected);
  if (label && !isCorrected) answerRow.prepend(createBadge("reviewed", "Confirmed"));
  const labelRow = isCorrected && createChipRow(createBadge("reviewed", "Corrected"), ...createCommandChips(label));
  if (labelRow && label.text && label.text !== text) labelRow.append(createNote(`“${label.text}”`));
  const time = new Date(row.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return [
    text && createTranscript(text),
    answerRow,
    labelRow,
    !label && row.detail && createDetail(row),
    createNote([time, row.speaker, row.model_version].filter(Boolean).join(" · ")),
  ];
}
