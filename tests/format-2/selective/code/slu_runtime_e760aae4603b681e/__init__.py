"""Voice-command models that abstain instead of guessing."""
