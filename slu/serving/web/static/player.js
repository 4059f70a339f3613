// Plays one logged utterance at a time.

import { sendRequest } from "./api.js";

const audio = new Audio();
let activeButton = null;

audio.addEventListener("ended", stopPlayback);

export async function togglePlayback(utterance, button) {
  const wasPlaying = button === activeButton;
  stopPlayback();
  if (wasPlaying) return;
  const blob = await (await sendRequest(`log/utterances/${utterance.id}/audio`)).blob();
  stopPlayback();
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(blob);
  activeButton = button;
  setButtonState(button, "Stop");
  await audio.play();
}

export function stopPlayback() {
  audio.pause();
  if (activeButton) setButtonState(activeButton, "Play");
  activeButton = null;
}

function setButtonState(button, action) {
  button.ariaLabel = action;
  button.querySelector("use").setAttribute("href", `#icon-${action.toLowerCase()}`);
}
