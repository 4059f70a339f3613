"""Text-to-speech: voices, prompts and the synthesis worker."""
