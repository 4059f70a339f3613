// Runs on the audio thread, and posts the microphone's samples as chunks of 16-bit little-endian PCM.

const CHUNK_SAMPLES = 2048;

class PcmCapture extends AudioWorkletProcessor {
  #chunk = new DataView(new ArrayBuffer(2 * CHUNK_SAMPLES));
  #sampleCount = 0;
  #energy = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.#chunk.setInt16(2 * this.#sampleCount, Math.max(-32768, Math.min(32767, Math.round(32768 * sample))), true);
      this.#energy += sample * sample;
      if (++this.#sampleCount === CHUNK_SAMPLES) {
        this.port.postMessage({ pcm: this.#chunk.buffer, levelDb: 10 * Math.log10(this.#energy / CHUNK_SAMPLES) });
        this.#sampleCount = this.#energy = 0;
      }
    }
    return true;
  }
}

registerProcessor("pcm-capture", PcmCapture);
