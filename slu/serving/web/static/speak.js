// Streams the microphone to /stream, and shows each answer.

import { createAnswerRow, createDetail, createElement, createTranscript, getElement } from "./view.js";

const MAX_ANSWERS_SHOWN = 3;
const MAX_EXAMPLES_SHOWN = 6;
const METER_RANGE_DB = 70;
// The browser's processing would hide which voice is the nearest, and the model was tested without it.
const AUDIO_CONSTRAINTS = { autoGainControl: false, noiseSuppression: false, echoCancellation: false, channelCount: 1 };
const MICROPHONE_ERRORS = {
  NotAllowedError: "The browser has no permission to use the microphone.",
  NotFoundError: "No microphone was found.",
  NotReadableError: "The microphone cannot be opened. Is another program using it?",
};

const button = getElement("microphone-button");
let stopCapture = null;

export function setUpSpeaking(onAnswer) {
  if (!isSecureContext) {
    setState(false, "Browsers allow the microphone only on localhost or over HTTPS.");
    button.disabled = true;
  }
  let isStarting = false;
  button.addEventListener("click", async () => {
    if (isStarting) return;
    if (stopCapture) return stopCapture("The microphone is off.");
    isStarting = true;
    await startCapture(onAnswer).catch((error) => {
      const message = MICROPHONE_ERRORS[error.name] ?? error.message;
      if (stopCapture) stopCapture(message);
      else setState(false, message);
    });
    isStarting = false;
  });
}

export function renderExamples({ examples, intents }) {
  const sentences = Object.values(examples).map((texts) => texts[0]).filter(Boolean);
  getElement("examples-title").textContent = sentences.length ? "Try saying" : "The model knows these intents";
  const texts = (sentences.length ? sentences : intents).slice(0, MAX_EXAMPLES_SHOWN);
  getElement("example-list").replaceChildren(...texts.map((text) => createElement("li", { dir: "auto" }, text)));
}

async function startCapture(onAnswer) {
  setState(false, "Opening the microphone…");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: AUDIO_CONSTRAINTS });
  const context = new AudioContext();
  const url = new URL(`stream?sample_rate=${context.sampleRate}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  const isOpen = () => stopCapture === stop && socket.readyState === WebSocket.OPEN;

  function stop(message) {
    if (stopCapture !== stop) return;
    // The server answers any utterance in progress, and then closes the socket.
    if (isOpen()) socket.send(JSON.stringify({ type: "end" }));
    else socket.close();
    stopCapture = null;
    for (const track of stream.getTracks()) track.stop();
    context.close();
    setState(false, message);
  }
  stopCapture = stop;

  socket.addEventListener("open", () => setState(true, "Listening. Say a command."));
  socket.addEventListener("close", () => stop("The connection to the server was lost."));
  socket.addEventListener("message", ({ data }) => {
    const message = JSON.parse(data);
    if (message.type === "error") return stop(`The server ended the stream: ${message.detail}.`);
    renderAnswer(message);
    onAnswer();
  });
  stream.getAudioTracks()[0].addEventListener("ended", () => stop("The microphone was disconnected."));

  await context.audioWorklet.addModule("static/capture-worklet.js");
  const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
  const capture = new AudioWorkletNode(context, "pcm-capture", options);
  capture.port.onmessage = ({ data: { pcm, levelDb } }) => {
    if (!isOpen()) return;
    socket.send(pcm);
    getElement("level").value = Math.max(0, 1 + levelDb / METER_RANGE_DB);
  };
  context.createMediaStreamSource(stream).connect(capture);
}

function setState(isListening, message) {
  button.classList.toggle("active", isListening);
  button.querySelector("span").textContent = isListening ? "Stop listening" : "Start listening";
  getElement("microphone-status").textContent = message;
  getElement("level").value = 0;
}

function renderAnswer(answer) {
  const text = answer.transcript || answer.text;
  const answers = getElement("answers");
  answers.prepend(
    createElement(
      "div",
      { className: "answer" },
      text && createTranscript(text),
      createAnswerRow(answer.abstained ? null : answer, answer.confidence),
      answer.detail && createDetail(answer),
    ),
  );
  answers.children[MAX_ANSWERS_SHOWN]?.remove();
  getElement("examples").hidden = true;
}
