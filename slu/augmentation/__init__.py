"""Data augmentation: synthetic speech, non-commands, noise and reverberation."""
