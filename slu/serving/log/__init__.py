"""`--log-dir`: the audio and the answer of each utterance, and the labels that a person gave them."""
