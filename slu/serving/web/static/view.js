// Building elements. Strings become text nodes, so that no transcript or label is ever parsed as HTML.

export const OUT_OF_SCOPE = "out_of_scope";
const TOAST_DURATION_MS = 4000;
let toastTimer;

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const createBadge = (kind, text) => createElement("span", { className: `badge ${kind}` }, text);
export const createNote = (text) => createElement("p", { className: "muted" }, text);
export const createChipRow = (...chips) => createElement("div", { className: "chips" }, ...chips);
export const formatPercent = (fraction) => `${Math.floor(100 * fraction + 1e-9)}%`;

export function createTranscript(text) {
  return createElement("p", { className: "transcript", dir: "auto" }, text);
}

export function createCommandChips({ intent, slots }) {
  if (intent === OUT_OF_SCOPE) return [createElement("span", { className: "chip" }, "Not a command")];
  const slotChips = Object.entries(slots ?? {}).map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return createElement("span", { className: "chip" }, createElement("span", {}, `${name}: `), text);
  });
  return [createBadge("intent", intent), ...slotChips];
}

/** Return the row that shows `command`, or an abstention if that is null. */
export function createAnswerRow(command, confidence) {
  return createChipRow(
    ...(command ? createCommandChips(command) : [createBadge("abstained", "Abstained")]),
    confidence !== null && createElement("span", { className: "muted" }, `confidence ${formatPercent(confidence)}`),
  );
}

/** Return why the model abstained, without repeating the transcript that is shown above it. */
export function createDetail({ detail, transcript }) {
  const text = detail.replace(` "${transcript}",`, "");
  return createNote(text[0].toUpperCase() + text.slice(1));
}

export function setAlert(id, message) {
  const element = getElement(id);
  if (element.textContent !== (message ?? "")) element.textContent = message ?? "";
  element.hidden = !message;
}

export function showToast(message) {
  getElement("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => getElement("toast").replaceChildren(), TOAST_DURATION_MS);
}
