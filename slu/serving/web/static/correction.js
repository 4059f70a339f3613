// The dialog in which a person types or chooses what was said.

import { fetchJson, saveLabel } from "./api.js";
import { stopPlayback, togglePlayback } from "./player.js";
import { createBadge, createChipRow, createCommandChips, createElement, createNote } from "./view.js";
import { getElement, OUT_OF_SCOPE, setAlert } from "./view.js";

const dialog = getElement("correction");
const sentence = getElement("sentence");
const intent = getElement("intent");
const speaker = getElement("correction-speaker");
const reportError = (error) => setAlert("correction-error", error.message);
let current;

/** Show the dialog, and resolve to whether a label was saved. */
export function openCorrection(utterance, model, defaultSpeaker) {
  current = { utterance, hasGrammar: model.has_grammar };
  sentence.value = utterance.label?.text || utterance.transcript || utterance.answer?.text || "";
  speaker.value = utterance.speaker || defaultSpeaker;
  intent.replaceChildren(new Option("Choose…", ""), ...model.intents.map((name) => new Option(name, name)));
  intent.value = utterance.label && utterance.label.intent !== OUT_OF_SCOPE ? utterance.label.intent : "";
  getElement("meaning").replaceChildren();
  getElement("next-words").replaceChildren();
  setAlert("correction-error", null);
  dialog.returnValue = "";
  dialog.showModal();
  refreshMatch().catch(reportError);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(!!dialog.returnValue), { once: true }));
}

async function refreshMatch() {
  const text = sentence.value;
  const { labels, next_words: nextWords } = await fetchJson("log/parse", { text });
  if (text !== sentence.value) return;
  const isUnique = labels.length === 1;
  getElement("intent-field").hidden = isUnique;
  intent.required = !isUnique;
  getElement("meaning").replaceChildren(
    isUnique
      ? createChipRow(createBadge("reviewed", "In the grammar"), ...createCommandChips(labels[0]))
      : createNote(describeMismatch(labels.length, nextWords.length)),
  );
  const typedWord = text.split(/\s/).at(-1).toLowerCase();
  const choices = nextWords.filter((word) => !isUnique || word !== typedWord);
  getElement("next-words").replaceChildren(
    ...choices.map((word) => createElement("button", { type: "button", onclick: () => appendWord(word) }, word)),
  );
}

function describeMismatch(labelCount, nextWordCount) {
  if (!current.hasGrammar) return "This model has no grammar. Choose the intent; the sentence is optional.";
  if (labelCount) return "This sentence has several meanings. Choose the intent.";
  if (nextWordCount) return "Type or choose the next word. If the sentence ends here, choose its intent.";
  return "No sentence of the grammar matches. If these were the words, choose their intent, and add them to your sentences.";
}

function appendWord(word) {
  sentence.value = `${sentence.value.replace(/\S*$/, "")}${word} `;
  sentence.focus();
  refreshMatch().catch(reportError);
}

async function submitLabel() {
  await refreshMatch(); // The last keystroke's request may still be pending.
  if (!intent.reportValidity()) return;
  await saveLabel(current.utterance, {
    action: "correct",
    text: sentence.value.trim(),
    intent: intent.required ? intent.value : "",
    speaker: speaker.value.trim(),
  });
  dialog.close("saved");
}

sentence.addEventListener("input", () => refreshMatch().catch(reportError));
dialog.addEventListener("close", stopPlayback);
getElement("correction-cancel").addEventListener("click", () => dialog.close());
getElement("correction-play").addEventListener("click", ({ currentTarget }) => {
  togglePlayback(current.utterance, currentTarget).catch(reportError);
});
getElement("correction-form").addEventListener("submit", (event) => {
  event.preventDefault();
  submitLabel().catch(reportError);
});
